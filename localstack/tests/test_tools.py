"""Set-up on a machine that lacks things, which the machine that runs these tests may well have."""

import os
import shutil
from pathlib import Path

import pytest

from devstack import debian, server, tools
from devstack.host import Failure, output

DEBIAN_PYTHON = Path("/usr/bin/python3")


@pytest.mark.skipif(not DEBIAN_PYTHON.exists() or not shutil.which("apt-get"), reason="needs the distribution's Python")
def test_a_python_without_ensurepip_can_install_the_installer(tmp_path):
    script = "import sys; sys.modules['ensurepip'] = None; from devstack import tools; print(tools.uv())"
    uv = Path(output(DEBIAN_PYTHON, "-c", script, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)}))
    assert output(uv, "--version").startswith("uv ")
    assert uv.is_relative_to(tmp_path)
    assert not uv.with_name("pip3").exists()


def test_a_missing_build_tool_is_installed_and_one_that_is_there_is_used(tmp_path, monkeypatch):
    for name in ("cargo", "cc", "ar", "readelf", "make"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    tools.put_build_tools_on_path()
    assert output("nasm", "-v").startswith("NASM version 2.16")
    assert shutil.which("cc") == str(tmp_path / "cc")
    assert Path(shutil.which("nasm")).parent in tools.build_tools()


def test_installing_from_conda_forge_does_not_crash_as_it_ends(tmp_path):
    """It is a race, which an ordinary exit loses about once in eight times."""
    for attempt in range(15):
        output(tools.uv().with_name("python"), "-m", "devstack.conda_forge", tmp_path / str(attempt), "nasm 2.16.*")
        assert (tmp_path / str(attempt) / "bin/nasm").exists()


def test_a_launcher_finds_its_libraries_in_a_folder_with_any_name(tmp_path):
    folder = tmp_path / "Ann's $HOME"
    folder.mkdir()
    debian.write_launcher(folder, "show", shutil.which("printenv"), {})
    libraries = output(folder / "launchers/show", "LD_LIBRARY_PATH").split(os.pathsep)
    assert str(folder / "usr/lib/x86_64-linux-gnu") in libraries


def test_a_cache_too_deep_for_the_scanners_socket_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "CACHE", tmp_path / ("deep" * 16))
    with pytest.raises(Failure, match="XDG_CACHE_HOME"):
        server.Server(4566, tmp_path).require_short_path()
