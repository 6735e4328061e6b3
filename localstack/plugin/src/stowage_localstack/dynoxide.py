"""Runs dynoxide in place of DynamoDB Local, which LocalStack would have to download."""

import os
import socket
import sqlite3
import subprocess
import tempfile
import threading
from contextlib import closing
from typing import Any

from localstack.aws.api import RequestContext
from localstack.aws.forwarder import AwsRequestProxy
from localstack.services.dynamodb.server import DynamodbServer
from localstack.services.dynamodbstreams.v2.provider import DynamoDBStreamsProvider
from localstack.utils.patch import patch
from localstack.utils.threads import FuncThread, start_thread

from .wire import Connection, Message

# The region and account in dynoxide's ARNs.
HOME = ":dynoxide:000000000000:"
DATABASE = f"{tempfile.gettempdir()}/dynoxide.sqlite"
CONTENT_TYPE = "application/x-amz-json-1.0"
# dynoxide checks only that a request looks signed.
HEADERS = {
    "Authorization": "AWS4-HMAC-SHA256 Credential=a/20260101/a/dynamodb/aws4_request, SignedHeaders=host, Signature=0",
    "Content-Type": CONTENT_TYPE,
    "Host": "127.0.0.1",
    "X-Amz-Date": "20260101T000000Z",
}
ITEM_DATA = {"Attributes", "Item", "Items", "LastEvaluatedKey", "Responses", "dynamodb"}

_port: int | None = None
_this_thread = threading.local()


def install() -> None:
    DynamodbServer.do_start_thread = _start
    patch(DynamodbServer.wait_for_dynamodb)(_prepare)
    DynamoDBStreamsProvider.modify_stream_arn_for_ddb_local = _to_dynoxide


def is_up() -> bool:
    """LocalStack starts it for the first table."""
    return _port is not None


def call(target: str, body: bytes) -> tuple[int, bytes]:
    connection: Connection | None = getattr(_this_thread, "connection", None)
    if not (connection and connection.is_open()):
        connection = _this_thread.connection = Connection(socket.create_connection(("127.0.0.1", _port)))
    connection.send(Message("POST / HTTP/1.1", {**HEADERS, "X-Amz-Target": target}, body))
    reply = connection.receive()
    return int(reply.first_line.split()[1]), reply.body


class Proxy(AwsRequestProxy):
    def forward(self, context: RequestContext, service_request: Any = None) -> Any:
        return _from_dynoxide(super().forward(context, service_request), context)


def _start(server: DynamodbServer) -> FuncThread:
    server.proxy = Proxy(server.url)
    command = [
        os.environ["STOWAGE_DYNOXIDE"],
        "serve",
        "--host=127.0.0.1",
        f"--port={server.port}",
        f"--db-path={DATABASE}",
    ]
    return start_thread(lambda _: subprocess.run(command, check=True), name="dynoxide")


def _prepare(wait_until_up: Any, server: DynamodbServer) -> None:
    global _port
    wait_until_up(server)
    # Without this index, every write and every poll reads all the records that a stream ever had.
    with closing(sqlite3.connect(DATABASE)) as database:
        database.execute(
            "CREATE INDEX IF NOT EXISTS stream_order ON _stream_records (table_name, CAST(sequence_number AS INTEGER))"
        )
    _port = server.port


def _to_dynoxide(_provider: DynamoDBStreamsProvider, arn_or_iterator: str) -> str:
    if not arn_or_iterator.startswith("arn:"):
        return arn_or_iterator
    return f"arn:aws:dynamodb{HOME}{arn_or_iterator.split(':', 5)[5]}"


def _from_dynoxide(value: Any, context: RequestContext, field: str = "") -> Any:
    """Gives a reply the caller's region and account, and leaves items as they are."""
    match value:
        case dict() if field not in ITEM_DATA:
            return {name: _from_dynoxide(member, context, name) for name, member in value.items()}
        case list() if field not in ITEM_DATA:
            return [_from_dynoxide(member, context, field) for member in value]
        case str() if field == "awsRegion":
            return context.region
        case str() if field.lower().endswith("arn"):
            return value.replace(HOME, f":{context.region}:{context.account_id}:")
    return value
