"""The requests by which a connection says who it is. Each waits until all before it are answered."""

import logging
from typing import TYPE_CHECKING, Protocol, cast

from zkpy.replica.connection import Connection
from zkpy.state.identities import SUPER, Identity, LoginError, WrongEnsemble, authenticate, joined
from zkpy.wire import codes
from zkpy.wire.frames import reply
from zkpy.wire.jute import NULL, MarshallingError, Reader, pack_buffer

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

log = logging.getLogger(__name__)


class SaslExchange(Protocol):
    name: str | None  # Who the other side has proved to be, once it has.

    def step(self, token: bytes) -> bytes | None:
        """The answer to the other side's token. Raises LoginError."""


class SaslAcceptor(Protocol):
    def begin(self) -> SaslExchange: ...

    def short_name(self, name: str) -> str: ...


class Logins:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        self._required = replica.config.required_schemes
        self.sasl: SaslAcceptor | None = None  # The shell sets it, as it takes files to make one.

    def admits(self, connection: Connection) -> bool:
        """Whether the connection, as it is identified now, may do anything but log in."""
        return not self._required or any(held.scheme in self._required for held in connection.identities)

    def on_certificate(self, connection: Connection, subject: str) -> None:
        """The shell has verified a client certificate. This comes before the connection's first frame."""
        as_super = (SUPER,) if subject == self._replica.config.x509_super_user else ()
        connection.identify((*connection.identities, *as_super, Identity("x509", subject)))

    def on_auth(self, connection: Connection, xid: int, body: bytes) -> None:
        replica = self._replica
        try:
            identities = authenticate(replica.rules, connection.identities, body, 0, len(body))
        except WrongEnsemble as wanted:
            # With no reply, which would be fatal to it, the client goes on to its next server.
            replica.connections.refuse(connection, f"it wants the ensemble '{wanted}'")
            return
        code = codes.AUTH_FAILED if identities is None else codes.OK
        replica.connections.send(connection, reply(xid, 0, code))
        if identities is None:
            replica.stats.auth_failed += 1
            replica.connections.refuse(connection, "its auth packet names no scheme that is in use here")
        else:
            connection.identify(identities)
            replica.requests.grant(connection)

    def on_sasl(self, connection: Connection, xid: int, body: bytes) -> None:
        """With no SASL set up, as in ZooKeeper: a null token, and no new identity."""
        try:
            token = self._step(self.sasl, connection, body) if self.sasl else None
        except (LoginError, MarshallingError) as error:
            self._on_sasl_failed(connection, xid, f"its SASL login failed: {error}")
        else:
            self._replica.connections.send(connection, reply(xid, 0, codes.OK, pack_buffer(token)))

    def _step(self, sasl: SaslAcceptor, connection: Connection, body: bytes) -> bytes | None:
        # Put back only while unfinished, so that no challenge can be answered twice.
        exchange, connection.login = cast(SaslExchange, connection.login or sasl.begin()), None
        token = exchange.step(Reader(body).read_buffer() or b"")
        if exchange.name is None:
            connection.login = exchange
            return token
        name = sasl.short_name(exchange.name)
        as_super = (SUPER,) if name in self._replica.config.sasl_super_users else ()
        identities = joined(connection.identities, (Identity("sasl", name), *as_super))
        if identities is None:
            raise LoginError("it holds too many identities")
        connection.identify(identities)
        self._replica.requests.grant(connection)
        return token

    def _on_sasl_failed(self, connection: Connection, xid: int, reason: str) -> None:
        replica = self._replica
        replica.stats.auth_failed += 1
        required = "sasl" in self._required
        if replica.config.allow_sasl_failed_clients and not required:
            log.warning("Keeping the connection of %s, though %s", connection, reason)
            replica.connections.send(connection, reply(xid, 0, codes.OK, NULL))
        else:
            code = codes.SESSION_CLOSED_REQUIRE_SASL_AUTH if required else codes.AUTH_FAILED
            replica.connections.send(connection, reply(xid, 0, code, NULL))
            replica.connections.refuse(connection, reason)

    def on_unadmitted(self, connection: Connection, xid: int) -> None:
        connections = self._replica.connections
        connections.send(connection, reply(xid, 0, codes.SESSION_CLOSED_REQUIRE_SASL_AUTH))
        connections.refuse(connection, "it has not logged in, and a login is required")
