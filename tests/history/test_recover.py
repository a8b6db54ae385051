"""`zkpy recover` against a running server."""

import itertools
import random
import time

import click
import pytest

from tests.harness import protocol
from tests.harness.certificates import Pki
from tests.harness.ports import Ports
from tests.harness.protocol import EPHEMERAL, SEQUENTIAL, create, delete, get_data, multi, set_acl, set_data
from tests.harness.waiting import wait_for
from tests.history.rig import container, with_ttl
from zkpy.history import restore
from zkpy.shell.client import Client
from zkpy.shell.requests import CONNECTION_LOSS, Reply
from zkpy.state.identities import digest_id
from zkpy.wire import opcodes

ANN = [(31, "digest", digest_id("ann:secret", "sha1"))]
READ_ONLY = [(1, "world", "anyone")]


@pytest.fixture
def small_multis(monkeypatch):
    """A dozen sequence numbers then take several."""
    monkeypatch.setattr(restore, "_MULTI_BYTES_MAX", 600)


@pytest.fixture
def before_writes(monkeypatch):
    """Takes a function to call before each of the command's writes. If it returns True, the line is dead."""
    ask_all = Client.ask_all

    def hook(action):
        def hooked(client, many):
            for request in many:
                dead = request.opcode != opcodes.EXISTS and action()
                yield Reply(CONNECTION_LOSS) if dead else next(ask_all(client, [request]))

        monkeypatch.setattr(Client, "ask_all", hooked)

    return hook


def at_the_question(monkeypatch, action):
    monkeypatch.setattr(click, "confirm", lambda *_, **__: action() or True)


def test_data_acls_and_kinds_come_back_and_newer_znodes_go(rig):
    rig.do(
        create("/top", b"t"), create("/top/other"), create("/top/app", None), create("/top/app/é", b"\xff")
    )
    rig.do(
        container("/top/app/box"), create("/top/app/box/x", acl=READ_ONLY), with_ttl("/top/app/ttl", 10**8)
    )
    zxid = rig.do(set_data("/top/app/é", bytes(0xFFFFF - 35)))
    before = rig.znodes()
    rig.do(set_data("/top/app", b""), set_acl("/top/app/ttl", [*ANN, (16, "world", "anyone")]))
    rig.do(create("/top/app/new"), create("/top/app/new/x"), delete("/top/app/é"))
    rig.do(delete("/top/app/box/x"), delete("/top/app/box"), create("/top/app/box"))
    rig.recover("/top/app", zxid)
    assert rig.znodes() == before
    assert "nothing to change" in rig.recover("/top/app", zxid)
    rig.delete_all("/top")
    rig.recover("/top/app", zxid)
    del before[b"/top/other"]
    assert rig.znodes() == before


def test_random_pasts(rig):
    rng = random.Random(1)
    paths = ["/" + "/".join(parts) for depth in (1, 2, 3) for parts in itertools.product("ab", repeat=depth)]
    pasts = []
    for _ in range(8):
        requests = []
        for path in rng.choices(paths, k=60):
            data = rng.randbytes(2)
            acl = [*protocol.OPEN_ACL, (rng.randrange(32), "ip", "10.0.0.1")]
            choices = [create(path, data), delete(path), set_data(path, data), set_acl(path, acl)]
            requests.append(rng.choice(choices))
        pasts.append((hex(rig.client.pipeline(requests)[-1].zxid), rig.znodes()))
    for zxid, znodes in rng.sample(pasts, len(pasts)):
        rig.recover("/", zxid)
        assert rig.znodes() == znodes


def test_nothing_is_written_without_consent(rig):
    zxid = rig.do(create("/a"))
    created_ms = time.time_ns() // 10**6
    wait_for(lambda: time.time_ns() // 10**6 > created_ms, "a time that tells the two writes apart")
    rig.do(delete("/a"))
    assert "create   /a" in rig.run("recover", "/a", "--at", zxid, "--dry-run")
    for answer in ("n\n", "\n", ""):
        rig.run("recover", "/a", "--at", zxid, input=answer, status=1)
    assert b"/a" not in rig.znodes()
    rig.run("recover", "/a", "--at", rig.events("/a")[0]["time"], "--dry-run")
    rig.run("recover", "/a", "--before", rig.events("/a")[1]["zxid"], input="y\n")
    assert b"/a" in rig.znodes()


def test_ephemerals_are_neither_brought_back_nor_deleted(rig):
    rig.do(create("/a"), create("/a/taken"), create("/a/taken/x"))
    zxid = rig.do(create("/a/was", flags=EPHEMERAL))
    rig.delete_all("/a")
    rig.do(create("/a"), create("/a/taken", flags=EPHEMERAL), create("/a/new"), create("/a/new/junk"))
    rig.do(create("/a/new/lock", flags=EPHEMERAL))
    output = rig.recover("/a", zxid)
    assert {path for path in rig.znodes() if path.startswith(b"/a/")} == {
        b"/a/taken",
        b"/a/new",
        b"/a/new/lock",
    }
    assert "Ephemerals cannot be brought back:\n  /a/was\n" in output
    assert "in the way:\n  /a/taken\n  /a/taken/x\n" in output
    assert "live ephemerals:\n  /a/new\n  /a/new/lock\n" in output


def test_zookeepers_own_znodes_are_left_alone(rig):
    zxid = rig.do(create("/zookeeper/quota/old"))
    rig.do(delete("/zookeeper/quota/old"), create("/zookeeper/quota/new"))
    assert "nothing to change" in rig.recover("/", zxid)
    assert "left alone" in rig.recover("/zookeeper/quota", zxid, status=1)
    assert "did not exist" in rig.recover("/typo", zxid, status=1)


def test_changes_made_while_it_asks_are_not_overwritten(rig, monkeypatch):
    names = ["/set", "/reborn", "/acl", "/created", "/flash", "/quiet"]
    zxid = rig.do(*(create(name, b"old") for name in names), create("/acl/x"), create("/created/x"))
    rig.do(set_data("/set", b"bad"), delete("/reborn"), create("/reborn", b"bad"), set_data("/quiet", b"bad"))
    rig.do(delete("/created/x"), delete("/created"), delete("/flash"), create("/newer"), create("/parent"))
    rig.do(delete("/acl/x"), set_acl("/acl", [(16, "world", "anyone")]))
    theirs = {}

    def meddle():
        rig.do(set_data("/set", b"theirs"), delete("/reborn"), create("/reborn", b"theirs"))
        rig.do(create("/created", b"theirs"), create("/flash"), delete("/flash"))
        rig.do(set_data("/newer", b"theirs"), create("/parent/x"), set_acl("/acl", [(17, "world", "anyone")]))
        theirs.update(rig.znodes())

    at_the_question(monkeypatch, meddle)
    output = rig.run("recover", "/", "--at", zxid, status=1)
    assert {path for path, znode in rig.znodes().items() if theirs.get(path) != znode} == {b"/quiet"}
    assert rig.znodes().keys() == theirs.keys()
    for name in [*names[:-1], "/newer"]:
        assert f"  {name}: it has changed" in output
    assert f"run it again with --at {zxid}" in output


def test_a_tree_that_locks_it_out_comes_back_whole_and_is_never_open(rig, before_writes):
    rig.client.ok(protocol.auth("digest", "ann:secret"))
    rig.do(create("/a", b"secret", acl=ANN), create("/a/b", acl=ANN), create("/a/b/c", acl=ANN))
    rig.issue("/a/b", 3)
    zxid, before = rig.do(set_data("/a/b", b"x")), rig.znodes()
    rig.delete_all("/a")
    with rig.server.client() as stranger:
        before_writes(lambda: not stranger.call(get_data("/a")).err)
        rig.recover("/a", zxid)
    assert rig.znodes() == before


def test_logins(rig):
    rig.client.ok(protocol.auth("digest", "ann:secret"))
    zxid = rig.do(create("/a", b"old", acl=ANN))
    for options, environment in (
        (["--auth", "digest:ann:secret"], {}),
        ([], {"ZKPY_AUTH": "digest:ann:secret\r\n"}),
    ):
        rig.do(set_data("/a", b"bad"))
        assert "/a: an ACL forbids it" in rig.recover("/a", zxid, status=1)
        rig.recover("/a", zxid, *options, env=environment)
        assert rig.client.ok(get_data("/a"))[0] == b"old"
    assert "refused the bogus login" in rig.recover("/a", zxid, "--auth", "bogus:x", status=1)


def test_another_server_is_refused(rig, make_rig):
    other = make_rig()
    for each in (rig, other):
        zxid = each.do(create("/a"))
        each.do(delete("/a"))
    rig.do(*[set_data("/", b"")] * 9)
    assert "does not write to" in rig.recover("/a", zxid, "--server", other.server.hosts, status=1)
    assert b"/a" not in other.znodes()


def test_any_member_of_the_ensemble_will_do(make_rig):
    rig = make_rig({"tickTime": 500}, size=3)
    rig.server = rig.cluster.followers()[0]
    zxid = rig.do(create("/a", b"old"))
    rig.do(delete("/a"))
    assert "no transaction 0x5" in rig.recover("/", "0x5", status=1)
    rig.recover("/a", zxid, "--server", rig.cluster.leader().hosts)
    rig.do(protocol.sync("/"))
    assert rig.client.ok(get_data("/a"))[0] == b"old"


@pytest.mark.parametrize("counts", [(9, 2, 1), (1, 9, 2), (1, 2, 9), (1, 2, 4000)])
def test_a_counter_passes_every_incarnation(rig, counts):
    zxids = []
    for count in counts:
        rig.do(create("/q"))
        rig.issue("/q", count)
        zxids.append(rig.do(set_data("/q", b"")))
        rig.do(delete("/q"))
    rig.recover("/q", zxids[1])
    assert rig.next_number("/q") == max(counts)


@pytest.mark.parametrize("path", ["/q", "/q/n-0000000000"])
def test_the_counter_of_a_parent_that_a_client_has_made_again_is_raised_too(rig, small_multis, path):
    zxid = rig.do(create("/q"), create("/q/n-", flags=SEQUENTIAL))
    before = rig.znodes()
    rig.issue("/q", 30)
    rig.delete_all("/q")
    rig.do(create("/q"))
    rig.recover(path, zxid)
    assert rig.znodes() == before
    assert rig.next_number("/q") >= 31


@pytest.mark.parametrize("count", [2, 40])
def test_a_client_that_creates_meanwhile_gets_no_old_number(rig, small_multis, before_writes, count):
    zxid = rig.do(create("/q"), create("/q/n-", flags=SEQUENTIAL))
    rig.issue("/q", count)
    rig.delete_all("/q")
    replies = []
    before_writes(lambda: replies.append(rig.client.call(create("/q/n-", flags=SEQUENTIAL))))
    rig.recover("/q", zxid)
    numbers = [int(reply.value[-10:]) for reply in replies if not reply.err]
    assert min([*numbers, rig.next_number("/q")]) > count


def test_a_newer_parent_that_has_issued_numbers_stays_and_is_emptied(rig):
    zxid = rig.do(create("/a"))
    rig.do(create("/a/new"), create("/a/new/q"), create("/a/new/q/n-", flags=SEQUENTIAL))
    rig.do(create("/a/plain"), create("/a/plain/x"), create("/a/again"))
    rig.issue("/a/again", 5)
    rig.do(delete("/a/again"), create("/a/again"), create("/a/again/n-", flags=SEQUENTIAL))
    assert "sequence numbers:\n  /a/new\n  /a/new/q\n  /a/again\n" in rig.recover("/a", zxid)
    assert {path for path in rig.znodes() if path.startswith(b"/a/")} == {b"/a/new", b"/a/new/q", b"/a/again"}
    assert "nothing to change" in rig.recover("/a", zxid)
    assert (rig.next_number("/a/new/q"), rig.next_number("/a/again")) == (1, 5)


def test_a_newer_parent_that_issues_its_first_number_while_it_asks_stays(rig, monkeypatch):
    zxid = rig.do(create("/a"))
    rig.do(create("/a/q"))
    at_the_question(monkeypatch, lambda: rig.issue("/a/q", 1))
    assert "/a/q: it has changed" in rig.run("recover", "/a", "--at", zxid, status=1)
    assert rig.next_number("/a/q") == 1


def test_a_znode_that_it_cannot_read_is_not_taken_for_the_one_before_it(rig, monkeypatch):
    zxid = rig.do(create("/a"))
    rig.do(create("/a/reborn", acl=ANN), create("/a/quiet", acl=ANN))
    at_the_question(monkeypatch, lambda: rig.do(delete("/a/reborn"), create("/a/reborn", b"theirs", acl=ANN)))
    assert "/a/reborn: it has changed" in rig.run("recover", "/a", "--at", zxid, status=1)
    assert {path for path in rig.znodes() if path.startswith(b"/a/")} == {b"/a/reborn"}


def test_the_worker_is_never_left_in_an_acl_unannounced(rig):
    rig.client.ok(protocol.auth("digest", "ann:secret"))
    zxid = rig.do(create("/a", acl=ANN), create("/a/" + "x" * 2000))
    before = rig.znodes()
    rig.delete_all("/a")
    output = rig.recover("/a", zxid, status=1, env={"SERVER_JVMFLAGS": "-Djute.maxbuffer=1024"})
    assert "/a: it lacks a child; its ACL may still have the user zkpy-recover" in output
    assert b"zkpy-recover" in rig.znodes()[b"/a"][1]
    meanwhile = rig.do(set_data("/", b""))
    assert "zkpy-recover" not in rig.recover("/a", zxid).partition("In all")[2]
    assert rig.znodes()[b"/a"] == before[b"/a"]
    assert "with the user zkpy-recover:\n  /a\n" in rig.run("recover", "/a", "--at", meanwhile, "--dry-run")


def test_it_can_be_cut_off_at_any_write_and_run_again(rig, small_multis, before_writes):
    rig.client.ok(protocol.auth("digest", "ann:secret"))
    rig.do(create("/top", acl=ANN), create("/top/a", acl=ANN))
    rig.do(multi([container("/top/a/q"), create("/top/a/q/n-", bytes(400), SEQUENTIAL)]))
    zxid, before = rig.do(create("/top/a/z", bytes(400), acl=READ_ONLY)), rig.znodes()
    rig.issue("/top/a/q", 10)
    for allowed in itertools.count(2):
        rig.delete_all("/top")
        writes = itertools.count()
        before_writes(lambda writes=writes, allowed=allowed: next(writes) >= allowed)
        try:
            rig.recover("/top/a", zxid)
            break
        except AssertionError as error:
            assert "the connection was lost; to finish" in str(error)
            if any(b"zkpy-recover" in acl for _, acl, _ in rig.znodes().values()):
                assert "ACLs may have the user zkpy-recover" in str(error)
        reply = rig.client.call(create("/top/a/q/n-", flags=SEQUENTIAL))
        if not reply.err:
            assert int(reply.value[-10:]) > 10
            rig.do(delete(reply.value))
        before_writes(lambda: False)
        rig.recover("/top/a", zxid)
        assert rig.znodes() == before
    assert allowed > 8
    assert rig.next_number("/top/a/q") > 10


def test_local_sessions_and_no_digest_scheme(make_rig):
    config = {"tickTime": 500, "localSessionsEnabled": "true"}
    rig = make_rig(config, ["-Dzookeeper.DigestAuthenticationProvider.enabled=false"], size=2)
    zxid = rig.do(create("/q"), create("/q/n-", flags=SEQUENTIAL))
    rig.delete_all("/q")
    assert "SERVER_JVMFLAGS" in rig.recover("/q", zxid, status=1)
    rig.recover("/q", zxid, env={"SERVER_JVMFLAGS": " ".join(rig.server.flags)})
    assert rig.events("/q")[0]["address"] is None
    assert rig.next_number("/q") >= 1


def test_it_logs_in_with_a_certificate_on_the_secure_port(make_rig, tmp_path, request):
    pki = Pki(tmp_path)
    ports = Ports()
    request.addfinalizer(ports.release)
    rig = make_rig(pki.config | {"secureClientPort": ports.take()})
    zxid = rig.do(create("/a", b"old"))
    rig.do(set_data("/a", b"bad"), set_acl("/a", [(31, "x509", "CN=server")]))
    settings = {key: value for key, value in pki.config.items() if key.startswith("ssl.")}
    file = tmp_path / "client.properties"
    lines = [f"zookeeper.{key}={value}\n" for key, value in (settings | {"client.secure": "true"}).items()]
    file.write_text("".join(lines))
    rig.recover("/a", zxid, status=1)
    rig.recover("/a", zxid, "--client-configuration", str(file))
    assert rig.client.ok(get_data("/a"))[0] == b"old"


def test_a_digest_algorithm_that_it_was_not_told_of_locks_nothing(make_rig, small_multis):
    rig = make_rig(flags=["-Dzookeeper.DigestAuthenticationProvider.digestAlg=SHA-256"])
    zxid = rig.do(create("/q"))
    rig.issue("/q", 30)
    rig.do(delete("/q"))
    assert "SERVER_JVMFLAGS" in rig.recover("/q", zxid, status=1)
    assert b"/q" not in rig.znodes()
    rig.recover("/q", zxid, env={"SERVER_JVMFLAGS": " ".join(rig.server.flags)})
    assert rig.next_number("/q") == 30
