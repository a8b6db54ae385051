"""The requests by which a connection says who it is. Each waits until all before it are answered."""

from typing import TYPE_CHECKING

from zkpy.replica.connection import Connection
from zkpy.state.acl import authenticate
from zkpy.wire import codes
from zkpy.wire.frames import reply
from zkpy.wire.jute import NULL

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica


class Logins:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica

    def admits(self, connection: Connection) -> bool:
        """Whether the connection, as it is identified now, may do anything but log in."""
        return True

    def on_auth(self, connection: Connection, xid: int, body: bytes) -> None:
        replica = self._replica
        identities = authenticate(replica.rules, connection.identities, body, 0, len(body))
        code = codes.AUTH_FAILED if identities is None else codes.OK
        replica.connections.send(connection, reply(xid, 0, code))
        if identities is None:
            replica.stats.auth_failed += 1
            replica.connections.refuse(connection, "its auth packet names no scheme that is in use here")
        else:
            connection.identify(identities)
            replica.requests.grant(connection)

    def on_sasl(self, connection: Connection, xid: int, body: bytes) -> None:
        """As a ZooKeeper with no SASL set up: a null token, and no new identity."""
        self._replica.connections.send(connection, reply(xid, 0, codes.OK, NULL))

    def on_unadmitted(self, connection: Connection, xid: int) -> None:
        connections = self._replica.connections
        connections.send(connection, reply(xid, 0, codes.SESSION_CLOSED_REQUIRE_SASL_AUTH))
        connections.refuse(connection, "it has not logged in, and a login is required")
