"""Seeded random steps, valid and not, over a tree small enough that they keep meeting each other."""

import base64
import hashlib
import random
from collections import deque

from tests.harness import protocol
from tests.harness.protocol import OPEN_ACL, Op, Reply, Request
from tests.interop.driver import CLOSED, Connect, Send, SetWatches


def digest(credential):
    hashed = base64.b64encode(hashlib.sha1(credential.encode()).digest()).decode()
    return f"{credential.partition(':')[0]}:{hashed}"


SLOTS = 4
SUPER_USER = "super:secret"
FLAGS = [
    "-Dzookeeper.extendedTypesEnabled=true",
    "-Dzookeeper.enforceQuota=true",
    f"-Dzookeeper.DigestAuthenticationProvider.superDigest={digest(SUPER_USER)}",
    # Reaping comes at a moment of the server's choosing, so it is compared in a test of its own.
    "-Dznode.container.checkIntervalMs=3600000",
]

PATHS = (
    ["/a", "/b", "/c"] * 3 + ["/a/a", "/a/b", "/b/a", "/ab"] * 2 + ["/a/a/a", "/a/a/b", "/b/a/a", "/c/é", "/"]
)
ODD_PATHS = [
    *(None, "", " ", "a", "a/b", "//", "//a", "/a/", "/a//b", "/.", "/..", "/a/.", "/a/../b", "/...", "/a b"),
    *("/\0", "/a/\0", "/\x01", "/a/\x7f", "/\x9f", "/\ue000", "/\uf900", "/\ufff0", b"/\xff", b"/a/\xc3"),
    *("/zookeeper", "/zookeeper/quota", "/zookeeper/a", "/missing/\x01"),
]
QUOTA_PATHS = ["/q", "/q/a", "/q/b", "/q/c", "/q/a/a"]
LIMITS = [
    b"count=2,bytes=-1",
    b"count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3",
    b"count=-1,bytes=-1=;byteHardLimit=12;countHardLimit=-1",
    b"count=1,bytes=1=;byteHardLimit=400;countHardLimit=2",
]
IDS = [
    *[("world", "anyone")] * 3,
    *(("digest", digest("ann:pw")), ("digest", digest("bob:pw")), ("auth", ""), ("auth", None)),
    *(("ip", "127.0.0.1"), ("ip", "127.0.0.0/8"), ("ip", "192.0.2.0/24")),
]
ODD_IDS = [
    *(("world", "someone"), ("world", None), ("super", ""), ("sasl", "ann"), ("x509", "CN=ann")),
    *(("unknown", "x"), ("", ""), (None, "anyone")),
    *(("digest", each) for each in (None, "", "u", "u:", ":h", "u:h:", "u:h:x")),
    *(
        ("ip", each)
        for each in (None, "", "host", "::1", "::/0", "0.0.0.0/0", "1.2.3", "1.2.3.256", "1.2.3.4/33")
    ),
]
CREDENTIALS = [("digest", each) for each in ("ann:pw", "bob:pw", "ann:wrong", "colonless", SUPER_USER)]
ODD_CREDENTIALS = [
    ("ip", "x"),
    ("digest", ""),
    ("digest", None),
    ("world", "anyone"),
    ("sasl", ""),
    (None, ""),
]


class Workload:
    """Iterate for the steps; `observe` each outcome, so that closed connections are opened again."""

    def __init__(self, seed, length):
        self._random = random.Random(seed)
        self._length = length
        self._in_burst = False
        self._connected = set()
        self._has_session = set()
        self._sequential_paths = deque(maxlen=6)

    def __iter__(self):
        for _ in range(self._length):
            idle = sorted(set(range(SLOTS)) - self._connected)
            yield self._connect(idle[0]) if idle else self._step(self._random.randrange(SLOTS))

    def observe(self, step, outcome):
        self._connected = {slot for slot, got in outcome.items() if CLOSED not in got}
        first = outcome[step.slot][0]
        if isinstance(step, Connect) and first != CLOSED:
            if first[2]:  # the timeout, which is 0 in the reply that means "expired"
                self._has_session.add(step.slot)
            else:
                self._connected.discard(step.slot)
                if "password" not in step.handshake:
                    self._has_session.discard(step.slot)
        for message in outcome[step.slot]:
            if isinstance(message, Reply) and message.op in (Op.CREATE, Op.CREATE2) and not message.err:
                path = message.value if message.op == Op.CREATE else message.value[0]
                if path[-1].isdigit() and not path.startswith("/q"):
                    self._sequential_paths.append(path)

    def _pick(self, usual, odd=(), odds=0.08):
        return self._random.choice(odd if odd and self._chance(odds) else usual)

    def _chance(self, odds):
        return self._random.random() < odds

    def _weighted(self, *choices):
        weights, makers = zip(*choices, strict=True)
        return self._random.choices(makers, weights)[0]()

    def _some(self, make, most, least=0):
        return [make() for _ in range(self._random.randint(least, most))]

    def _step(self, slot):
        return self._weighted(
            (60, lambda: Send(slot, [self._request()])),
            (10, lambda: Send(slot, self._burst())),
            (
                6,
                lambda: Send(
                    slot, [self._spoil(protocol.set_acl(self._path(), self._acl(), self._version()))]
                ),
            ),
            (14, lambda: Send(slot, [self._quota_request()])),
            (4, lambda: Send(slot, [protocol.auth(*self._pick(CREDENTIALS, ODD_CREDENTIALS, 0.2))])),
            (0.5, lambda: Send(slot, [self._unknown()])),
            (0.7, lambda: Send(slot, [protocol.CLOSE_SESSION])),
            (3, lambda: SetWatches(slot, self._random.randrange(40), self._path_lists())),
            (1, lambda: self._connect(slot)),
        )

    def _connect(self, slot):
        handshake = {
            "timeout_ms": self._pick([30_000, 35_000, 2**31 - 1]),
            "read_only": self._pick([False, True, None]),
        }
        if slot not in self._has_session:
            return Connect(slot, handshake=handshake | {"password": self._pick([bytes(16), b"", None])})
        odd = self._pick([{}], [{"password": bytes(16)}, {"password": None}, {"last_zxid": 2**62}], 0.15)
        return Connect(slot, True, bool(odd) or self._chance(0.5), handshake | odd)

    def _burst(self):
        """Pipelined requests, less those whose outcome in Apache depends on what it has applied so far.

        That leaves out quotas, setACL, `auth`, unknown opcodes, creates whose flag contradicts their opcode,
        and the malformed ACL ids that can abort a multi without undoing it.
        """
        self._in_burst = True
        requests = self._some(self._request, 30, least=2)
        self._in_burst = False
        return requests

    def _request(self):
        request = self._weighted(
            (40, self._write),
            (30, self._read),
            (10, self._watch_request),
            (10, self._multi),
            (3, self._multi_read),
            (2, lambda: self._pick([protocol.PING, protocol.WHO_AM_I, protocol.reconfig(leaving="9")])),
        )
        return self._spoil(request)

    def _spoil(self, request):
        if self._chance(0.03):
            return request._replace(body=request.body[: self._random.randint(0, len(request.body))])
        return request._replace(body=request.body + b"left over") if self._chance(0.01) else request

    def _write(self):
        return self._weighted(
            (5, self._create),
            (4, lambda: protocol.delete(self._path(), self._version())),
            (3, lambda: protocol.set_data(self._write_path(), self._data(), self._version())),
        )

    def _write_path(self):
        # Only for writes, which refuse it: where Apache echoes it, it is no longer UTF-8.
        return self._pick([self._path()], ["/😀"], 0.005)

    def _create(self):
        op, flags = self._pick(
            [(op, flags) for op in (Op.CREATE, Op.CREATE2) for flags in (0, 0, 0, 0, 0, 1, 1, 2, 3)]
            + [(Op.CREATE_CONTAINER, 4), (Op.CREATE_TTL, 5), (Op.CREATE_TTL, 5), (Op.CREATE_TTL, 6)],
            [] if self._in_burst else [(op, flags) for op in (1, 15, 19, 21) for flags in range(-1, 8)],
            0.2,
        )
        ttl_ms = self._pick([1, 60_000, 2**40 - 1], [0, -1, 2**40], 0.2)
        if flags not in (protocol.TTL, protocol.TTL_SEQUENTIAL):
            ttl_ms = max(ttl_ms, 0)  # Apache would log the write, fail to apply it and exit.
        acl = OPEN_ACL if self._chance(0.75) else self._acl()
        return protocol.create(self._write_path(), self._data(), flags, acl, op, ttl_ms)

    def _read(self):
        watching = [protocol.exists, protocol.get_data, protocol.get_children, protocol.get_children2]
        plain = [protocol.get_acl, protocol.get_all_children_number, protocol.get_ephemerals, protocol.sync]
        if self._chance(0.7):
            return self._pick(watching)(self._path(), self._chance(0.6))
        return self._pick(plain)(self._path())

    def _watch_request(self):
        if self._chance(0.35):
            return protocol.add_watch(self._path(), self._pick([0, 1], [-1, 2]))
        request = self._pick([protocol.check_watches, protocol.remove_watches])
        return request(self._path(), self._pick([1, 2, 3, 3, 4, 5], [0, 6]))

    def _path_lists(self):
        lists = [self._some(self._path, 3) for _ in range(self._pick([3, 5]))]
        if self._chance(0.05):
            lists[self._random.randrange(len(lists))] = None
        return lists

    def _multi(self):
        def entry():
            return self._weighted(
                (30, self._write),
                (6, lambda: protocol.check(self._path(), self._version())),
                (1, lambda: self._pick([protocol.get_data("/a"), protocol.set_acl("/a", OPEN_ACL)])),
            )

        if self._chance(0.6):
            return protocol.multi(self._some(entry, 3))
        # Random entries seldom all succeed, so these build on each other.
        path = self._pick(["/m", "/a/m"])
        chain = [
            protocol.create(path, self._data(), op=self._pick([Op.CREATE, Op.CREATE2])),
            protocol.create(f"{path}/", flags=self._pick([2, 3])),
            protocol.set_data(path, self._data(), 0),
            protocol.check(path, 1),
            protocol.delete(f"{path}/0000000000"),
            protocol.delete(path, 1),
        ]
        if self._chance(0.6):
            chain.insert(self._random.randint(0, len(chain)), entry())
        return protocol.multi(chain)

    def _multi_read(self):
        def entry():
            return self._pick([protocol.get_data, protocol.get_children])(self._path(), self._chance(0.5))

        entries = self._some(entry, 4)
        if self._chance(0.1):
            entries.append(self._pick([protocol.delete("/a"), protocol.exists("/a")]))
        return protocol.multi(entries, Op.MULTI_READ)

    def _quota_request(self):
        def write():
            path = self._pick(QUOTA_PATHS)
            create = protocol.create(path, self._data(), self._pick([0], [1]))
            change = protocol.set_data(path, self._data(), self._version())
            return self._pick([create, create, change, change, protocol.delete(path)])

        folder = "/zookeeper/quota" + self._pick(["/q"], ["/q/a"], 0.2)
        limits, stats = f"{folder}/zookeeper_limits", f"{folder}/zookeeper_stats"
        set_quota = [
            protocol.create(folder),
            protocol.create(limits, self._pick(LIMITS)),
            protocol.create(stats, b"count=0,bytes=0"),
        ]
        return self._weighted(
            (12, write),
            (2, lambda: protocol.multi(self._some(write, 3, least=2))),
            (4, lambda: protocol.get_data(stats, True)),
            (2, lambda: protocol.multi(set_quota)),
            (1, lambda: protocol.set_data(limits, self._pick(LIMITS))),
            (0.5, lambda: protocol.multi([protocol.delete(path) for path in (limits, stats, folder)])),
        )

    def _unknown(self):
        return self._pick([Request(0), Request(10), Request(999, b"body"), Request(-2), protocol.check("/")])

    def _path(self):
        if self._sequential_paths and self._chance(0.12):
            return self._pick(self._sequential_paths)
        return self._pick(PATHS, ODD_PATHS)

    def _data(self):
        return self._pick([None, b"", b"x", b"12345", self._random.randbytes(9)], [bytes(300)])

    def _version(self):
        return self._pick([-1], [0, 0, 1, 2, -2], 0.3)

    def _acl(self):
        def entry():
            perms = self._pick([31, 31, 31, 30, 29, 27, 23, 15, 1, 16], [0, 255, -1])
            return perms, *self._pick(IDS, () if self._in_burst else ODD_IDS, 0.25)

        return self._pick([self._some(entry, 3, least=1), OPEN_ACL], [None, [], OPEN_ACL * 2])
