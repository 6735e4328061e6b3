"""The variables that point a shell, or a command, at the local stack."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from .server import Server

# Each of these would outrank the stack's own settings.
OUTRANKING = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")


def settings_for(server: Server) -> dict[str, str]:
    direct = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or ""
    no_proxy = ",".join(dict.fromkeys(filter(None, [*direct.split(","), "127.0.0.1"])))
    return {**server.aws_settings(), "NO_PROXY": no_proxy, "no_proxy": no_proxy}


def apply(settings: Mapping[str, str]) -> None:
    """Sets them for this process and the commands that it runs."""
    for name in _unwanted():
        os.environ.pop(name, None)
    os.environ.update(settings)


def write(path: Path, settings: Mapping[str, str], commands: Path, spare_tools: Sequence[Path]) -> None:
    """The spare tools go last on `PATH`, so that the user's own come first."""
    lines = [
        f"unset {shlex.join(_unwanted())}",
        *(f"export {name}={shlex.quote(value)}" for name, value in settings.items()),
        f'export PATH={shlex.quote(str(commands))}:"$PATH":{shlex.quote(os.pathsep.join(map(str, spare_tools)))}',
    ]
    draft = path.with_suffix(".new")
    draft.write_text("\n".join(lines) + "\n")
    draft.replace(path)


def _unwanted() -> list[str]:
    return [*OUTRANKING, *(name for name in os.environ if name.startswith("AWS_ENDPOINT_URL_"))]
