"""How LocalStack listens, and which requests it logs."""

from typing import Any

from localstack.aws.handlers.logging import ResponseLogger
from localstack.aws.serving.twisted import TLSMultiplexer
from localstack.utils.patch import patch
from twisted.internet.endpoints import TCP4ServerEndpoint


def install() -> None:
    patch(TCP4ServerEndpoint.__init__)(_listen_on_loopback)
    patch(TLSMultiplexer.makeConnection)(_send_at_once)
    patch(ResponseLogger._log)(_log_failures_only)


def _listen_on_loopback(original: Any, endpoint: Any, reactor: Any, port: int) -> None:
    """LocalStack ignores the host in GATEWAY_LISTEN, and would listen on every address."""
    original(endpoint, reactor, port, backlog=1024, interface="127.0.0.1")


def _send_at_once(original: Any, protocol: Any, transport: Any) -> None:
    """A reply that is written in two pieces would otherwise wait 40 ms for an acknowledgement."""
    transport.setTcpNoDelay(True)
    original(protocol, transport)


def _log_failures_only(original: Any, logger: Any, context: Any, response: Any) -> None:
    if response.status_code >= 400:
        original(logger, context, response)
