"""An HTTP proxy to the local stack that counts every byte between it and its clients."""

import os
import re
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit

BUFFER_BYTES = 1 << 16


class Wire(socketserver.ThreadingTCPServer):
    """Serves while it is entered. The counts are complete once it has been left."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[int] = []
        self.replies: list[int] = []

    def __enter__(self) -> "Wire":
        threading.Thread(target=self.serve_forever).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def total_bytes(self) -> int:
        return sum(self.requests) + sum(self.replies)


class Connection(socketserver.StreamRequestHandler):
    server: Wire

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", urlsplit(os.environ["AWS_ENDPOINT_URL"]).port or 80)) as stack:
            replies = threading.Thread(target=self._pass_replies, args=[stack])
            replies.start()
            with suppress(OSError):
                while head := self._read_head():
                    self._pass_request(head, stack)
                stack.shutdown(socket.SHUT_RDWR)
            replies.join()

    def _read_head(self) -> bytes:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (line := self.rfile.readline()):
            head += line
        return head

    def _pass_request(self, head: bytes, stack: socket.socket) -> None:
        stated = re.search(rb"\r\ncontent-length: (\d+)", head, re.IGNORECASE)
        remaining = int(stated[1]) if stated else 0
        self.server.requests.append(len(head) + remaining)
        # A proxy is sent the whole URL, and a server only its path.
        stack.sendall(re.sub(rb"http://[^/]*", b"", head, count=1))
        while remaining and (body := self.rfile.read(min(remaining, BUFFER_BYTES))):
            stack.sendall(body)
            remaining -= len(body)

    def _pass_replies(self, stack: socket.socket) -> None:
        with suppress(OSError):
            while reply := stack.recv(BUFFER_BYTES):
                self.server.replies.append(len(reply))
                self.wfile.write(reply)
            self.connection.shutdown(socket.SHUT_RDWR)
