"""Fails, or just counts, chosen calls of deployed functions: `/_stowage/faults`."""

import threading
import uuid
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import unquote

from botocore.exceptions import UnknownServiceError
from localstack.aws import handlers
from localstack.aws.api import CommonServiceException, RequestContext
from localstack.aws.protocol.serializer import create_serializer
from localstack.aws.spec import load_service
from localstack.http import Request, Response
from localstack.http.request import restore_payload
from localstack.services.edge import ROUTER
from pydantic import BaseModel, Field, ValidationError, model_validator

from . import usage
from .calls import caller

When = Literal["before", "after"]


class Attempt(NamedTuple):
    """A function's call, as rules see it."""

    function: str
    service: str
    operation: str
    text: Callable[[], str]


class Rule(BaseModel, extra="forbid"):
    service: str
    operation: str | None = None
    function: str | None = None
    containing: str = ""
    times: int | None = Field(default=None, ge=1)
    when: When = "before"
    status: int | None = Field(default=None, ge=400, le=599)
    code: str | None = None
    hits: int = 0

    @model_validator(mode="after")
    def can_match(self) -> Self:
        """A misspelt rule would never fire, and its test might pass for that reason."""
        try:
            operations = load_service(self.service).operation_names
        except UnknownServiceError:
            raise ValueError(f"there is no service {self.service!r}") from None
        if self.operation and self.operation not in operations:
            raise ValueError(f"{self.service} has no operation {self.operation!r}")
        if self.function and self.function not in usage.functions:
            raise ValueError(f"there is no function {self.function!r}")
        if (self.status is None) != (self.code is None):
            raise ValueError("give both status and code, or neither")
        return self

    def matches(self, attempt: Attempt) -> bool:
        return (
            self.hits != self.times
            and self.service == attempt.service
            and self.operation in (None, attempt.operation)
            and self.function in (None, attempt.function)
            and self.containing in attempt.text()
        )


_rules: dict[str, Rule] = {}
_lock = threading.Lock()


def install() -> None:
    handlers.serve_custom_service_request_handlers.append(_fail_before)
    handlers.run_custom_response_handlers.append(_fail_after)
    ROUTER.add("/_stowage/faults", _create, methods=["POST"])
    ROUTER.add("/_stowage/faults/<id>", _read_or_delete, methods=["GET", "DELETE"])


def _create(request: Request) -> Response:
    try:
        rule = Rule.model_validate_json(restore_payload(request))
    except ValidationError as error:
        return Response.for_json({"error": str(error)}, status=400)
    id = uuid.uuid4().hex
    with _lock:
        _rules[id] = rule
    return Response.for_json({"id": id}, status=201)


def _read_or_delete(request: Request, id: str) -> Response:
    with _lock:
        rule = _rules.pop(id, None) if request.method == "DELETE" else _rules.get(id)
    if not rule:
        return Response.for_json({"error": "there is no such fault"}, status=404)
    return Response.for_json({"hits": rule.hits})


def _fail_before(_chain: Any, context: RequestContext, _response: Response) -> None:
    if error := hit(_attempt(context), "before"):
        context.stowage_refused = True
        raise error


def _fail_after(_chain: Any, context: RequestContext, response: Response) -> None:
    if context.get("stowage_refused") or not (error := hit(_attempt(context), "after")):
        return
    # An object that is being read stays locked until its reply is closed.
    response.close()
    response.headers.clear()
    context.service_exception = error
    serializer = create_serializer(context.service, context.protocol)
    response.update_from(
        serializer.serialize_error_to_response(error, context.operation, context.request.headers, context.request_id)
    )


def hit(attempt: Attempt | None, when: When) -> CommonServiceException | None:
    """Every counting rule that matches takes a hit, and so does the oldest failing one."""
    if not attempt:
        return None
    error = None
    with _lock:
        for rule in _rules.values():
            if rule.when == when and not (error and rule.status) and rule.matches(attempt):
                rule.hits += 1
                if rule.status:
                    error = CommonServiceException(rule.code, "Injected fault", rule.status, rule.status < 500)
    return error


def _attempt(context: RequestContext) -> Attempt | None:
    if not (function := caller(context)):
        return None
    return Attempt(function, context.service.service_name, context.operation.name, lambda: _searchable_text(context))


def _searchable_text(context: RequestContext) -> str:
    """The path, the query, a copy's source and the body, unless that is an object's content."""
    request = context.request
    body = b"" if context.operation.has_streaming_input else restore_payload(request)
    address = f"{request.path}?{unquote(request.query_string)} {unquote(request.headers.get('x-amz-copy-source', ''))}"
    return f"{address} {body.decode(errors='replace')}"
