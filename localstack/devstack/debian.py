"""The distribution's packages, unpacked into a folder: that needs no root, and changes nothing on the machine."""

from __future__ import annotations

import os
import platform
import pwd
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from .host import Failure, run

# The machine's hooks and lists belong to root.
APT_SETTINGS = """\
#clear APT::Update;
APT::Sandbox::User "{user}";
Debug::NoLocking "true";
Dir::Cache "{work}";
Dir::State::lists "{work}/lists";
Dir::State::extended_states "{work}/extended_states";
"""
LIBRARY_FOLDERS = ("lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu/pulseaudio")


def is_ubuntu() -> bool:
    release = platform.freedesktop_os_release()
    return "ubuntu" in [release["ID"], *release.get("ID_LIKE", "").split()]


def unpack(folder: Path, packages: str) -> None:
    """Unpacks what the machine lacks of `packages` and their dependencies. They are listed as in `Depends`."""
    if not shutil.which("apt-get"):
        raise Failure(f"There is no apt-get here to fetch {packages}. Install your distribution's, then try again.")
    with TemporaryDirectory(dir=folder) as scratch:
        work = Path(scratch)
        for name in ("lists", "archives"):
            (work / name / "partial").mkdir(parents=True)
        (work / "apt.conf").write_text(APT_SETTINGS.format(user=pwd.getpwuid(os.geteuid()).pw_name, work=work))
        apt = ("apt-get", "-qq", f"--config-file={work}/apt.conf")
        run(*apt, "update")
        run(*apt, "satisfy", "--download-only", "--no-install-recommends", packages)
        for archive in work.glob("archives/*.deb"):
            # An update of it would not match the machine's loader.
            if not archive.name.startswith("libc6_"):
                run("dpkg-deb", "--extract", archive, folder)


def write_launcher(folder: Path, name: str, program: Path, env: Mapping[str, Path]) -> None:
    """Writes `launchers/NAME`, which runs a program on the libraries that were unpacked in the folder."""
    libraries = os.pathsep.join(str(folder / place) for place in LIBRARY_FOLDERS)
    settings = [f"{key}={value}" for key, value in {**env, "LD_LIBRARY_PATH": libraries}.items()]
    launcher = folder / "launchers" / name
    launcher.parent.mkdir()
    launcher.write_text(f'#!/bin/sh\nexport {shlex.join(settings)}\nexec {shlex.quote(str(program))} "$@"\n')
    launcher.chmod(0o755)
