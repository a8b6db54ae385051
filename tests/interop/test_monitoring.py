"""The words and commands beside Apache's, and in the hands of the tools that read them."""

import json
import os
import re
import select
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.harness import protocol
from tests.harness.apache import QUICK_JVM
from tests.harness.cluster import APACHE, ZKPY, Cluster, http_request
from tests.harness.ports import Ports
from tests.harness.waiting import wait_for
from tests.interop.clients import toolchains
from zkpy.admin.commands import COMMANDS, WORDS

ALERTS = Path(__file__).resolve().parents[2] / "conf" / "alerts.yml"
# What zkpy does not measure, as docs/monitoring.md says.
UNMEASURED = {
    *("client_response", "client_response_stats", "provider_null", "non_mtlsremote_conn_count"),
    *("non_mtlslocal_conn_count", "reachable_address", "all_reachable_addresses", "reachable_or_one"),
    "all_reachable_addresses_or_all",
}
OWN_FIGURES = {
    *("ready", "disk_full", "jute_maxbuffer", "max_sequence_number", "max_listing_size", "followers"),
    *("fsync_threshold_exceed_count", "p50_fsynctime", "p95_fsynctime", "p99_fsynctime", "p999_fsynctime"),
}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """For each kind, a leader and a follower. Each has a client with an ephemeral and watches."""
    found, config = {}, {"admin.enableServer": "true", "maxSessionTimeout": 600_000}
    with ExitStack() as stack:
        for kind, flags in ((APACHE, QUICK_JVM), (ZKPY, ())):
            cluster = stack.enter_context(
                Cluster(tmp_path_factory.mktemp(kind), 2, kind, config=config, flags=flags)
            )
            found[kind] = cluster.leader(), *cluster.followers()
        for leader, follower in found.values():
            client = stack.enter_context(leader.client(timeout_ms=600_000))
            client.ok(protocol.create("/mine", flags=protocol.EPHEMERAL))
            for each in (client, stack.enter_context(follower.client(timeout_ms=600_000))):
                each.ok(protocol.sync("/"))
                each.ok(protocol.get_children("/", watch=True))
                each.ok(protocol.get_data("/mine", watch=True))
        yield found


def require(tool):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool} on the PATH")


def layout(text):
    """Its distinct lines in order, less what differs from run to run."""
    for pattern in (
        r"(?<=version: )3\.9\.5-[^,]+",
        r"(?<=Dir=).*",
        r"(?<=expire at )\w+ \w+",
        r"0x[0-9a-f]+",
        r"-?\d[\d.]*",
    ):
        text = re.sub(pattern, "#", text)
    return list(dict.fromkeys(text.split("\n")))


def shape(value):
    if isinstance(value, dict):
        return {
            re.sub(r"^\d+$", "#", key): shape(each) for key, each in value.items() if key not in UNMEASURED
        }
    return [shape(each) for each in value[:1]] if isinstance(value, list) else type(value).__name__


@pytest.mark.parametrize("role", [0, 1], ids=["leader", "follower"])
def test_words_have_apaches_layouts(pairs, role):
    theirs, ours = pairs[APACHE][role], pairs[ZKPY][role]
    for word in sorted(WORDS.keys() - {"wait", "mntr", "envi", "hash", "stmk", "srst", "crst"}):
        expected, found = layout(theirs.word(word)), layout(ours.word(word))
        if word in ("cons", "stat"):  # The clients come in no order.
            expected, found = (
                [line for line in lines if "sid=" in line or "[" not in line] for lines in (expected, found)
            )
        assert found == expected, word
    for word in ("wchs", "isro", "gtmk", "stmk\0\0\0\0\0\0\1\2"):
        assert ours.word(word) == theirs.word(word)


@pytest.mark.parametrize("role", [0, 1], ids=["leader", "follower"])
def test_commands_have_apaches_json(pairs, role):
    theirs, ours = pairs[APACHE][role], pairs[ZKPY][role]
    free = ("wait", "monitor", "environment", "system_properties", "initial_configuration", "hash")
    for name in [
        name for each in COMMANDS if each.name not in free and not each.changes for name in each.names.split()
    ]:
        expected, found = theirs.command(name), ours.command(name)
        if name == "dump" and role:  # Apache's followers list the buckets of their local sessions.
            expected["expiry_time_to_session_ids"] = {}
        assert (shape(found), found["command"]) == (shape(expected), expected["command"]), name
    for name in ("ruok", "wchs", "obsr", "nonsense"):
        assert ours.http(f"/commands/{name}").text == theirs.http(f"/commands/{name}").text
    assert ours.command("stmk?traceMask=x") == theirs.command("stmk?traceMask=x")


def test_figures_have_apaches_names_and_types(pairs):
    expected, found = (pairs[kind][0].command("mntr") for kind in (APACHE, ZKPY))
    assert found.keys() - expected.keys() == OWN_FIGURES
    assert (
        shape({name: expected[name] for name in found.keys() - OWN_FIGURES}).items() <= shape(found).items()
    )
    same = "server_state peer_state ephemerals_count watch_count global_sessions znode_count quorum_size"
    assert {name: found[name] for name in same.split()} == {name: expected[name] for name in same.split()}


def test_resets_answer_as_apaches(pairs):
    for word in ("srst", "crst"):
        assert pairs[ZKPY][1].word(word) == pairs[APACHE][1].word(word)
        assert pairs[ZKPY][1].command(word) == pairs[APACHE][1].command(word)


def test_zktop_shows_each_server_and_its_client(pairs):
    require("zktop")
    screen, terminal = os.openpty()
    command = ["zktop", "--servers", ",".join(server.hosts for server in pairs[ZKPY])]
    environ = os.environ | {"TERM": "xterm", "LINES": "40", "COLUMNS": "160"}
    leader, follower = pairs[ZKPY]
    client_port = re.search(r":(\d+)\[.*sid=", leader.word("cons"))[1]
    wanted, shown = ("nodecount:6", f"{leader.port} L", f"{follower.port} F", client_port), bytearray()

    def complete():
        if select.select([screen], [], [], 0.1)[0]:
            shown.extend(os.read(screen, 1 << 16))
        return all(text.encode() in shown for text in wanted)

    with subprocess.Popen(command, stdin=terminal, stdout=terminal, env=environ) as zktop:
        try:
            wait_for(complete, "zktop to list two servers and their clients")
        finally:
            zktop.kill()
            os.close(screen)
            os.close(terminal)


def test_go_zookeepers_parsers(pairs, tmp_path):
    program = toolchains.go(tmp_path, "words.go")

    def parse(word, hosts):
        return subprocess.check_output([*program, word, hosts], text=True).split()

    ours, theirs = pairs[ZKPY][0], pairs[APACHE][0]
    assert parse("ruok", ours.hosts) == ["true"]
    assert parse("cons", ours.hosts) == parse("cons", theirs.hosts) == ["GETD", "600000"]
    # Release 1.0.4 knows only the build date of ZooKeeper before 3.6, so it refuses both. The rest is tried.
    assert parse("srvr", ours.hosts) == parse("srvr", theirs.hosts)
    text = re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\2/\3/\1", ours.word("srvr"))
    with socket.create_server(("127.0.0.1", 0)) as relay, ThreadPoolExecutor() as pool:
        relay.settimeout(30)
        parsed = pool.submit(parse, "srvr", f"127.0.0.1:{relay.getsockname()[1]}")
        with relay.accept()[0] as connection:
            connection.recv(4)
            connection.sendall(text.encode())
    assert parsed.result() == ["true", "leader", "6"]


def test_prometheus_scrapes_every_metric_that_an_alert_uses(pairs, tmp_path):
    require("prometheus")
    ports = Ports()
    address = "127.0.0.1", ports.take()
    targets = [f"127.0.0.1:{server.admin_port}" for server in pairs[ZKPY]]
    job = {"job_name": "zookeeper", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}
    (tmp_path / "prometheus.yml").write_text(
        json.dumps({"scrape_configs": [job], "rule_files": [str(ALERTS)]})
    )

    def values(query):
        with suppress(OSError, ValueError):
            found = http_request(address, f"/api/v1/query?query={quote(query)}").json()["data"]["result"]
            return [each["value"][1] for each in found]

    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen(
        [*command, f"--web.listen-address=127.0.0.1:{address[1]}"], cwd=tmp_path
    ) as process:
        try:
            wait_for(lambda: values("znode_count") == ["6", "6"], "both servers to be scraped", 60)
            assert len(values("leader_uptime")) == 1
            names = set(re.findall(r"(\w+)\{job=", ALERTS.read_text()))
            assert len(names) > 10
            assert [name for name in names if not values(name)] == []
        finally:
            process.kill()
            ports.release()


def test_each_alert_fires_on_a_sick_server_and_not_on_a_well_one(tmp_path):
    require("promtool")
    series = {  # Sick, and well.
        "up": ("0x20", "1x20"),
        "ready": ("0x20", "1x20"),
        "synced_followers": ("1x20", "2x20"),
        "quorum_size": ("3x20", "3x20"),
        "election_time_count": ("0+1x20", "2x20"),
        "digest_mismatches_count": ("0x9 1x10", "0x20"),
        "disk_full": ("1x20", "0x20"),
        "fsynctime_sum": ("0+2000x20", "0+20x20"),
        "fsynctime_count": ("0+10x20", "0+10x20"),
        "updatelatency_sum": ("0+9000x20", "0+20x20"),
        "updatelatency_count": ("0+10x20", "0+10x20"),
        "open_file_descriptor_count": ("900x20", "100x20"),
        "max_file_descriptor_count": ("1024x20", "1024x20"),
        "max_sequence_number": ("1700000000x20", "1000000000x20"),
        "max_listing_size": ("600000x20", "400000x20"),
        "jute_maxbuffer": ("1048575x20", "1048575x20"),
    }
    inputs = [
        {"series": f'{name}{{job="zookeeper",instance="{instance}"}}', "values": values}
        for name, both in series.items()
        for instance, values in zip(("sick", "well"), both, strict=True)
    ]
    firing = {
        "expr": 'count by (instance) (ALERTS{alertstate="firing"})',
        "eval_time": "19m",
        "exp_samples": [{"labels": '{instance="sick"}', "value": ALERTS.read_text().count("- alert:")}],
    }
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)
