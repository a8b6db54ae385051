"""A client's bytes, through decoding, preparing, applying and replying.

Nothing may raise, the replies must be in order and readable by a strict client, and both the log and a
snapshot must rebuild the state.
"""

from tests.fuzz.rig import SEPARATOR, Rig, contents
from tests.harness import protocol as p
from tests.harness.client import ERRORS_WITH_BODY, EVENT_XID
from tests.harness.protocol import Op, Reader

RAW, PIPELINED, ONE_BY_ONE = range(3)
_QUOTA = "/zookeeper/quota/a"

SCRIPTS = [
    [p.create("/a/c", b"x", flags) for flags in (p.PERSISTENT, p.SEQUENTIAL, p.EPHEMERAL_SEQUENTIAL)],
    [p.create("/c", None, op=Op.CREATE2), p.set_data("/c", b"y", 0), p.get_data("/c", True), p.delete("/c")],
    [p.create("/c", b"", p.CONTAINER, op=Op.CREATE_CONTAINER), p.create("/c/d"), p.delete("/c/d")],
    [p.create("/t", b"", p.TTL, op=Op.CREATE_TTL, ttl_ms=5), p.create("/e", b"", p.EPHEMERAL)],
    [p.exists("/n", True), p.get_children("/a", True), p.get_children2("/"), p.create("/n"), p.PING],
    [p.auth("digest", "u:p"), p.set_acl("/a", [(31, "auth", "")]), p.get_acl("/a"), p.WHO_AM_I],
    [p.set_acl("/a/b", [(1, "ip", "10.0.0.0/8"), (2, "ip", "::1"), (4, "digest", "u:x")]), p.exists("/a/b")],
    [p.multi([p.check("/a", 0), p.create("/m"), p.set_data("/m", b"z"), p.delete("/a/b")]), p.sync("/")],
    [p.multi([p.get_data("/a"), p.get_children("/a")], Op.MULTI_READ), p.get_all_children_number("/a")],
    [p.add_watch("/a", 0), p.check_watches("/a"), p.set_data("/a", b""), p.remove_watches("/a")],
    [p.set_watches(0, ["/a"], ["/n"], ["/a"]), p.set_watches(0, [], [], [], ["/a"], ["/"]), p.create("/n")],
    [p.create("/e", b"", p.EPHEMERAL), p.get_ephemerals("/"), p.sasl(b"t"), p.reconfig("x"), p.CLOSE_SESSION],
    [
        p.create(_QUOTA),
        p.create(f"{_QUOTA}/zookeeper_limits", b"count=3,bytes=9;countHardLimit=3;byteHardLimit=9"),
        p.create(f"{_QUOTA}/zookeeper_stats", b"count=0,bytes=0"),
        p.create("/a/c", b"12345"),
        p.set_data("/a/c", b"1234567890"),
        p.delete(f"{_QUOTA}/zookeeper_stats"),
    ],
]


def seeds():
    for script in SCRIPTS:
        yield bytes([RAW]) + p.buffer(p.handshake()) + SEPARATOR + b"".join(frames(pieces(script)))
        for mode in (PIPELINED, ONE_BY_ONE):
            yield bytes([mode]) + SEPARATOR.join(pieces(script))


def pieces(requests):
    return [p.int32(op) + body for op, body in requests]


def frames(pieces):
    return [p.buffer(p.int32(xid) + piece) for xid, piece in enumerate(pieces)]


def attached(rig):
    connection = rig.connect()
    rig.feed(connection, p.buffer(p.handshake()))
    connection.shell.clear()
    return connection


def check_output(connection, requests):
    xid = 0
    stream = Reader(b"".join(connection.shell))
    while stream.rest:
        reader = Reader(stream.buffer())
        reply_xid, _, err = reader.unpack(">iqi")
        if reply_xid == EVENT_XID and not err:
            reader.unpack(">ii")
            reader.string()
        else:
            op = Reader(requests[xid]).int32()
            assert reply_xid == xid or op == Op.PING
            xid += 1
            if not err or (op in ERRORS_WITH_BODY and reader.rest):
                reader.body(op)
        reader.finish()
    assert connection.closed or xid == len(requests)


def run(data):
    mode, requests = int.from_bytes(data[:1]) % 3, data[1:].split(SEPARATOR)
    rig = Rig()
    rig.replica.start()
    rig.settle()
    bystander = attached(rig)
    setup = pieces([p.create("/a", b"1"), p.create("/a/b"), p.add_watch("/")])
    rig.feed(bystander, b"".join(frames(setup)))

    connection = rig.connect() if mode == RAW else attached(rig)
    sent = requests if mode == RAW else frames(requests)
    for piece in [b"".join(sent)] if mode == PIPELINED else sent:
        rig.feed(connection, piece)
    if mode != RAW:
        check_output(connection, requests)
    check_output(bystander, setup)

    restored = Rig()
    restorer = restored.peer.restorer()
    for chunk in rig.peer.dump():
        restorer.feed(chunk)
    restorer.finish(rig.replica.state.zxid)
    assert contents(restored.replica.state) == contents(rig.replica.state)

    for _ in range(2):  # The first only reports that the sessions were heard from.
        rig.pass_time(100)
    assert not rig.replica.state.sessions and not rig.replica.state.ephemerals
    replayed = Rig().replica
    for batch in rig.logged:
        replayed.apply(batch)
    assert contents(replayed.state) == contents(rig.replica.state)
