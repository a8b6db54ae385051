"""The `zkpy` command, run as an operator would but without the environment's -D flags."""

import os
import subprocess
import sys


def run_zkpy(*arguments, flags="", cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "zkpy", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | {"SERVER_JVMFLAGS": flags, "JVMFLAGS": ""},
        timeout=120,
    )


def zkpy(*arguments, status=0):
    """Checks the status, and returns stdout and stderr together."""
    done = run_zkpy(*arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def export(server, *arguments):
    return run_zkpy("export", server.zoo_cfg, *arguments)
