import os
import socket
import sys

import pytest

from zkpy.cli import probe
from zkpy.config.model import Config


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a port")
def test_a_port_belongs_to_one_process():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert probe.taken_client_port(Config(data_dir="/", client_port=port)) == port
        assert (
            probe.taken_client_port(Config(data_dir="/", client_port=None, secure_client_port=port)) == port
        )
        assert probe.listens_on(os.getpid(), port)
        assert not probe.listens_on(os.getppid(), port)
    assert not probe.listens_on(os.getpid(), port)
