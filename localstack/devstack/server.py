"""One LocalStack process, and everything that it starts."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
import psutil
import requests
from botocore.config import Config

from . import tools
from .host import CACHE, LOCALSTACK, Failure, fingerprint, run

PLUGIN = LOCALSTACK / "plugin"
PORT_VARIABLE = "STOWAGE_LOCAL_PORT"
START_SECONDS = 180
REGION = "us-east-1"
DUMMY_KEY = "test"
# A socket's path has at most 107 bytes, and that of clamd's goes on for 43 below the scratch folder.
LONGEST_SCRATCH_BYTES = 64


@dataclass(frozen=True)
class Server:
    port: int
    state: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self) -> Path:
        return self.state / "logs/localstack.log"

    @property
    def scratch(self) -> Path:
        """Holds objects and temporary files. Not under /tmp, which is often too small for them."""
        return CACHE / "scratch" / str(self.port)

    @classmethod
    def recorded_in(cls, state: Path) -> "Server | None":
        """The server that was last started with this state folder, unless it was stopped."""
        record = _record(state)
        return cls(record["port"], state) if record else None

    def fingerprint(self) -> str:
        """Changes when a running server would have to be restarted."""
        return fingerprint(PLUGIN, sys.executable, json.dumps(self._settings()))

    def aws_settings(self) -> dict[str, str]:
        """Points AWS clients at this server, and keeps them away from real credentials."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": DUMMY_KEY,
            "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self, service: str) -> Any:
        # An invocation may take as long as Lambda allows.
        config = Config(read_timeout=900, retries={"total_max_attempts": 1})
        return boto3.Session(DUMMY_KEY, DUMMY_KEY, region_name=REGION).client(
            service, endpoint_url=self.url, config=config
        )

    def get(self, path: str) -> Any:
        reply = requests.get(self.url + path, timeout=60)
        reply.raise_for_status()
        return reply.json()

    def is_running(self) -> bool:
        return any(process.pid == _record(self.state)["pid"] for process in self.processes())

    def require_port(self) -> None:
        if not self._port_is_free() and not self.is_running():
            raise Failure(
                f"Port {self.port} is taken by a process that this checkout did not start. "
                f"Stop that process, or choose another port with {PORT_VARIABLE}."
            )

    def require_short_path(self) -> None:
        if len(bytes(self.scratch)) > LONGEST_SCRATCH_BYTES:
            raise Failure(f"The path {self.scratch} is too long to hold sockets. Set XDG_CACHE_HOME to a shorter one.")

    def start(self) -> None:
        self.require_port()
        for folder in (self.scratch, self.log.parent):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        (self.scratch / "tmp").mkdir()
        run(tools.uv(), "pip", "install", "--quiet", "--python", sys.executable, "--target", self._plugin, PLUGIN)
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "localstack.runtime.main"],
                cwd=self.scratch,
                env={"PATH": os.environ["PATH"], **self._settings()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.state / "server.json").write_text(json.dumps({"pid": process.pid, "port": self.port}))
        self._wait_until_ready(process)

    def stop(self) -> None:
        """Kills rather than asks: nothing is kept, so there is nothing to shut down in good order."""
        if not _record(self.state):
            return
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            while any(map(_is_alive, processes)):
                time.sleep(0.02)
        # Another checkout's stack may have taken over the port, and the folder with it.
        if self._port_is_free():
            shutil.rmtree(self.scratch, ignore_errors=True)
        (self.state / "server.json").unlink()

    def processes(self) -> list[psutil.Process]:
        """The server's session, which even orphans stay in, and any children that left it."""
        session = _record(self.state).get("pid")
        found: set[psutil.Process] = set()
        ours = False
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getsid(process.pid) == session and _is_alive(process):
                    found.add(process)
                    found.update(filter(_is_alive, process.children(recursive=True)))
                    # Ids are reused, after a reboot above all, so the id alone proves nothing.
                    ours |= Path(process.cwd()).is_relative_to(self.scratch)
        return list(found) if ours else []

    @property
    def _plugin(self) -> Path:
        return self.scratch / "plugin"

    def _settings(self) -> dict[str, str]:
        return {
            **self.aws_settings(),
            "HOME": str(self.scratch),
            "TMPDIR": str(self.scratch / "tmp"),
            "FILESYSTEM_ROOT": str(self.scratch / "files"),
            "PYTHONPATH": str(self._plugin),
            "PYTHONUNBUFFERED": "1",
            "GATEWAY_LISTEN": f"127.0.0.1:{self.port}",
            "LOCALSTACK_HOST": f"127.0.0.1:{self.port}",
            # No analytics, downloads, DNS server or probing for Docker.
            "DISABLE_EVENTS": "1",
            "SKIP_SSL_CERT_DOWNLOAD": "1",
            "DNS_ADDRESS": "0",
            "OVERRIDE_IN_DOCKER": "0",
            "DOCKER_BRIDGE_IP": "127.0.0.1",
            "S3_SKIP_SIGNATURE_VALIDATION": "0",
            "SQS_ENDPOINT_STRATEGY": "path",
            "SQS_DISABLE_CLOUDWATCH_METRICS": "1",
            # The plugin makes each poll wait for work, so little pause is needed between polls.
            "LAMBDA_EVENT_SOURCE_MAPPING_POLL_INTERVAL_SEC": "0.002",
            "LAMBDA_RUNTIME_EXECUTOR": "process",
            "MOTO_IAM_LOAD_MANAGED_POLICIES": "true",
            "PROVIDER_OVERRIDE_DYNAMODB": "v2",
            "STOWAGE_DYNOXIDE": str(tools.dynoxide()),
            "STOWAGE_FUNCTION_LOGS": str(self.log.parent),
        }

    def _port_is_free(self) -> bool:
        try:
            socket.create_server(("127.0.0.1", self.port)).close()
        except OSError:
            return False
        return True

    def _wait_until_ready(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(requests.ConnectionError):
                # The plugin adds this route last, so an answer shows that all of it was applied.
                if requests.get(f"{self.url}/_stowage/functions", timeout=START_SECONDS).ok:
                    return
                break
            time.sleep(0.1)
        self.stop()
        raise Failure(f"LocalStack did not start. The end of {self.log}:\n{self.log.read_text()[-2000:]}")


def _record(state: Path) -> dict[str, int]:
    path = state / "server.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A killed process shows as a zombie while its other threads still hold its sockets.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False
