"""Apache's own shell must print the same against zkpy as against Apache's server."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.harness import apache
from tests.harness.cluster import APACHE, Cluster
from tests.interop.workload import FLAGS

SCRIPT = Path(__file__).with_name("zkcli_script.txt")
# Another thread prints each event, in three parts, wherever the shell's own output has got to.
EVENT = re.compile(r"\nWATCHER::\n|\nWatchedEvent .*\n")


def run_script(cluster):
    """Return the shell's output, its events and its errors."""
    server = cluster.servers[0]
    with SCRIPT.open() as script:
        command = apache.cli_command(server.hosts)
        shell = subprocess.run(command, stdin=script, capture_output=True, text=True, timeout=120)
    output = shell.stdout.replace(server.hosts, "HOST")
    # Each run has one session, and zxids that only differ in where they start.
    first_zxid = int(re.search(r"cZxid = (\w+)", output)[1], 16)

    def zxid(match):
        number = int(match[2], 0)
        return f"{match[1]}first + {number - first_zxid}" if number > 0 else match[0]

    output = re.sub(r"(Zxid = |zxid: )(\w+)", zxid, output)
    owner = re.search(r"ephemeralOwner = (0x[1-9a-f]\w*)", output)[1]
    output = re.sub(r"(?m)(?<=time = ).* (?!1970)\d{4}$", "now", output.replace(owner, "SESSION"))
    events = re.findall(r"WatchedEvent .*", output)
    return EVENT.sub("", output).splitlines(), events, shell.stderr.splitlines(), shell.returncode


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("reference"), kind=APACHE, flags=FLAGS) as cluster:
        return run_script(cluster)


def test_the_script_runs_to_its_end(expected):
    output, events, errors, _ = expected
    assert "the end" in output
    assert any("NodeDataChanged" in event for event in events)
    assert "Quota has exceeded : /quota/b" in errors


@pytest.mark.parametrize("size", [1, 3])
def test_the_output_is_the_same(make_cluster, expected, size):
    assert run_script(make_cluster(size, flags=FLAGS)) == expected
