"""Makes event source mappings wait for work instead of asking for it, and run batches side by side."""

import json
import logging
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from localstack.services.lambda_.event_source_mapping.esm_worker import EsmWorker
from localstack.services.lambda_.event_source_mapping.pollers.dynamodb_poller import DynamoDBPoller
from localstack.services.lambda_.event_source_mapping.pollers.poller import EmptyPollResultsException
from localstack.services.lambda_.event_source_mapping.pollers.sqs_poller import SqsPoller
from localstack.utils.patch import patch

from . import dynoxide
from .invocations import DirectLambda

LOG = logging.getLogger(__name__)

BATCHES_AT_ONCE = 4
# Also the longest that disabling a mapping takes.
WAIT_SECONDS = 5
# Lets a burst of writes make one batch. Lambda itself reads a stream four times a second.
GATHER_SECONDS = 0.05

_streams: list[threading.Event] = []


def install() -> None:
    patch(EsmWorker.__init__)(_create_worker)


def notice_write() -> None:
    for worth_reading in _streams:
        worth_reading.set()


def _create_worker(original: Any, worker: EsmWorker, *args: Any, **kwargs: Any) -> None:
    original(worker, *args, **kwargs)
    worker.poller.processor.sender.target_client = DirectLambda()
    if isinstance(worker.poller, SqsPoller):
        limit = (worker.esm_config.get("ScalingConfig") or {}).get("MaximumConcurrency", BATCHES_AT_ONCE)
        QueuePolling(worker.poller, min(int(limit), BATCHES_AT_ONCE))
    elif isinstance(worker.poller, DynamoDBPoller):
        StreamPolling(worker.poller)


class QueuePolling:
    """Takes over a poller's receiving and handling. A FIFO queue itself holds back a group that is in flight."""

    def __init__(self, poller: SqsPoller, batches_at_once: int) -> None:
        self._slots = threading.Semaphore(batches_at_once)
        self._poll, poller.poll_events = poller.poll_events, self._poll_when_free
        self._handle, poller.handle_messages = poller.handle_messages, self._handle_in_background
        poller.source_client.meta.events.register("provide-client-params.sqs.ReceiveMessage", self._long_poll)

    @staticmethod
    def _long_poll(params: dict[str, Any], **_: Any) -> None:
        params["WaitTimeSeconds"] = params["WaitTimeSeconds"] or WAIT_SECONDS

    def _poll_when_free(self) -> None:
        # A message that was received with no slot free would spend its visibility timeout waiting.
        if self._slots.acquire(timeout=WAIT_SECONDS):
            self._slots.release()
            with suppress(EmptyPollResultsException):
                self._poll()

    def _handle_in_background(self, messages: list[Any]) -> None:
        self._slots.acquire()
        threading.Thread(target=self._handle_and_release, args=(messages,), daemon=True).start()

    def _handle_and_release(self, messages: list[Any]) -> None:
        try:
            self._handle(messages)
        except Exception as error:
            LOG.warning("A batch failed, and returns after its visibility timeout: %r", error)
        finally:
            self._slots.release()


class StreamPolling:
    """Reads a stream straight from dynoxide, and an idle one only after the next write."""

    def __init__(self, poller: DynamoDBPoller) -> None:
        self._limit = poller.stream_parameters["BatchSize"]
        self._region = poller.source_arn.split(":")[3]
        self._worth_reading = threading.Event()
        _streams.append(self._worth_reading)
        poller.get_records = self._get_records

    def _get_records(self, iterator: str) -> Any:
        self._worth_reading.wait(WAIT_SECONDS)
        time.sleep(GATHER_SECONDS)
        self._worth_reading.clear()
        request = json.dumps({"ShardIterator": iterator, "Limit": self._limit}).encode()
        status, body = dynoxide.call("DynamoDBStreams_20120810.GetRecords", request)
        if status != 200:
            raise RuntimeError(body.decode())
        reply = json.loads(body)
        for record in reply["Records"]:
            record["awsRegion"] = self._region
            change = record["dynamodb"]
            change["ApproximateCreationDateTime"] = datetime.fromtimestamp(change["ApproximateCreationDateTime"], UTC)
        if len(reply["Records"]) == self._limit:
            self._worth_reading.set()
        return reply
