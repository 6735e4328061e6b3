"""This machine: where things are kept, and how commands are run on it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

LOCALSTACK = Path(__file__).resolve().parent.parent
CHECKOUT = LOCALSTACK.parent
STATE = LOCALSTACK / ".state"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "stowage"


class Failure(Exception):
    """Ends the command with a message for its user, and no traceback."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def step(title: str) -> Iterator[None]:
    say(f"==> {title}")
    began = time.monotonic()
    yield
    if (seconds := time.monotonic() - began) >= 2:
        say(f"    took {seconds:.0f} s")


def run(*command: str | Path, env: Mapping[str, str] | None = None) -> None:
    """Runs a command in the checkout, with its output among the progress messages."""
    _run(command, env, sys.stderr.fileno())


def output(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    return _run(command, env, subprocess.PIPE).strip()


def _run(command: tuple[str | Path, ...], env: Mapping[str, str] | None, stdout: int) -> str:
    result = subprocess.run(command, cwd=CHECKOUT, env=env, stdout=stdout, text=True, check=False)
    if result.returncode:
        words = shlex.join(map(str, command))
        raise Failure(f"`{words}` ended with status {result.returncode}\n{result.stdout or ''}".rstrip())
    return result.stdout


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another command, which holds {path}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def fingerprint(*inputs: str | Path) -> str:
    """A short hash of texts, and of what files and folders hold, wherever they are."""
    parts: list[bytes] = []
    for item in inputs:
        if isinstance(item, str):
            parts.append(item.encode())
        elif item.is_dir():
            for file in files_under(item):
                parts += [bytes(file.relative_to(item)), file.read_bytes()]
        else:
            parts.append(item.read_bytes())
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:12]


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
