"""A process under a debugger, and silent clients outside it, which stand for those that it holds."""

import signal
import subprocess
import sys
import time

import pytest

from tests.harness.client import Client
from tests.harness.protocol import EPHEMERAL, NO_NODE, PING, create, exists
from tests.harness.waiting import wait_for
from tests.testing.tools import write_script

TIMEOUT_MS = 1500
HOLD_S = 2.0
MOMENT_S = 0.25  # Several ticks of the server.

SCRIPT = """
    import sys
    import zkpy

    with zkpy.Ensemble(int(sys.argv[1])) as ensemble:
        leader = ensemble.leader
        print((ensemble.followers or [leader])[0].port, flush=True)
        while input() == "break":
            breakpoint()
        assert ensemble.leader is leader
"""


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("hold", ["pdb", "SIGSTOP"])
def test_a_silent_session_outlasts_a_hold_and_then_expires(tmp_path, hold, size):
    command = [sys.executable, write_script(tmp_path, SCRIPT), str(size)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            address = "127.0.0.1", int(process.stdout.readline())
            with Client(address) as observer, Client(address, timeout_ms=TIMEOUT_MS) as held:
                held.ok(create("/mine", flags=EPHEMERAL))
                time.sleep(MOMENT_S)  # Or that write would be counted only after the hold.
                if hold == "pdb":
                    process.stdin.write(b"break\n")
                    time.sleep(HOLD_S)  # The hold itself.
                    process.stdin.write(b"continue\n")
                else:
                    process.send_signal(signal.SIGSTOP)
                    time.sleep(HOLD_S)
                    process.send_signal(signal.SIGCONT)
                # A client needs a moment to come back, in which the server must not have given up.
                time.sleep(MOMENT_S)
                observer.ok(exists("/mine"))
                held.ok(PING)
                wait_for(lambda: observer.call(exists("/mine")).err == NO_NODE, "the session to expire")
            process.stdin.write(b"end\n")
            assert process.wait(30) == 0
        finally:
            process.kill()
