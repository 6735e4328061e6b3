"""A Lambda runtime whose events say what to do: `{"do": ACTION, ...arguments}`."""

import http.client
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

HOLD_MEMORY = "import time; held = b'x' * ({} << 20); print(flush=True); time.sleep(600)"


@cache
def client(service: str) -> Any:
    return boto3.client(service, config=Config(signature_version="v4", retries={"total_max_attempts": 1}))


def call(service: str, operation: str, parameters: dict[str, Any]) -> list[Any]:
    try:
        reply = getattr(client(service), operation)(**parameters)
    except ClientError as error:
        reply = error.response
    return [reply["ResponseMetadata"]["HTTPStatusCode"], reply.get("Error", {}).get("Code")]


def presign(operation: str, parameters: dict[str, Any]) -> Any:
    return client("s3").generate_presigned_url(operation, parameters)


def spawn(mib: int) -> dict[str, int]:
    child = subprocess.Popen([sys.executable, "-c", HOLD_MEMORY.format(mib)], stdout=subprocess.PIPE, env={})
    assert child.stdout
    child.stdout.readline()
    return {"parent": os.getpid(), "child": child.pid}


def hold(started: str, until: str) -> None:
    Path(started).touch()
    while not Path(until).exists():
        time.sleep(0.02)


ACTIONS: dict[str, Callable[..., Any]] = {
    "call": call,
    "presign": presign,
    "spawn": spawn,
    "hold": hold,
    "env": lambda name: os.environ.get(name),
    "read": lambda variable: Path(os.environ[variable]).read_text(),
    "allocate": lambda mib: len(b"x" * (mib << 20)),
    "crash": lambda: os._exit(3),
}


def handle(event: dict[str, Any]) -> Any:
    print(json.dumps(event), flush=True)
    if "httpMethod" in event:
        return {"statusCode": 200, "headers": {"Access-Control-Allow-Origin": "mine"}, "body": json.dumps(event)}
    if "Records" in event:
        return [handle(json.loads(record["body"])) for record in event["Records"] if "body" in record]
    return ACTIONS[event.pop("do")](**event)


def main() -> None:
    api = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
    while True:
        api.request("GET", "/2018-06-01/runtime/invocation/next")
        invocation = api.getresponse()
        id = invocation.headers["Lambda-Runtime-Aws-Request-Id"]
        api.request("POST", f"/2018-06-01/runtime/invocation/{id}/response", json.dumps(handle(json.load(invocation))))
        api.getresponse().read()


if __name__ == "__main__":
    main()
