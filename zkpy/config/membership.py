"""Who belongs to an ensemble, where each member listens, and which sets of them are a quorum."""

from collections.abc import Set
from ipaddress import IPv6Address, ip_address

from msgspec import Struct


class Address(Struct, frozen=True):
    """Where a member meets its peers. An IPv6 host has no brackets."""

    host: str
    quorum_port: int
    election_port: int

    def text(self) -> str:
        return f"{host_text(self.host)}:{self.quorum_port}:{self.election_port}"


class Member(Struct, frozen=True):
    """One `server.N` line. The client host and port are None unless the line gives a port."""

    id: int
    addresses: tuple[Address, ...] = ()
    observer: bool = False
    client_host: str | None = None
    client_port: int | None = None

    def text(self) -> str:
        by_host = sorted(self.addresses, key=lambda address: host_text(address.host).strip("[]"))
        peers = "|".join(address.text() for address in by_host)
        line = f"server.{self.id}={peers}:{'observer' if self.observer else 'participant'}"
        if self.client_port is None:
            return line
        return f"{line};{host_text(self.client_host or '0.0.0.0')}:{self.client_port}"


class Membership(Struct, frozen=True):
    """The members in order of id. With no groups, a quorum is a majority of the voters."""

    members: tuple[Member, ...]
    groups: tuple[tuple[int, tuple[int, ...]], ...] = ()  # (group id, its voters)
    weights: tuple[tuple[int, int], ...] = ()  # (voter, weight); a voter left out weighs 1
    version: int = 0

    @classmethod
    def alone(cls, server_id: int = 0) -> "Membership":
        """A standalone server: a quorum of one, which meets no peers."""
        return cls((Member(server_id),))

    @property
    def voters(self) -> frozenset[int]:
        return frozenset(member.id for member in self.members if not member.observer)

    @property
    def on_loopback(self) -> bool:
        """Whether every peer address is plainly on this machine. No name is looked up."""
        return all(is_loopback(address.host) for member in self.members for address in member.addresses)

    def member(self, server_id: int) -> Member | None:
        return next((member for member in self.members if member.id == server_id), None)

    def is_quorum(self, ids: Set[int]) -> bool:
        """Any two quorums share a voter. Observers and strangers among `ids` count for nothing."""
        if not self.groups:
            voters = self.voters
            return 2 * len(voters & ids) > len(voters)
        weights = dict(self.weights)
        groups_counted = groups_won = 0
        for _, group in self.groups:
            total = sum(weights.get(voter, 1) for voter in group)
            present = sum(weights.get(voter, 1) for voter in group if voter in ids)
            groups_counted += total > 0
            groups_won += 2 * present > total
        return 2 * groups_won > groups_counted

    def lines(self) -> list[str]:
        """The server, group and weight lines; none for a standalone server."""
        lines = [member.text() for member in self.members if member.addresses]
        lines += [f"group.{group_id}={':'.join(map(str, group))}" for group_id, group in self.groups]
        if self.groups:
            weights = dict(self.weights)
            lines += [f"weight.{voter}={weights.get(voter, 1)}" for voter in sorted(self.voters)]
        return lines

    def text(self) -> str:
        """The data of /zookeeper/config, which is empty on a standalone server."""
        lines = self.lines()
        return "\n".join([*lines, f"version={self.version:x}"]) if lines else ""


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_wildcard(host: str) -> bool:
    """Whether this host means "all interfaces": it can be bound, but must never be dialled."""
    try:
        return ip_address(host).is_unspecified
    except ValueError:
        return not host


def host_text(host: str) -> str:
    if ":" not in host:
        return host
    # As Java prints IPv6: all eight groups, without leading zeros.
    literal, percent, zone = host.partition("%")
    groups = (f"{int(group, 16):x}" for group in IPv6Address(literal).packed.hex(":", 2).split(":"))
    return f"[{':'.join(groups)}{percent}{zone}]"
