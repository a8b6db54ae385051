"""A blocking ZooKeeper client on a bare socket. It sends only what it is told to: no pings, no retries."""

import socket
from collections import deque
from contextlib import suppress

from tests.harness import protocol
from tests.harness.protocol import Event, Op, Reader, Reply

EVENT_XID = -1
FIXED_XIDS = {Op.PING: -2, Op.AUTH: -4, Op.SET_WATCHES: -8, Op.SET_WATCHES2: -8}
ERRORS_WITH_BODY = (Op.SASL, Op.MULTI_READ)


class Closed(ConnectionError):
    """The server closed the connection."""


def four_letter_word(address, word, timeout_s=10):
    with Connection(address, timeout_s) as connection:
        connection.send_bytes(word.encode())
        return connection.read_until_closed().decode()


class Connection:
    """Bytes and frames, with no handshake."""

    def __init__(self, address, timeout_s=20):
        self.socket = socket.create_connection(address, timeout_s)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.local_address = self.socket.getsockname()
        self._input = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.disconnect()

    def disconnect(self):
        """Drop the socket. A session lives on."""
        self._input.close()
        self.socket.close()

    def send_bytes(self, raw):
        # The next read reports a close, after whatever the server sent before it.
        with suppress(ConnectionError):
            self.socket.sendall(raw)

    def send_frames(self, *frames):
        self.send_bytes(b"".join(map(protocol.buffer, frames)))

    def read_frame(self):
        return self._read(Reader(self._read(4)).int32())

    def read_until_closed(self):
        received = bytearray()
        with suppress(ConnectionResetError):
            while chunk := self._input.read1():
                received += chunk
        return bytes(received)

    def _read(self, size):
        with suppress(ConnectionResetError):
            if len(raw := self._input.read(size)) == size:
                return raw
        raise Closed


class Client(Connection):
    """One connection of a session; `handshake` holds arguments for `protocol.handshake`.

    After the reply that means "expired", `session_id` and `timeout_ms` are 0.
    """

    def __init__(self, address, timeout_s=20, **handshake):
        super().__init__(address, timeout_s)
        self.events = []
        self.last_zxid = handshake.get("last_zxid", 0)
        self._xid = 0
        self._awaited = deque()
        try:
            self.send_frames(protocol.handshake(**handshake))
            reader = Reader(self.read_frame())
        except OSError:
            self.disconnect()
            raise
        self.protocol_version, self.timeout_ms, self.session_id = reader.unpack(">iiq")
        self.password = reader.buffer()
        self.read_only = reader.unpack("?")[0] if reader.rest else None
        reader.finish()

    def reattach(self, address, **handshake):
        """Another connection for this session."""
        same = {"session_id": self.session_id, "password": self.password, "timeout_ms": self.timeout_ms}
        return Client(address, **same | handshake)

    def send(self, *requests):
        """Send in one write, without waiting for replies."""
        frames = []
        for op, body in requests:
            self._xid += 1
            xid = FIXED_XIDS.get(op, self._xid)
            self._awaited.append((xid, op))
            frames.append(protocol.int32(xid) + protocol.int32(op) + body)
        self.send_frames(*frames)

    def receive(self):
        """The next Reply or Event. Replies must come in the order of their requests."""
        reader = Reader(self.read_frame())
        xid, zxid, err = reader.unpack(">iqi")
        if xid == EVENT_XID and not err:
            message = Event(zxid, reader.int32(), reader.int32(), reader.string())
        else:
            expected_xid, op = self._awaited.popleft()
            if xid != expected_xid:
                raise AssertionError(f"got the reply to xid {xid} in place of {expected_xid}")
            has_body = not err or (op in ERRORS_WITH_BODY and reader.rest)
            message = Reply(xid, zxid, err, op, reader.body(op) if has_body else None)
            self.last_zxid = max(self.last_zxid, zxid)
        reader.finish()
        return message

    def reply(self):
        """The next Reply. Events before it gather in `events`."""
        while isinstance(message := self.receive(), Event):
            self.events.append(message)
        return message

    def pipeline(self, requests):
        requests = list(requests)
        self.send(*requests)
        return [self.reply() for _ in requests]

    def call(self, request):
        return self.pipeline([request])[0]

    def ok(self, request):
        """The value of a request that must succeed."""
        reply = self.call(request)
        if reply.err:
            raise AssertionError(f"{request} failed with {reply.err}")
        return reply.value
