import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import unused_port, wait_for

from devstack import cache
from devstack.host import Failure
from devstack.server import Server


def test_a_port_that_another_process_holds_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(Failure, match="STOWAGE_LOCAL_PORT"):
        Server(other.getsockname()[1], tmp_path).start()


def test_large_objects_are_kept_in_the_scratch_folder(stack):
    stack.client("s3").put_object(Bucket="probe", Key="large", Body=bytes(3_000_000))
    descriptors = [path for process in stack.server.processes() for path in Path(f"/proc/{process.pid}/fd").glob("*")]
    (file,) = (path.readlink() for path in descriptors if path.is_file() and path.stat().st_size == 3_000_000)
    assert file.is_relative_to(stack.server.scratch)


def test_stopping_ends_even_the_orphans_of_a_server_that_was_killed(tmp_path):
    server = Server(unused_port(), tmp_path)
    try:
        server.start()
        server.client("dynamodb").list_tables()
        (dynoxide,) = (process for process in server.processes() if process.name() == "dynoxide")
        dynoxide.parent().kill()
        wait_for(lambda: not server.is_running())
        assert server.processes() == [dynoxide]
    finally:
        server.stop()
    wait_for(lambda: not dynoxide.is_running() or dynoxide.status() == "zombie")
    assert not server.scratch.exists()


def test_stopping_spares_a_stranger_that_was_given_the_servers_old_id(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        (tmp_path / "server.json").write_text(json.dumps({"pid": stranger.pid, "port": unused_port()}))
        Server.recorded_in(tmp_path).stop()
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


def test_an_interrupted_install_is_made_again_and_a_finished_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE", tmp_path)

    def interrupted(folder):
        (folder / "half").touch()
        raise Failure

    with pytest.raises(Failure):
        cache.cached("tool", ["1"], interrupted)
    folder = cache.cached("tool", ["1"], lambda folder: (folder / "whole").touch())
    assert not (folder / "half").exists()
    assert (cache.cached("tool", ["1"], interrupted) / "whole").exists()
    with pytest.raises(Failure):
        cache.cached("tool", ["2"], interrupted)
