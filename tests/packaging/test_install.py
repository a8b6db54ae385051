"""pip gives a `zkpy` command that serves away from the checkout. These tests need a package index."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.client import Client, four_letter_word
from tests.harness.ports import Ports
from tests.harness.waiting import wait_for


@pytest.fixture(params=["3.11", "3.12", "3.13"])
def python(request):
    name = f"python{request.param}"
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for candidate in (shutil.which(name), *pyenv.glob(f"versions/{request.param}.*/bin/{name}")):
        # A pyenv shim may exist and not run, and Debian ships venv apart.
        if (
            candidate
            and not subprocess.run([candidate, "-c", "import ensurepip"], capture_output=True).returncode
        ):
            return candidate
    pytest.skip(f"found no {name} with its venv module, on the PATH or under pyenv")


@pytest.fixture(scope="session")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, checkout], check=True
    )
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture
def git_url(checkout):
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_the_installed_command_serves(request, tmp_path, python, source):
    venv = tmp_path / "venv"
    subprocess.run([python, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin" / "pip", "install", "-q", request.getfixturevalue(source)], check=True)
    ports = Ports()
    request.addfinalizer(ports.release)
    address = "127.0.0.1", ports.take()
    (tmp_path / "zoo.cfg").write_text(f"dataDir=data\nclientPort={address[1]}\nclientPortAddress=127.0.0.1\n")

    def serving():
        assert server.poll() is None
        with suppress(OSError):
            return "Mode: standalone" in four_letter_word(address, "srvr")

    with subprocess.Popen([venv / "bin" / "zkpy", "server", "zoo.cfg"], cwd=tmp_path, env={}) as server:
        try:
            wait_for(serving, "the installed server to serve")
            with Client(address) as client:
                assert client.session_id
        finally:
            server.terminate()
    assert server.returncode == 143
    assert_the_scripts_work(venv, tmp_path, address[1])


def assert_the_scripts_work(venv, folder, port):
    """Through symbolic links, as pipx and the Dockerfile offer them."""
    (folder / "links").mkdir()
    for script in (venv / "bin").glob("zk*.sh"):
        (folder / "links" / script.name).symlink_to(script)
    environ = {"PATH": f"{folder}/links:/usr/bin:/bin", "HOME": folder, "ZOOCFGDIR": folder}

    def run(line):
        done = subprocess.run(line.split(), cwd=folder, env=environ, capture_output=True, text=True)
        assert done.returncode == 0, done
        return done.stdout

    run("zkServer-initialize.sh --force --myid=5")
    run("zkServer.sh start")
    try:
        assert run("zkServer.sh status").endswith("Mode: standalone\n")
        assert "[zookeeper]" in run(f"zkCli.sh -server 127.0.0.1:{port} ls /")
        assert "serverId=5\n" in run("zkTool.sh check")
        run("zkCleanup.sh -n 3")
    finally:
        run("zkServer.sh stop")
    assert list(folder.glob(".local/state/zkpy/*.out"))
