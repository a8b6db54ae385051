import os
import subprocess
import sys

import pytest

from zkpy.cli import pidfile

HOLDER = "import sys; from zkpy.cli import pidfile; pidfile.claim(sys.argv[1]); print(flush=True); input()"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "server.pid"


@pytest.fixture
def holder(path):
    command = [sys.executable, "-c", HOLDER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.kill()


def test_a_claim_ends_with_its_process(path, holder):
    assert path.read_text() == str(holder.pid)
    assert pidfile.running_pid(path) == holder.pid
    holder.kill()
    holder.wait()
    assert pidfile.running_pid(path) is None


def test_a_second_claim_changes_nothing(path, holder):
    with pytest.raises(pidfile.AlreadyRunning):
        pidfile.claim(path)
    assert pidfile.running_pid(path) == holder.pid


@pytest.mark.parametrize("text", [pytest.param(str(os.getpid()), id="live"), "", "0", "-1", "x", "9" * 30])
def test_no_other_number_is_believed(path, holder, text):
    path.write_text(text)
    assert pidfile.running_pid(path) is None
