"""The programs in docs/examples, run as a reader would run them."""

import json
import socket
import socketserver
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.harness.client import Connection
from tests.harness.protocol import Op, Reader, buffer
from tests.harness.waiting import wait_for
from tests.interop.clients import servers
from tests.interop.clients.program import Program

EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "examples"


@pytest.fixture
def server(make_cluster):
    return make_cluster(**servers.OPTIONS).servers[0]


@pytest.fixture
def start(server):
    with ExitStack() as stack:

        def start(example, *arguments, hosts=server.hosts):
            return stack.enter_context(Program(sys.executable, EXAMPLES / f"{example}.py", hosts, *arguments))

        yield start


@contextmanager
def proxy(server, op, *, before=lambda: None, lose_reply=False):
    """Yields a connect string. The first `op` through it waits for `before`, and may lose its reply."""
    met = threading.Event()

    class Relay(socketserver.StreamRequestHandler):
        doomed_xid = None

        def handle(self):
            with Connection(server.address, timeout_s=None) as upstream:
                replies = threading.Thread(target=self.pass_replies, args=[upstream])
                replies.start()
                with suppress(OSError):
                    self.pass_requests(upstream)
                with suppress(OSError):
                    upstream.socket.shutdown(socket.SHUT_RDWR)
                replies.join()

        def pass_requests(self, upstream):
            while length := self.rfile.read(4):
                frame = self.rfile.read(Reader(length).int32())
                xid, its_op = Reader(frame).unpack(">ii")
                # A handshake starts with a zero where a request has its xid.
                if xid and its_op == op and not met.is_set():
                    met.set()
                    before()
                    self.doomed_xid = xid if lose_reply else None
                upstream.send_frames(frame)

        def pass_replies(self, upstream):
            with suppress(OSError):
                while Reader(frame := upstream.read_frame()).int32() != self.doomed_xid:
                    self.wfile.write(buffer(frame))
            with suppress(OSError):
                self.request.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.05]).start()
        try:
            yield f"127.0.0.1:{listener.server_address[1]}"
        finally:
            listener.shutdown()
    assert met.is_set(), f"no {op.name} came through the proxy"


def test_a_killed_member_leaves_its_group(server, start, connect):
    client = connect(server)
    start("group", "create", "zoo").finish()
    members = {name: start("group", "join", "zoo", name) for name in ("duck", "cow", "goat")}
    for name, member in members.items():
        member.expect(f"{name} has joined zoo")
    assert start("group", "list", "zoo").finish() == ["cow", "duck", "goat"]
    members["goat"].kill()
    wait_for(lambda: not client.exists("/zoo/goat"), "the goat's session to expire")
    assert start("group", "list", "zoo").finish() == ["cow", "duck"]
    start("group", "delete", "zoo").finish()
    assert not client.exists("/zoo")


def test_a_configuration_watcher_sees_changes_across_a_restart(server, start):
    watcher = start("configuration", "watch")
    watcher.expect("{}")
    start("configuration", "set", "colour", "red").finish()
    watcher.expect('{"colour": "red"}')
    server.kill()
    server.start()
    server.wait_until_serving()
    start("configuration", "set", "size", "9").finish()
    watcher.expect('{"colour": "red", "size": "9"}')


def test_an_updater_keeps_what_another_wrote_meanwhile(server, start, connect):
    client = connect(server)
    with proxy(server, Op.SET_DATA, before=lambda: client.set("/config", b'{"size": "9"}')) as hosts:
        start("configuration", "set", "colour", "red", hosts=hosts).finish()
    assert json.loads(client.get("/config")[0]) == {"colour": "red", "size": "9"}


def test_an_updater_retries_after_a_lost_reply(server, start, connect):
    with proxy(server, Op.SET_DATA, lose_reply=True) as hosts:
        start("configuration", "set", "colour", "red", hosts=hosts).finish()
    data, stat = connect(server).get("/config")
    assert (json.loads(data), stat.version) == ({"colour": "red"}, 2)


def test_the_lock_is_fair_and_wakes_no_herd(start):
    holder = start("lock")
    holder.expect("locked")
    waiters = []
    for _ in range(3):
        waiters.append(start("lock"))
        waiters[-1].expect("waiting")
    while waiters:
        # One that was woken in vain would have said "waiting" again.
        assert all(waiter.lines == ["waiting"] for waiter in waiters)
        holder.finish()
        holder = waiters.pop(0)
        holder.expect("locked")
        assert holder.lines == ["waiting", "locked"]


def test_the_lock_finds_its_ticket_after_losing_the_reply_to_its_create(server, start, connect):
    client = connect(server)
    client.create("/lock")
    with proxy(server, Op.CREATE, lose_reply=True) as hosts:
        holder = start("lock", hosts=hosts)
        wait_for(lambda: holder.lines, "the lock's first word")
        assert holder.lines == ["locked"]
        assert [name[-10:] for name in client.get_children("/lock")] == ["0000000000"]
        holder.finish()
    assert client.get_children("/lock") == []


@pytest.mark.parametrize("vote", ["commit", "abort"])
def test_the_last_vote_decides_a_commit_that_outlives_its_coordinator(server, start, connect, vote):
    client = connect(server)
    coordinate = ("two_phase_commit", "coordinate", "t1", 600, "bank", "shop")
    first_coordinator = start(*coordinate)
    bank = start("two_phase_commit", "vote", "t1", "bank", "commit")
    wait_for(lambda: client.exists("/transactions/t1/votes/bank"), "the first vote")
    first_coordinator.kill()
    assert not client.exists("/transactions/t1/outcome")
    parties = [start(*coordinate), bank, start("two_phase_commit", "vote", "t1", "shop", vote)]
    assert [party.finish() for party in parties] == [[vote]] * 3


def test_a_late_vote_cannot_undo_an_abort(start):
    assert start("two_phase_commit", "coordinate", "t1", 0.1, "bank").finish() == ["abort"]
    assert start("two_phase_commit", "vote", "t1", "bank", "commit").finish() == ["abort"]
    assert start("two_phase_commit", "coordinate", "t1", 600, "bank").finish() == ["abort"]


def test_the_supervisor_moves_a_dead_workers_jobs(server, start, connect):
    client = connect(server)
    one, two = start("supervisor", "work", "one"), start("supervisor", "work", "two")
    wait_for(lambda: client.exists("/workers/one") and client.exists("/workers/two"), "both workers")
    start("supervisor", "supervise", "a", "b", "c")
    one.expect("running a", "running c")
    two.expect("running b")
    assert two.lines == ["running b"]
    one.kill()
    two.expect("running a", "running c")
