"""The pinned tools. Each function returns a tool's path, and installs it on first use.

Run as a program, this prints the path of the Python that the rest of the package needs. So it, and
what it imports, keep to the standard library of whichever Python the machine has.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import debian
from .cache import cached
from .host import CACHE, LOCALSTACK, Failure, run

PYTHON = "python 3.13.*"
NODE = "nodejs 26.*"
SHELLCHECK = "shellcheck 0.11.*"
CARGO_DENY = "cargo-deny 0.19.*"
CARGO_MACHETE = "cargo-machete 0.9.*"
RCLONE = "rclone 1.73.*"
# Where the machine lacks one of the programs, the packages that have them. The glibc is Lambda's.
BUILD_TOOLS = {
    ("cc", "ar", "readelf"): ("gcc 14.*", "binutils", "sysroot_linux-64 2.34.*"),
    ("make",): ("make 4.*",),
    ("nasm",): ("nasm 2.16.*",),
}
DYNOXIDE = "dynoxide-rs@3.2.0"
# Nothing outlives the stack, so no write need wait for the disk.
SQLITE_FLAGS = "-DSQLITE_NO_SYNC"
REQUIREMENTS = LOCALSTACK / "requirements"


def python() -> Path:
    """The Python that has LocalStack, boto3, Pillow and the Python checkers."""
    return _virtual_environment("localstack") / "bin/python"


def sam() -> Path:
    return _virtual_environment("sam") / "bin/sam"


def cfn_lint() -> Path:
    return sam().with_name("cfn-lint")


def shellcheck() -> Path:
    return _conda_forge("shellcheck", SHELLCHECK) / "bin/shellcheck"


def cargo_deny() -> Path:
    return _conda_forge("cargo-deny", CARGO_DENY) / "bin/cargo-deny"


def cargo_machete() -> Path:
    return _conda_forge("cargo-machete", CARGO_MACHETE) / "bin/cargo-machete"


def rclone() -> Path:
    return _conda_forge("rclone", RCLONE) / "bin/rclone"


def build_tools() -> list[Path]:
    """The folders with what cargo and the layers' recipes run, and the machine lacks."""
    machine = os.pathsep.join(folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(CACHE))
    lacking = [
        _conda_forge(programs[0], *specs)
        for programs, specs in BUILD_TOOLS.items()
        if not all(shutil.which(program, path=machine) for program in programs)
    ]
    # Distributions ship a Node that is older than the web app needs.
    return [folder / "bin" for folder in [*lacking, _conda_forge("node", NODE)]]


def put_build_tools_on_path() -> None:
    if not shutil.which("cargo"):
        raise Failure("`cargo` is not on PATH. Install Rust with rustup, then try again.")
    # A distribution's Python may be unable to make an environment.
    for folder in [*build_tools(), python().parent]:
        put_on_path(folder)


def require_rust_checkers() -> None:
    """rustup's minimal profile leaves them out."""
    for command, component in {"fmt": "rustfmt", "clippy": "clippy"}.items():
        is_missing = subprocess.run(["cargo", command, "--version"], capture_output=True, check=False).returncode
        if is_missing and shutil.which("rustup"):
            run("rustup", "component", "add", component)


def uv() -> Path:
    return _installer() / "bin/uv"


def dynoxide() -> Path:
    def make(folder: Path) -> None:
        # Its own release profile takes several times as long to compile, and LocalStack is the slower part.
        profile = {"OPT_LEVEL": "1", "LTO": "false", "CODEGEN_UNITS": "16"}
        env = {**os.environ, **{f"CARGO_PROFILE_RELEASE_{key}": value for key, value in profile.items()}}
        features = ["--no-default-features", "--features=native-sqlite,http-server,cli"]
        places = [f"--root={folder}", f"--target-dir={folder}/target"]
        run("cargo", "install", DYNOXIDE, "--locked", *features, *places, env={**env, "LIBSQLITE3_FLAGS": SQLITE_FLAGS})
        shutil.rmtree(folder / "target")

    return cached("dynoxide", [DYNOXIDE, SQLITE_FLAGS], make) / "bin/dynoxide"


def put_on_path(folder: Path) -> None:
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys([str(folder), *os.get_exec_path()]))


def _installer() -> Path:
    requirements = REQUIREMENTS / "installer.txt"

    def make(folder: Path) -> None:
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        options = ["--quiet", "--disable-pip-version-check", f"--requirement={requirements}"]
        run(folder / "bin/python", *_pip(folder), "install", *options)

    return cached("installer", [requirements], make)


def _pip(environment: Path) -> list[str | Path]:
    """The arguments with which the environment's Python runs pip. Debian and Ubuntu package that apart."""
    if importlib.util.find_spec("ensurepip"):
        run(environment / "bin/python", "-m", "ensurepip")
        return ["-m", "pip"]
    debian.unpack(environment, "python3-pip-whl")
    wheels = [wheel for root in (environment, Path("/")) for wheel in root.glob("usr/share/python-wheels/pip-*.whl")]
    return [wheels[0] / "pip"]


def _conda_forge(name: str, *specs: str) -> Path:
    def make(folder: Path) -> None:
        run(_installer() / "bin/python", "-m", "devstack.conda_forge", folder, *specs)

    return cached(name, specs, make)


def _virtual_environment(name: str) -> Path:
    requirements = REQUIREMENTS / f"{name}.txt"

    def make(folder: Path) -> None:
        run(uv(), "venv", "--quiet", "--no-project", "--python", _conda_forge("python", PYTHON) / "bin/python", folder)
        run(uv(), "pip", "install", "--quiet", "--python", folder, "--requirement", requirements)

    return cached(name, [PYTHON, requirements], make)


if __name__ == "__main__":
    try:
        print(python())
    except Failure as failure:
        sys.exit(f"error: {failure}")
