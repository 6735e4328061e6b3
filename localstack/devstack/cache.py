"""Things that are slow to make, kept outside the checkout."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from .host import CACHE, fingerprint, locked, step


def cached(name: str, inputs: Sequence[str | Path], make: Callable[[Path], None]) -> Path:
    """Returns the folder that `make` filled, calling it only if it never finished for these inputs."""
    folder = CACHE / f"{name}-{fingerprint(*inputs)}"
    # Virtual environments cannot be moved, so each is made in place and marked afterwards.
    finished = folder / ".finished"
    with locked(CACHE / "locks" / folder.name):
        if not finished.exists():
            with step(f"Installing {name} in {folder}"):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
            finished.touch()
    return folder
