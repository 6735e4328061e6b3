"""HTTP/1.1 for small messages of known length. The standard library's takes several times as long as dynoxide does."""

import socket
from collections.abc import Mapping
from typing import NamedTuple


class Message(NamedTuple):
    first_line: str
    headers: Mapping[str, str]
    body: bytes


class Connection:
    def __init__(self, peer: socket.socket) -> None:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._peer = peer
        self._reader = peer.makefile("rb")

    def send(self, message: Message) -> None:
        headers = "".join(f"{name}: {value}\r\n" for name, value in message.headers.items())
        head = f"{message.first_line}\r\n{headers}Content-Length: {len(message.body)}\r\n\r\n"
        self._peer.sendall(head.encode("latin-1") + message.body)

    def receive(self) -> Message:
        """Header names are in lower case."""
        first_line = self._read_line()
        fields = (line.partition(":") for line in iter(self._read_line, ""))
        headers = {name.lower(): value.strip() for name, _, value in fields}
        return Message(first_line, headers, self._reader.read(int(headers["content-length"])))

    def is_open(self) -> bool:
        """Whether an idle connection can be used again."""
        try:
            self._peer.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _read_line(self) -> str:
        if not (line := self._reader.readline()):
            raise ConnectionResetError
        return line.decode("latin-1").rstrip()
