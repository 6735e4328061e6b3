"""The Lambda Runtime API, for one process."""

import json
import socket
import threading
from dataclasses import dataclass
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from typing import Any

MAX_RESPONSE_BYTES = 6 * 1024 * 1024 + 100


class Kind(Enum):
    READY = auto()
    RESPONSE = auto()
    ERROR = auto()
    ENDED = auto()


@dataclass(frozen=True)
class Report:
    """Something that the process said or did."""

    kind: Kind
    body: bytes = b""

    @classmethod
    def failure(cls, kind: Kind, error_type: str, message: str) -> "Report":
        return cls(kind, json.dumps({"errorType": error_type, "errorMessage": message}).encode())


@dataclass(frozen=True)
class Job:
    event: bytes
    headers: dict[str, str]


class RuntimeApi(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.jobs: SimpleQueue[Job | None] = SimpleQueue()
        self.reports: SimpleQueue[Report] = SimpleQueue()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 60}, daemon=True).start()

    def close(self) -> None:
        self.jobs.put(None)
        # This wakes the accepting thread, which therefore need not poll.
        self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: RuntimeApi
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        """`invocation/next`"""
        self.server.reports.put(Report(Kind.READY))
        if job := self.server.jobs.get():
            self._reply(200, job.event, job.headers)
        else:
            self.close_connection = True

    def do_POST(self) -> None:
        """`invocation/ID/response`, `invocation/ID/error` and `init/error`"""
        body = self._read_body()
        if len(body) > MAX_RESPONSE_BYTES:
            report = Report.failure(Kind.ERROR, "Function.ResponseSizeTooLarge", "The response is over 6 MiB")
        else:
            report = Report(Kind.RESPONSE if self.path.endswith("/response") else Kind.ERROR, body)
        self._reply(202, b"", {})
        self.server.reports.put(report)

    def log_message(self, *_args: Any) -> None:
        pass

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().split(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        while self.rfile.readline().strip():  # trailers
            pass
        return b"".join(chunks)

    def _reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
