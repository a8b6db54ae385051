"""Which plain client port a server's own member line means, at a start and after a reconfig alike."""

from typing import NamedTuple

from msgspec.structs import replace

from zkpy.config.membership import Member, Membership, is_wildcard
from zkpy.config.model import Config


class Endpoint(NamedTuple):
    host: str = ""  # "" is all interfaces
    port: int | None = None


def plain_endpoint(
    own: Member | None,
    held: Endpoint,
    secure_port: int | None,
    *,
    secure_only: bool = False,
    host_settled: bool = False,
) -> Endpoint:
    """`held` is what the server has apart from the line. A wildcard on the line never widens it."""
    if own is None or own.client_port is None or secure_only:
        return held
    if own.client_port == secure_port and held.port != secure_port:
        return held
    host = own.client_host or ""
    return Endpoint(held.host if host_settled or is_wildcard(host) else host, own.client_port)


def with_membership(config: Config, membership: Membership) -> Config:
    """The config of a running server, once this membership is committed."""
    own, before = membership.member(config.server_id), config.membership.member(config.server_id)
    host, port = plain_endpoint(
        own,
        Endpoint(config.client_address, config.client_port),
        config.secure_client_port,
        secure_only=config.client_port is None,
        # clientPortAddress goes on overriding a host that the reconfig has not touched.
        host_settled=bool(own and before and own.client_host == before.client_host),
    )
    return replace(config, membership=membership, client_address=host, client_port=port)
