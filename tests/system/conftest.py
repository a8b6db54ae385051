import os
import signal

import pytest

from tests.system.installation import Installation
from zkpy.cli import pidfile


@pytest.fixture
def zk(tmp_path, ports):
    yield Installation(tmp_path, ports)
    for path in tmp_path.rglob("*.pid"):
        if pid := pidfile.running_pid(path):
            os.kill(pid, signal.SIGKILL)
    for path in tmp_path.rglob("*.out"):
        print(path.read_text())
