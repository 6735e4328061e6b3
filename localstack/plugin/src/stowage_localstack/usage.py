"""What each function has used since its code was deployed: `GET /_stowage/functions`."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from localstack.http import Request
from localstack.services.edge import ROUTER

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Usage:
    def __init__(self, memory_size_mib: int) -> None:
        self._memory_size_mib = memory_size_mib
        self._invocations = 0
        self._meters: list[Meter] = []
        self._lock = threading.Lock()

    def count_invocation(self) -> None:
        with self._lock:
            self._invocations += 1

    def watch(self, pid: int) -> "Meter":
        meter = Meter(pid)
        self._meters.append(meter)
        return meter

    def describe(self) -> dict[str, Any]:
        meters = list(self._meters)
        for meter in meters:
            meter.sample()
        return {
            "memory_size_mib": self._memory_size_mib,
            "peak_memory_mib": round(max((meter.peak_kib for meter in meters), default=0) / 1024, 1),
            "children_peak_memory_mib": round(max((meter.children_peak_kib for meter in meters), default=0) / 1024, 1),
            "cpu_seconds": sum(meter.ticks for meter in meters) / TICKS_PER_SECOND,
            "invocations": self._invocations,
            "cold_starts": len(meters),
            "pids": [meter.pid for meter in meters if meter.running],
        }


class Meter:
    """Follows one process. The kernel keeps its peak, so only a child that lives between two samples is missed."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.running = True
        self.peak_kib = self.children_peak_kib = self.ticks = 0

    def sample(self) -> None:
        if not self.running:
            return
        # A process may end while it is being read.
        with suppress(FileNotFoundError, ProcessLookupError):
            self.peak_kib = max(self.peak_kib, _peak_kib(self.pid))
            children = list(_descendants(self.pid))
            self.children_peak_kib = max(self.children_peak_kib, sum(map(_peak_kib, children)))
            self.ticks = max(self.ticks, sum(map(_ticks, [self.pid, *children])))

    def finish(self) -> None:
        self.sample()
        self.running = False


functions: dict[str, Usage] = {}


def install() -> None:
    ROUTER.add("/_stowage/functions", _describe_all, methods=["GET"])


def _describe_all(_request: Request) -> dict[str, Any]:
    return {name: usage.describe() for name, usage in sorted(functions.items())}


def _peak_kib(pid: int) -> int:
    found = re.search(rb"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_bytes())
    return int(found[1]) if found else 0


def _ticks(pid: int) -> int:
    """User and system time, of the process and of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return sum(map(int, fields[11:15]))


def _descendants(pid: int) -> Iterator[int]:
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_bytes().split()):
            yield child
            yield from _descendants(child)
