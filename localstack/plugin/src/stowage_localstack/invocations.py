"""Makes LocalStack's invocations cheap, and safe to run side by side."""

import io
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from localstack.services.apigateway.next_gen.execute_api.integrations.aws import RestApiAwsProxyIntegration
from localstack.services.lambda_.api_utils import function_locators_from_arn
from localstack.services.lambda_.invocation import version_manager
from localstack.services.lambda_.invocation.assignment import AssignmentService
from localstack.services.lambda_.invocation.execution_environment import InvalidStatusException
from localstack.services.lambda_.invocation.logs import LogHandler
from localstack.services.plugins import SERVICE_PLUGINS
from localstack.utils.patch import patch
from localstack.utils.strings import to_bytes
from localstack.utils.threads import start_thread


def install() -> None:
    patch(AssignmentService.get_environment)(_get_environment)
    # Copying logs and metrics to CloudWatch costs more than the invocation does. Files and `usage` have both.
    LogHandler.start_subscriber = version_manager.LambdaVersionManager.store_logs = _do_nothing
    version_manager.start_thread = _start_thread_unless_for_metrics
    RestApiAwsProxyIntegration.call_lambda = staticmethod(_call_from_api)


class DirectLambda:
    """Stands in for the client with which LocalStack would call its own Lambda service over HTTP."""

    def invoke(self, FunctionName: str, Payload: str | bytes, **_: Any) -> dict[str, Any]:
        name, qualifier, account, region = function_locators_from_arn(FunctionName)
        request_id = str(uuid.uuid4())
        result = SERVICE_PLUGINS.get_service("lambda")._provider.lambda_service.invoke(
            function_name=name,
            qualifier=qualifier,
            region=region,
            account_id=account,
            invocation_type="RequestResponse",
            client_context=None,
            request_id=request_id,
            payload=to_bytes(Payload),
        )
        return {
            "StatusCode": 200,
            "Payload": io.BytesIO(result.payload),
            "FunctionError": "Unhandled" if result.is_error else None,
            "ResponseMetadata": {"RequestId": request_id},
        }


def _call_from_api(function_arn: str, event: bytes, **_: Any) -> Any:
    return DirectLambda().invoke(function_arn, event)["Payload"].read()


def _start_thread_unless_for_metrics(*args: Any, name: str = "", **kwargs: Any) -> Any:
    return None if name.startswith("record-cloudwatch-metric") else start_thread(*args, name=name, **kwargs)


def _do_nothing(*_args: Any, **_kwargs: Any) -> None:
    pass


@contextmanager
def _get_environment(original: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
    """The pool has no lock: another invocation can take a new environment, or add one during the search."""
    with ExitStack() as stack:
        while True:
            try:
                environment = stack.enter_context(original(*args, **kwargs))
                break
            except InvalidStatusException:
                continue
            except RuntimeError as error:
                if "during iteration" not in str(error):
                    raise
        yield environment
