"""Runs a custom runtime's `bootstrap` as a child process, where LocalStack would start a container."""

import os
import time
from pathlib import Path
from typing import Any

from localstack import config
from localstack.services.lambda_.invocation.executor_endpoint import StatusErrorException
from localstack.services.lambda_.invocation.lambda_models import FunctionVersion, InvocationResult
from localstack.services.lambda_.invocation.runtime_executor import RuntimeExecutor

from . import calls, shortcut, usage
from .instance import Instance
from .runtime_api import Job, Kind, Report


class ProcessExecutor(RuntimeExecutor):
    """One execution environment. LocalStack pools these, and gives each one invocation at a time."""

    def __init__(self, id: str, function_version: FunctionVersion) -> None:
        super().__init__(id, function_version)
        self._config = function_version.config
        self._name: str = self._config.handler
        self._log = Path(os.environ["STOWAGE_FUNCTION_LOGS"], f"{self._name}.log")
        self._env: dict[str, str] = {}
        self._instance: Instance | None = None

    @classmethod
    def prepare_version(cls, function_version: FunctionVersion) -> None:
        function = function_version.config
        for part in (function, *(function.layers or [])):
            part.code.prepare_for_execution()
        usage.functions[function.handler] = usage.Usage(function.memory_size)

    @classmethod
    def cleanup_version(cls, function_version: FunctionVersion) -> None:
        pass

    def start(self, env_vars: dict[str, Any]) -> None:
        self._env = {name: str(value) for name, value in env_vars.items()}
        self._env["AWS_ENDPOINT_URL_DYNAMODB"] = shortcut.url_for_functions()
        calls.function_by_access_key[self._env["AWS_ACCESS_KEY_ID"]] = self._name
        self._warm_instance()

    def stop(self) -> None:
        instance, self._instance = self._instance, None
        if instance:
            instance.kill()

    def invoke(self, payload: dict[str, str]) -> InvocationResult:
        instance = self._warm_instance()
        usage.functions[self._name].count_invocation()
        deadline = time.time() + self._config.timeout
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": payload["invoke-id"],
            "Lambda-Runtime-Deadline-Ms": str(int(deadline * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": payload["invoked-function-arn"],
            "Lambda-Runtime-Trace-Id": payload["trace-id"],
        }
        report = instance.invoke(Job(payload["payload"].encode(), headers), deadline)
        if report.kind is not Kind.RESPONSE:
            self._note(report)
        if report.kind is Kind.ENDED:
            self.stop()
        return InvocationResult(payload["invoke-id"], report.body, is_error=report.kind is not Kind.RESPONSE, logs="")

    def get_logs(self) -> str:
        return f"See {self._log}"

    def get_address(self) -> str:
        return "127.0.0.1"

    def get_endpoint_from_executor(self) -> str:
        return "127.0.0.1"

    def get_runtime_endpoint(self) -> str:
        return f"http://127.0.0.1:{config.GATEWAY_LISTEN[0].port}"

    def _warm_instance(self) -> Instance:
        """After a crash or a time-out, the next invocation has a cold start."""
        if self._instance and self._instance.is_alive:
            return self._instance
        code = self._config.code.get_unzipped_code_location()
        layers = [layer.code.get_unzipped_code_location() for layer in self._config.layers or []]
        self._instance = instance = Instance(code, layers, self._env, self._log, usage.functions[self._name])
        report = instance.wait_until_ready()
        if report.kind is not Kind.READY:
            self._note(report)
            self.stop()
            raise StatusErrorException(f"{self._name} did not start. {self.get_logs()}", payload=report.body)
        return instance

    def _note(self, failure: Report) -> None:
        with self._log.open("ab") as log:
            log.write(failure.body + b"\n")
