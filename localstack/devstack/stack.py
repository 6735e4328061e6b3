"""The checkout's own stack: `up` and `down`."""

import json
import os
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import environment, tools
from .deploy import STACK, deploy, emulated_api_url, outputs
from .host import CHECKOUT, LOCALSTACK, STATE, Failure, locked, output, run, say, step
from .sample import upload_sample
from .server import PORT_VARIABLE, Server
from .template import Template

DEFAULT_PORT = 4566
ENV_FILE = STATE / "env"
COMMANDS = STATE / "bin"


@dataclass(frozen=True)
class Options:
    quick: bool = False
    build: bool = True
    sample: bool = True
    official_signatures: bool = False

    def cargo(self, command: str) -> list[str]:
        return ["cargo", f"quick-{command}"] if self.quick else ["cargo", command, "--release"]


def up(options: Options) -> Server:
    """Also points this process, and so the commands that it runs, at the stack."""
    server = Server(_port(), STATE)
    server.require_port()
    server.require_short_path()
    tools.put_build_tools_on_path()
    tools.dynoxide()
    tools.sam()
    if options.build:
        with step("Building"):
            run(*options.cargo("build"), "--workspace", "--bins")
    metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
    built = Path(metadata["target_directory"], "release")

    with locked(STATE / "lock"):
        settings = environment.settings_for(server)
        environment.apply(settings)
        deploy(server, Template(CHECKOUT / "template.yaml"), built, _parameters(options))
        stack = outputs(server.client("cloudformation"))
        if "SignaturesFunction" in stack:
            _load_signatures(server, stack["SignaturesFunction"])

        stowage = _link(built / "stowage")
        settings |= {"STOWAGE_STACK": STACK, "STOWAGE_URL": emulated_api_url(server.url, stack["ApiUrl"])}
        environment.apply(settings)
        settings["STOWAGE_TOKEN"] = output(stowage, "admin", "token", "demo", "--expires-in=30d")
        environment.write(ENV_FILE, settings, COMMANDS, tools.build_tools())
        environment.apply({**settings, "PATH": f"{COMMANDS}:{os.environ['PATH']}"})

    if options.sample:
        with step("Uploading a sample photo"):
            upload_sample(stowage)
    return server


def down() -> None:
    with locked(STATE / "lock"):
        ENV_FILE.unlink(missing_ok=True)
        if server := Server.recorded_in(STATE):
            server.stop()
            say(f"Stopped the stack at {server.url}.")
        else:
            say("No stack is running.")


def is_up() -> bool:
    server = Server.recorded_in(STATE)
    return server is not None and server.is_running()


def _port() -> int:
    if not (chosen := os.environ.get(PORT_VARIABLE)):
        previous = Server.recorded_in(STATE)
        return previous.port if previous and previous.is_running() else DEFAULT_PORT
    if not (chosen.isdecimal() and 1024 <= int(chosen) <= 65535):
        raise Failure(f"{PORT_VARIABLE} must be a number from 1024 to 65535, not {chosen!r}.")
    return int(chosen)


def _parameters(options: Options) -> dict[str, str]:
    parameters = tomllib.loads((LOCALSTACK / "parameters.toml").read_text())
    source = "official" if options.official_signatures else _test_signatures()
    settings = {**parameters["Settings"], "SignatureSource": source}
    return {**parameters, "Settings": ";".join(f"{name}={value}" for name, value in settings.items())}


def _test_signatures() -> str:
    return output(sys.executable, LOCALSTACK / "signatures/build.py", STATE / "signatures")


def _load_signatures(server: Server, function: str) -> None:
    """Saves waiting for the function's schedule, once for each stack."""
    loaded = server.scratch / "signatures-loaded"
    if loaded.exists():
        return
    with step("Loading virus signatures"):
        reply = server.client("lambda").invoke(FunctionName=function, Payload=json.dumps({"force": True}))
    if "FunctionError" in reply:
        raise Failure(f"The signatures did not load: {reply['Payload'].read().decode()}")
    loaded.touch()


def _link(binary: Path) -> Path:
    """Gives a command a folder of its own: beside it are functions with names like `files` and `scan`."""
    link = COMMANDS / binary.name
    if link.resolve() != binary.resolve():
        COMMANDS.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(binary)
    return link
