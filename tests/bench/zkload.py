"""Builds and runs zkload.c, the load generator."""

import functools
import json
import os
import subprocess
import time
from pathlib import Path

from tests.bench import usage
from tests.bench.servers import BUILD

SOURCE = Path(__file__).with_suffix(".c")
WARM_UP_BURST_S = 2
# A JVM is warm once its compilers use less than this share of a core.
WARM_COMPILER_SHARE = 0.03


class LoadFailed(Exception):
    pass


def run(cluster, arguments, seconds=1.0, ramp_s=0.0):
    """zkload's figures. A lone connection goes to a follower, whichever server has won the election."""
    ports = ",".join(str(server.port) for server in [*cluster.followers(), cluster.leader()])
    command = [_program(), "-p", ports, "-W", str(ramp_s), "-t", str(seconds), *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise LoadFailed(done.stderr.strip())
    return json.loads(done.stdout)


def warm_up(cluster, arguments, at_most_s):
    """Run a load until the JVMs have compiled what it uses."""
    deadline = time.monotonic() + at_most_s
    while time.monotonic() < deadline:
        before_s = usage.compiler_cpu_s(cluster.servers)
        run(cluster, arguments, WARM_UP_BURST_S)
        each_s = (usage.compiler_cpu_s(cluster.servers) - before_s) / len(cluster.servers)
        if each_s < WARM_COMPILER_SHARE * WARM_UP_BURST_S:
            return


@functools.cache
def _program():
    # Renamed into place, because another run may be using the old one.
    program, fresh = BUILD / "zkload", BUILD / f"zkload.{os.getpid()}"
    subprocess.run(["cc", "-O2", "-o", fresh, SOURCE], check=True)
    return fresh.replace(program)
