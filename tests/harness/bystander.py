"""A well-behaved client on a thread, which notes what it goes through while something else happens."""

import itertools
import threading
import time
from contextlib import ExitStack, contextmanager

from tests.harness import protocol
from tests.harness.waiting import wait_for

BAD_VERSION = -103
# Just enough to keep refused attempts from taking the CPU that an election needs.
RECONNECT_PAUSE_S = 0.005
HANDSHAKE_LIMIT_S = 1
REPLY_LIMIT_S = 30


class Bystander:
    """Writes its own znode again and again, each time on condition of the version last acknowledged.

    So a write that is lost, or applied twice, shows. On losing its connection it tries the next of `servers`.
    """

    def __init__(self, servers, *, timeout_ms=30_000, pause_s=0.0, reads=False):
        self._servers = itertools.cycle(servers)
        self._timeout_ms, self._pause_s, self._reads = timeout_ms, pause_s, reads
        self._client = next(self._servers).client(timeout_s=REPLY_LIMIT_S, timeout_ms=timeout_ms)
        self.path = self._client.ok(protocol.create("/bystander-", flags=protocol.SEQUENTIAL))
        self.version = self.acknowledged = self.dropped = self.expired = self.missing = 0
        self.longest_gap_s = 0.0  # Between two acknowledged writes, less its own pause.
        self._in_doubt = False
        self._failure = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        self._thread.join()
        self._client.disconnect()
        if self._failure:
            raise self._failure

    def wait_for_writes(self, count, timeout_s=60):
        goal = self.acknowledged + count
        wait_for(lambda: self.acknowledged >= goal or self._failure, "a bystander's writes", timeout_s)

    def missing_on(self, server):
        """How many of its acknowledged writes have been lost, or are not on that server."""
        with server.client() as client:
            client.ok(protocol.sync(self.path))
            return self.missing + max(0, self.version - client.ok(protocol.exists(self.path)).version)

    def _run(self):
        since_s = time.monotonic()
        try:
            while not self._stopping.is_set():
                if self._try_to_write():
                    self.longest_gap_s = max(self.longest_gap_s, time.monotonic() - since_s)
                    self.acknowledged += 1
                    if self._pause_s:
                        time.sleep(self._pause_s)
                    since_s = time.monotonic()
        except Exception as error:
            self._failure = error
        self.longest_gap_s = max(self.longest_gap_s, time.monotonic() - since_s)

    def _try_to_write(self):
        try:
            if self._reads:
                self._client.call(protocol.get_data(self.path))
            reply = self._client.call(protocol.set_data(self.path, bytes(100), self.version))
            if reply.err == BAD_VERSION:
                self._catch_up()
            elif not reply.err:
                self.version, self._in_doubt = reply.value.version, False
            return not reply.err
        except OSError:
            self.dropped += 1
            self._in_doubt = True
            self._reconnect()
            return False

    def _catch_up(self):
        version = self._client.ok(protocol.exists(self.path)).version
        if version > self.version + self._in_doubt:
            raise AssertionError(f"{self.path} went from version {self.version} to {version} unasked")
        self.missing += max(0, self.version - version)
        self.version = version

    def _reconnect(self):
        self._client.disconnect()
        while not self._stopping.is_set():
            address = next(self._servers).address
            try:
                client = self._client.reattach(
                    address, timeout_s=HANDSHAKE_LIMIT_S, timeout_ms=self._timeout_ms
                )
            except OSError:
                time.sleep(RECONNECT_PAUSE_S)
                continue
            self._client = client
            if client.session_id:
                client.socket.settimeout(REPLY_LIMIT_S)
                return
            # The next attempt names no session, and so opens one.
            self.expired += 1
            client.disconnect()


@contextmanager
def bystanders(servers, **options):
    """One on each server, which stays with it. All have been served when the block starts."""
    with ExitStack() as stack:
        group = [stack.enter_context(Bystander([server], **options)) for server in servers]
        for each in group:
            each.wait_for_writes(1)
        yield group
