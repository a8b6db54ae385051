import random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.state.harness import (
    OPEN,
    PASSWORD,
    Client,
    Server,
    add_watch,
    check,
    contents,
    create,
    decode,
    delete,
    exists,
    get_acl,
    get_children,
    get_data,
    i32,
    load,
    multi,
    round_trip,
    set_acl,
    set_data,
    set_watches,
    split_frames,
)
from zkpy.state import snapshot
from zkpy.state.decoding import decode_write
from zkpy.state.identities import Identity, ip_identity
from zkpy.state.prepare import Preparer
from zkpy.state.reads import READERS
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.state.txns import Txn
from zkpy.state.watches import Watcher
from zkpy.state.writes import (
    AttachSession,
    Caller,
    CloseSession,
    CreateSession,
    ExpireSession,
    Reap,
    Refused,
    Write,
)
from zkpy.wire import codes, opcodes
from zkpy.wire.jute import INT_MAX, INT_MIN, MarshallingError
from zkpy.wire.stat import Stat

RULES = Rules(extended_types_enabled=True)
PATHS = ["/a", "/b", "/a/a", "/a/b", "/b/a", "/a/a/a"] * 3 + ["/", "/a/", "", None]
ACLS = [OPEN] * 8 + [[(31, "auth", None)], [(13, "world", "anyone"), (31, "ip", "10.0.0.0/8")], []]
QUOTA = ["/zookeeper/quota/a", "/zookeeper/quota/a/zookeeper_limits", "/zookeeper/quota/a/zookeeper_stats"]
IDENTITIES = [(), (ip_identity("10.0.0.1"), Identity("digest", "u:h"))]

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
generators = st.integers(0, 2**32).map(random.Random)


def random_op(rng):
    path, data, version = rng.choice(PATHS), rng.choice([None, b"", b"data"]), rng.choice([-1, -1, 0, 1])
    return rng.choice(
        [
            create(path, data, rng.choice(ACLS)),
            create(path, data, flags=1),
            create(path, flags=rng.randrange(8), opcode=rng.choice([1, 15, 19])),
            create(path, flags=5, ttl_ms=3),
            delete(path, version),
            delete(path),
            set_data(path, data, version),
        ]
    )


def random_request(rng):
    return rng.choice(
        [
            *[random_op(rng)] * 6,
            multi(*[random_op(rng) for _ in range(rng.randrange(4))], check(rng.choice(PATHS))),
            set_acl(rng.choice(PATHS), rng.choice(ACLS)),
            rng.choice([create, create, delete])(rng.choice(QUOTA)),
        ]
    )


def random_step(rng):
    caller = Caller(rng.choice([1, -2]), int(rng.random() < 0.05), rng.choice(IDENTITIES))
    if rng.random() < 0.75:
        return caller, [decode(random_request(rng)) for _ in range(rng.randint(1, 3))]
    opening = CreateSession(1, PASSWORD, 1, "a")
    return caller, rng.choice(
        [
            [opening],
            [CloseSession(), opening],
            [ExpireSession(), opening],
            [CloseSession(), decode(create("/a"))],
            [AttachSession(2, PASSWORD, 2, "b")],
            [Reap(b"/a"), Reap(b"/b"), Reap(b"/a/a")],
        ]
    )


def apply_up_to(state, log, zxid):
    while state.zxid < zxid:
        state.zxid += 1
        log[state.zxid - 1].apply(state, state.zxid)


@seeded
@given(generators)
def test_pipelining_replication_and_snapshots_change_nothing(rng):
    leader, serial = State(RULES), State(RULES)
    preparer = Preparer(leader, RULES)
    log, serial_log = [], []
    steps = [(Caller(session_id, 0, ()), [CreateSession(1, PASSWORD, 1, "a")]) for session_id in (1, -2)]
    for time_ms, (caller, writes) in enumerate(steps + [random_step(rng) for _ in range(60)]):
        log += preparer.prepare(
            *round_trip((caller, writes), tuple[Caller, list[Write]]), len(log) + 1, time_ms
        )
        if rng.random() < 0.3:
            apply_up_to(leader, log, rng.randint(leader.zxid, len(log)))
            preparer.trim()
        if time_ms == 30:
            chunks = snapshot.dump(leader)
        for write in writes:
            serial_log += Preparer(serial, RULES).prepare(caller, [write], serial.zxid + 1, time_ms)
            apply_up_to(serial, serial_log, len(serial_log))
    assert log == serial_log

    for replica in (leader, State(RULES), load(chunks, RULES), load(snapshot.dump(serial), RULES)):
        apply_up_to(replica, round_trip(log, list[Txn]), len(log))
        assert contents(replica) == contents(serial)
    for path, znode in serial.znodes.items():
        stat = Stat.unpack(znode.stat)
        assert (stat.num_children, stat.data_length) == (
            len(serial.children.get(path, ())),
            len(znode.data) - 4,
        )
        assert stat.ephemeral_owner in (0, *serial.sessions)


def test_the_overlay_stays_small_under_load_that_never_drains():
    state, caller = State(RULES), Caller(1, 0, ())
    preparer = Preparer(state, RULES)
    log = preparer.prepare(caller, [CreateSession(1, PASSWORD, 1, "a")], 1, 0)
    for _ in range(1000):
        log += preparer.prepare(caller, [decode(create("/", flags=3))], len(log) + 1, 0)
        apply_up_to(state, log, len(log) - 10)
        preparer.trim()
        assert len(preparer._overlay.pending) <= 22


READS = [
    exists("/a", True),
    get_data("/"),
    get_children("/", True),
    get_acl("/"),
    add_watch("/", 1),
    set_watches(0, ["/"], ["/a"], [], [], ["/b"]),
    multi(get_data("/"), get_children("/a"), opcode=opcodes.MULTI_READ),
]


def mangle(rng, body):
    offset = rng.randrange(len(body))
    patch = rng.choice([rng.randbytes(1), i32(-1), i32(-2), i32(INT_MAX), i32(INT_MIN)])
    return rng.choice([body, body[:offset], body[:offset] + patch + body[offset + len(patch) :]])


def decoded(opcode, buffer, start, end):
    try:
        return decode_write(opcode, buffer, start, end)
    except MarshallingError:
        return None


@seeded
@given(generators)
def test_a_mangled_write_is_judged_by_its_own_bytes_and_harms_nothing(rng):
    client = Client(Server(extended_types_enabled=True, enforce_quota=True))
    for _ in range(30):
        opcode, whole = random_request(rng)
        body = mangle(rng, whole)
        write = decoded(opcode, body, 0, len(body))
        assert write == decoded(opcode, b"head" + body + whole[len(body) :] + bytes(64), 4, 4 + len(body))
        if len(body) < len(whole):
            assert write in (None, Refused(codes.MARSHALLING_ERROR))
        if write is not None:
            assert client.call((opcode, body)).xid == 7


@seeded
@given(generators)
def test_a_mangled_read_is_judged_by_its_own_bytes_and_answered(rng):
    state = State(RULES)
    for _, whole in READS:
        body = mangle(rng, whole)
        for read in READERS.values():
            answer = read(state, Watcher(()), 7, body, 0, len(body))
            tailed = b"head" + body + whole[len(body) :] + bytes(64)
            assert answer == read(state, Watcher(()), 7, tailed, 4, 4 + len(body))
            assert list(split_frames(answer))[-1].xid in (7, -2)
