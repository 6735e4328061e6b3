"""One running copy of a function. It is not a sandbox: it sees the host's files, and has no memory limit."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty

from .runtime_api import Job, Kind, Report, RuntimeApi
from .usage import Usage

SAMPLE_SECONDS = 0.1
# A path under /opt, alone or in a list like PATH's.
OPT = re.compile(r"(?<![^:])/opt(?![^/:])")
# Stands in for Amazon Linux's.
DEBIAN_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


class Instance:
    def __init__(self, code: Path, layers: Sequence[Path], env: Mapping[str, str], log: Path, usage: Usage) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="fn-"))
        self._api = RuntimeApi()
        for layer in layers:
            shutil.copytree(layer, self._folder / "opt", copy_function=_link, dirs_exist_ok=True)
        (self._folder / "tmp").mkdir()
        with log.open("ab") as file:
            self._process = subprocess.Popen(
                [code / "bootstrap"],
                cwd=code,
                env=self._environment(code, env),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                process_group=0,
            )
        self._meter = usage.watch(self._process.pid)
        threading.Thread(target=self._clean_up_after_exit, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def wait_until_ready(self) -> Report:
        return self._api.reports.get()

    def invoke(self, job: Job, deadline: float) -> Report:
        self._api.jobs.put(job)
        while (left := deadline - time.time()) > 0:
            with suppress(Empty):
                report = self._api.reports.get(timeout=min(left, SAMPLE_SECONDS))
                if report.kind is Kind.READY:
                    continue
                return report
            self._meter.sample()
        return Report.failure(Kind.ENDED, "Sandbox.Timedout", "Task timed out")

    def kill(self) -> None:
        if self.is_alive:
            self._meter.sample()
            self._kill_group()

    def _environment(self, code: Path, given: Mapping[str, str]) -> dict[str, str]:
        """Mounting layers at /opt would need privileges, so variables that point there are redirected."""
        defaults = {"PATH": "/usr/local/bin:/usr/bin:/bin:/opt/bin", "LD_LIBRARY_PATH": "/opt/lib"}
        env = {name: OPT.sub(lambda _: f"{self._folder}/opt", value) for name, value in {**defaults, **given}.items()}
        return env | {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self._api.server_port}",
            "LAMBDA_TASK_ROOT": str(code),
            "SSL_CERT_FILE": DEBIAN_CA_BUNDLE,
            "TMPDIR": f"{self._folder}/tmp",
        }

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _clean_up_after_exit(self) -> None:
        # Until the process is reaped, its id cannot pass to another.
        os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOWAIT)
        self._meter.finish()
        self._kill_group()
        status = self._process.wait()
        self._api.reports.put(Report.failure(Kind.ENDED, "Runtime.ExitError", f"Runtime exited with status {status}"))
        self._api.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _link(source: str, destination: str) -> None:
    """A later layer's file replaces an earlier one's."""
    Path(destination).unlink(missing_ok=True)
    os.link(source, destination)
