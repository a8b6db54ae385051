"""Builds and runs zkload.c, the load generator."""

import functools
import json
import os
import subprocess
import time
from pathlib import Path

from tests.bench import servers, usage
from tests.bench.servers import BUILD

SOURCE = Path(__file__).with_suffix(".c")
WARM_UP_BURST_S = 2
# A JVM is warm once its compilers use less than this share of a core.
WARM_COMPILER_SHARE = 0.03


class LoadFailed(Exception):
    pass


def run(cluster, arguments, seconds=1.0, ramp_s=0.0, targets=None):
    """zkload's figures, from all running servers or from `targets`. It speaks TLS to a secure cluster."""
    targets = targets or servers.in_order(cluster)
    ports = ",".join(str(server.config.get("secureClientPort", server.port)) for server in targets)
    command = [_program(), "-p", ports, "-W", str(ramp_s), "-t", str(seconds), *arguments.split()]
    if "secureClientPort" in targets[0].config:
        command += ["-s", servers.client_pem(cluster)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise LoadFailed(done.stderr.strip())
    return json.loads(done.stdout)


def grow_tree(cluster, znodes):
    """Makes so many znodes of 100 B, in multis. Returns the arguments that aim a load at all of them."""
    tree = f"-k {znodes} -g 1000"
    run(cluster, f"{tree} -c 1 -n 1", targets=[cluster.leader()])
    return tree


def warm_up(cluster, arguments, at_most_s, client=run):
    """Run a load until the JVMs have compiled what it uses."""
    deadline = time.monotonic() + at_most_s
    while (started_s := time.monotonic()) < deadline:
        before_s = usage.compiler_cpu_s(cluster.servers)
        while time.monotonic() < started_s + WARM_UP_BURST_S:  # A counted load may end sooner.
            client(cluster, arguments, WARM_UP_BURST_S)
        each_s = (usage.compiler_cpu_s(cluster.servers) - before_s) / len(cluster.servers)
        if each_s < WARM_COMPILER_SHARE * WARM_UP_BURST_S:
            return


@functools.cache
def _program():
    # Renamed into place, because another run may be using the old one.
    program, fresh = BUILD / "zkload", BUILD / f"zkload.{os.getpid()}"
    command = ["cc", "-O2", "-o", fresh, SOURCE]
    if subprocess.run([*command, "-DTLS", "-lssl", "-lcrypto"], capture_output=True).returncode:
        subprocess.run(command, check=True)
    return fresh.replace(program)
