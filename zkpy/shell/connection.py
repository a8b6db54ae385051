# mypy: disable-error-code="import-untyped", allow-subclassing-any
"""kazoo's connection thread, taught to send many requests in one write and to log in through zkpy.auth."""

import socket
import ssl
import struct
from typing import Any

from kazoo.exceptions import AuthFailedError, ConnectionDropped
from kazoo.handlers.threading import SequentialThreadingHandler
from kazoo.protocol.connection import AUTH_XID, STOP_CONNECTING, ConnectionHandler
from kazoo.protocol.serialization import SASL, Watch
from kazoo.protocol.states import KeeperState

from zkpy.shell.requests import Reply, Request
from zkpy.shell.security import Security
from zkpy.shell.watches import EVENTS
from zkpy.wire.frames import NOTIFICATION_XID

_pack_request_header = struct.Struct(">iii").pack  # the frame's length, the xid, the opcode
_RECEIVE_BYTES = 256 << 10  # More than a TLS record, so that OpenSSL holds nothing back from select.


class Pipeline:
    """Requests that kazoo queues as one. They share an xid, which a server only echoes."""

    type = None

    def __init__(self, requests: list[Request]) -> None:
        self.requests = requests
        self.replies: list[Reply] = []


class Handler(SequentialThreadingHandler):
    def __init__(self, security: Security) -> None:
        super().__init__()
        self._security = security
        self.host_count = 1

    def create_connection(
        self, address: tuple[str, int], hostname: str | None = None, timeout: float = 10, **_: Any
    ) -> socket.socket:
        # kazoo would let one silent host use up the whole timeout.
        plain = socket.create_connection(address, timeout / self.host_count)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._security.secure(plain, hostname or address[0]) if self._security.secure else plain


class Connection(ConnectionHandler):
    def __init__(self, client: Any, security: Security) -> None:
        # kazoo logs in if it has any SASL options at all.
        super().__init__(client, client._conn_retry.copy(), client.logger, {} if security.login else None)
        self._security = security
        self._received = bytearray()
        self.handler.host_count = len(client.hosts)

    def _connect_loop(self, retry: Any) -> Any:
        try:
            return super()._connect_loop(retry)
        finally:
            # Every server has been tried. Whoever waits is told, as by the Java client.
            if self.client.unreached:
                self.client._notify_pending(KeeperState.CONNECTING)
            self.client.unreached = True

    def _expand_client_hosts(self) -> Any:
        if not (addresses := super()._expand_client_hosts()):
            self.client.notice_trouble("no server's name resolves")
        return addresses

    def _connect_attempt(self, host: str, address: str, port: int, retry: Any) -> Any:
        status = super()._connect_attempt(host, address, port, retry)
        # kazoo would go on in a new session, without the old one's ephemerals and watches.
        return STOP_CONNECTING if self.client.ended else status

    def _connect(self, host: str, address: str, port: int) -> Any:
        self._received.clear()
        try:
            timeouts = super()._connect(host, address, port)
        except (ConnectionDropped, AuthFailedError, self.handler.timeout_exception) as error:
            cause = error.__context__ if isinstance(error.__context__, OSError) else error
            self.client.notice_trouble(f"{host}:{port}: {getattr(cause, 'strerror', None) or cause}")
            raise
        self.client.notice_ready()
        return timeouts

    def _authenticate_with_sasl(self, host: str, timeout_s: float) -> None:
        def exchange(token: bytes) -> bytes:
            self._submit(SASL(token), timeout_s, 1)
            header, frame, offset = self._read_header(timeout_s)
            if header.err:
                raise AuthFailedError("the server refused the SASL login")
            return Reply(header.err, frame, offset).read_buffer() or b""

        if self._security.login and (cause := self._security.login(host, exchange)):
            raise AuthFailedError(f"the SASL login failed: {cause}")
        self.client.announce("SaslAuthenticated")

    def _submit(self, request: Any, timeout_s: float, xid: int | None = None) -> None:
        if isinstance(request, Pipeline):
            frames = [_pack_request_header(len(body) + 8, xid, op) + body for op, body, _ in request.requests]
            self._write(b"".join(frames), timeout_s)
        else:
            super()._submit(request, timeout_s, xid)

    def _read(self, length: int, timeout_s: float) -> bytes:
        received = self._received
        while len(received) < length:
            with self._socket_error_handling():
                if not self.handler.select([self._socket], [], [], timeout_s)[0]:
                    raise self.handler.timeout_exception("the server does not answer")
                try:
                    chunk = self._socket.recv(_RECEIVE_BYTES)
                except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
                    continue
            if not chunk:
                raise ConnectionDropped("the server closed the connection")
            received += chunk
        taken = bytes(received[:length])
        del received[:length]
        return taken

    def _read_header(self, timeout_s: float) -> Any:
        header, frame, offset = super()._read_header(timeout_s)
        if header.xid == AUTH_XID and header.err and self.client._pending:
            # kazoo would wake whoever waits first, and only then mark the session as lost.
            self.client._session_callback(KeeperState.AUTH_FAILED)
            raise AuthFailedError
        if header.xid == NOTIFICATION_XID:  # Only here is its zxid to be had.
            event, _ = Watch.deserialize(frame, offset)
            if event.type in EVENTS:
                name, used_up = EVENTS[event.type]
                self.client.watches.remove(event.path, used_up)
                self.client.announce("SyncConnected", name, event.path, header.zxid)
        return header, frame, offset

    def _read_socket(self, timeout_s: float) -> Any:
        while (outcome := super()._read_socket(timeout_s)) is None and self._received:
            pass
        return outcome

    def _read_response(self, header: Any, frame: bytes, offset: int) -> Any:
        client = self.client
        pipeline, result, xid = client._pending[0]
        if not isinstance(pipeline, Pipeline) or header.xid != xid:
            return super()._read_response(header, frame, offset)
        client.last_zxid = max(client.last_zxid, header.zxid)
        client.watches.notice_reply(pipeline.requests[len(pipeline.replies)], header.err)
        pipeline.replies.append(Reply(header.err, frame, offset))
        if len(pipeline.replies) == len(pipeline.requests):
            client._pending.popleft()
            result.set()
        return None
