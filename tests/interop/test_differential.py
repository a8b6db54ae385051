"""zkpy, alone and as three, must answer as one Apache ZooKeeper does. differences.py lists the exceptions.

Set ZKPY_INTEROP_SEEDS=FIRST:END to try other seeds.
"""

import os
import re

import pytest

from tests.harness import protocol
from tests.harness.cluster import APACHE, ZKPY, Cluster
from tests.harness.protocol import Event, Op, Reply, Stat
from tests.interop.driver import record, replay
from tests.interop.workload import FLAGS, Workload

SEEDS = range(*map(int, os.environ.get("ZKPY_INTEROP_SEEDS", "0:6").split(":")))
STEPS = 1500


@pytest.fixture(scope="module")
def apache_transcript(tmp_path_factory):
    transcripts = {}

    def transcript(seed):
        if seed not in transcripts:
            with Cluster(tmp_path_factory.mktemp("reference"), kind=APACHE, flags=FLAGS) as cluster:
                transcripts[seed] = record(cluster, Workload(seed, STEPS))
        return transcripts[seed]

    return transcript


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_reply_and_event_is_apaches(make_cluster, apache_transcript, seed, size):
    transcript = apache_transcript(seed)
    replay(make_cluster(size, flags=FLAGS), transcript)


def test_the_workload_reaches_every_opcode_error_and_event(apache_transcript):
    outcomes = [outcome for seed in SEEDS for _, outcome in apache_transcript(seed)]
    messages = [message for outcome in outcomes for received in outcome.values() for message in received]
    replies = [message for message in messages if isinstance(message, Reply)]
    never_succeed = {Op.ERROR, Op.CHECK, Op.RECONFIG, Op.SASL}
    assert {reply.op for reply in replies if not reply.err} == set(Op) - never_succeed
    errors = {-5, -6, -8, -101, -102, -103, -108, -110, -111, -114, -115, -121, -123, -125}
    assert {reply.err for reply in replies} == {0, *errors}
    assert {message.type for message in messages if isinstance(message, Event)} == {1, 2, 3, 4}


@pytest.mark.parametrize("setting", ["enforceQuota", "extendedTypesEnabled", "superDigest"])
def test_the_comparison_notices_a_missing_setting(make_cluster, apache_transcript, setting):
    flags = [flag for flag in FLAGS if setting not in flag]
    with pytest.raises(AssertionError, match=r"step \d+ differs"):
        replay(make_cluster(flags=flags), apache_transcript(SEEDS[0]))


@pytest.mark.parametrize("field", Stat._fields)
def test_the_comparison_notices_any_stat_field_off_by_one(
    make_cluster, apache_transcript, monkeypatch, field
):
    transcript = apache_transcript(SEEDS[0])

    def wrong_stat(*fields):
        stat = Stat(*fields)
        return stat._replace(**{field: getattr(stat, field) + 1}) if stat.czxid and stat.version else stat

    monkeypatch.setattr(protocol, "Stat", wrong_stat)
    with pytest.raises(AssertionError, match=r"step \d+ differs"):
        replay(make_cluster(flags=FLAGS), transcript)


@pytest.mark.parametrize("size", [1, 3])
def test_the_config_znode_is_apaches(make_cluster, size):
    def config(kind):
        cluster = make_cluster(size, kind)
        with cluster.leader().client() as client:
            data, stat = client.ok(protocol.get_data("/zookeeper/config"))
            acl, _ = client.ok(protocol.get_acl("/zookeeper/config"))
            refusal = client.call(protocol.set_data("/zookeeper/config", b"")).err
        names = {
            str(getattr(server, port)): f"{port} {server.id}"
            for server in cluster.servers
            for port in ("port", "quorum_port", "election_port")
        }
        # Apache stamps mtime with each server's own clock, which no replica could agree on.
        return (
            re.sub(r"\d{5}", lambda port: names[port[0]], data.decode()),
            stat._replace(mtime=0),
            acl,
            refusal,
        )

    assert config(ZKPY) == config(APACHE)


def test_reaping_is_apaches(make_cluster):
    def reap(kind, size):
        cluster = make_cluster(size, kind, flags=[FLAGS[0], "-Dznode.container.checkIntervalMs=50"])
        with cluster.servers[0].client() as client:
            client.ok(protocol.create("/p"))
            for path in ("/p/unused", "/p/outer", "/p/outer/inner"):
                client.ok(protocol.create(path, flags=protocol.CONTAINER, op=Op.CREATE_CONTAINER))
            ttl = protocol.create("/p/outer/inner/ttl", flags=protocol.TTL, op=Op.CREATE_TTL, ttl_ms=1)
            client.ok(protocol.multi([ttl, protocol.create("/p/outer/inner/ttl/child")]))
            client.ok(protocol.add_watch("/p"))
            client.ok(protocol.get_children("/p", watch=True))
            client.send(protocol.delete("/p/outer/inner/ttl/child"))
            events = [
                message for message in (client.receive() for _ in range(6)) if isinstance(message, Event)
            ]
            names, stat = client.ok(protocol.get_children2("/p"))
        events = [event._replace(zxid=event.zxid - stat.czxid) for event in events]
        return events, names, stat.cversion, stat.pzxid - stat.czxid

    assert reap(ZKPY, 1) == reap(ZKPY, 3) == reap(APACHE, 1)
