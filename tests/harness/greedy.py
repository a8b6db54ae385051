"""Clients that misbehave, or ask for a great deal. Each does a bounded amount to one of a test's servers.

The context managers keep their connections open, and yield them. The others check their own replies.
"""

import random
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from tests.harness import bulk, protocol
from tests.harness.client import Closed, Connection
from tests.harness.protocol import Op, Reader, buffer, int32, int64

FRAME_BYTES_MAX = 0xFFFFF
MEGABYTE = 1_000_000
ABSURD = int32(2**31 - 1)
NODE_CREATED = 1
WATCHES_IN_FLIGHT = 1000


def _frame(request):
    return buffer(int32(1) + int32(request.op) + request.body)


def _repeat(client, requests, times):
    """Pipelines requests that must succeed. Reading no more than the replies' headers keeps it fast."""
    client.send_bytes(b"".join(map(_frame, requests)) * times)
    for _ in range(len(requests) * times):
        if error := Reader(client.read_frame()).unpack(">iqi")[2]:
            raise AssertionError(f"a request failed with {error}")


def _allow_many_sockets():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports a hard limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def rubbish(server, rounds=100):
    """Noise, truncated frames and absurd counts, on all three ports and inside sessions."""
    noise = random.Random(1).randbytes
    absurd_counts = [
        protocol.Request(Op.CREATE, buffer("/a") + buffer(b"") + ABSURD),
        protocol.Request(Op.SET_DATA, buffer("/a") + ABSURD),
        protocol.Request(Op.GET_DATA, ABSURD),
        protocol.Request(Op.SET_WATCHES, int64(0) + ABSURD),
        protocol.Request(Op.AUTH, int32(0) + ABSURD),
    ]
    for _ in range(rounds):
        # The last is a MessagePack array of 2^31 items, for the peer ports.
        samples = [noise(4096), buffer(noise(40)), buffer(noise(40))[:20], ABSURD, buffer(b"\xdd" + ABSURD)]
        for raw in samples:
            for port in (server.port, server.quorum_port, server.election_port):
                with Connection((server.host, port)) as connection:
                    connection.send_bytes(raw)
        for raw in (*samples, *map(_frame, absurd_counts)):
            with server.client() as client:
                client.send_bytes(raw)


@contextmanager
def idle_connections(server, count=5000, first_bytes=b"", ports=None):
    """They have no session, and send only `first_bytes`."""
    _allow_many_sockets()
    with ExitStack() as stack:
        connections = []
        for port in (ports or [server.port]) * count:
            connections.append(stack.enter_context(Connection((server.host, port))))
            connections[-1].send_bytes(first_bytes)
        yield connections


@contextmanager
def sessions(server, count, first_bytes=b""):
    """Those of `count` sessions that the server admits. They send only `first_bytes`."""
    _allow_many_sockets()
    with ExitStack() as stack:
        clients = []
        for _ in range(count):
            with suppress(Closed):
                clients.append(stack.enter_context(server.client()))
                clients[-1].send_bytes(first_bytes)
        yield clients


def half_sent_frames(server, count=2000):
    return sessions(server, count, int32(FRAME_BYTES_MAX) + bytes(FRAME_BYTES_MAX // 2))


@contextmanager
def uncollected_reads(server, count=400, depth=1000):
    with server.client() as client:
        client.ok(protocol.create("/large", bytes(MEGABYTE)))
    with sessions(server, count, _frame(protocol.get_data("/large")) * depth) as clients:
        yield clients


@contextmanager
def uncollected_reads_behind_writes(server, count=400):
    """Each read waits for a write, so that many fall due in the same moment."""
    burst = _frame(protocol.set_data("/", b"")) + _frame(protocol.get_data("/large"))
    with sessions(server, count) as clients:
        clients[0].ok(protocol.create("/large", bytes(MEGABYTE)))
        for client in clients:
            client.send_bytes(burst * 10)
        yield clients


@contextmanager
def uncollected_multi_reads(server, count=20):
    with server.client() as client:
        client.ok(protocol.create("/large", bytes(MEGABYTE)))
    request = protocol.multi([protocol.get_data("/large")] * 60, Op.MULTI_READ)
    with sessions(server, count, _frame(request) * 10) as clients:
        yield clients


def flood(server, value_bytes, count, depth, rounds):
    """`count` sessions each pipeline `depth` writes, `rounds` times. Returns how many were applied."""

    def write(client):
        for _ in range(rounds):
            _repeat(client, [protocol.set_data("/flood", bytes(value_bytes))], depth)

    with sessions(server, count) as clients, ThreadPoolExecutor(count) as pool:
        clients[0].ok(protocol.create("/flood"))
        list(pool.map(write, clients))
        return clients[0].ok(protocol.exists("/flood")).version


def many_watches(server, count=200_000):
    """One session watches for znodes that another then creates. Returns how many watches fired."""
    paths = [f"/watched-{number}" for number in range(count)]
    with server.client() as watcher, server.client() as creator:
        for start in range(0, count, WATCHES_IN_FLIGHT):
            watcher.pipeline(protocol.exists(path, True) for path in paths[start : start + WATCHES_IN_FLIGHT])
        bulk.create_all(creator, paths)
        watcher.ok(protocol.PING)
        if [(event.type, event.path) for event in watcher.events] != [(NODE_CREATED, path) for path in paths]:
            raise AssertionError(f"{len(watcher.events)} events are not those of {count} creates, in order")
        return len(watcher.events)


def deep_paths(server, depth=5000):
    """A chain of znodes under a recursive watch. Returns the count of descendants, and of events."""
    with server.client() as client:
        client.ok(protocol.add_watch("/d"))
        for level in range(1, depth + 1):
            client.ok(protocol.create("/d" * level))
        _repeat(client, [protocol.get_all_children_number("/d")], 100)
        return client.ok(protocol.get_all_children_number("/d")), len(client.events)


def long_paths(server, count=20):
    """Paths of 1 MB, as one name and as half a million. Returns the error codes that were met."""
    errors = set()
    with server.client() as client:
        client.ok(protocol.add_watch("/"))
        for number in range(count):
            for path in (f"/{number}".ljust(MEGABYTE, "n"), f"/{number}" + "/n" * (MEGABYTE // 2)):
                requests = (protocol.exists(path, True), protocol.add_watch(path), protocol.create(path))
                errors.update(client.call(request).err for request in (*requests, protocol.delete(path)))
    return errors


def many_ephemerals(server, count=100_000):
    """Closes a session that owns them. Returns how many there were before, and after."""
    with server.client() as owner, server.client() as observer:
        owner.ok(protocol.create("/owned"))
        bulk.create_all(owner, (f"/owned/{number}" for number in range(count)), flags=protocol.EPHEMERAL)
        before = observer.ok(protocol.exists("/owned")).num_children
        owner.ok(protocol.CLOSE_SESSION)
        return before, observer.ok(protocol.exists("/owned")).num_children


def many_children(server, count=200_000, listings=50):
    """Pipelined listings, each after a change so that none can be reused. Returns the last one's length."""
    with server.client() as client:
        client.ok(protocol.create("/wide"))
        bulk.create_all(client, (f"/wide/{number}" for number in range(count)))
        change = [protocol.create("/wide/extra"), protocol.delete("/wide/extra")]
        _repeat(client, [*change, protocol.get_children("/wide")], listings)
        _repeat(client, [protocol.get_children2("/wide")], listings)
        return len(client.ok(protocol.get_children("/wide")))


def descriptor_limit(count):
    """A prefix for a server's command line."""
    return ["sh", "-c", f'ulimit -n {count} && exec "$@"', "sh"]


@contextmanager
def all_descriptors(server, count):
    """More sessions, and then more bare connections, than the server has descriptors for.

    Meanwhile one of them writes enough that the server needs a new log file and a snapshot.
    """
    ports = [server.port, server.quorum_port, server.election_port]
    with sessions(server, count) as clients, idle_connections(server, count, ports=ports):
        _repeat(clients[0], [protocol.set_data("/", bytes(MEGABYTE))], 70)
        yield clients
