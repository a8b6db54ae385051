"""The grammar of `server.N`, `group.N` and `weight.N` lines. It reads no file and looks up no name."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from zkpy.config.entry import Entry
from zkpy.config.membership import Address, Member, Membership, is_wildcard
from zkpy.config.values import quoted, read_host, read_id, read_number, read_port

T = TypeVar("T")

_HOST = r"\[[^\]]*\]|[^:\[\]]*"


def is_member_line(key: str) -> bool:
    return key.startswith(("server.", "group.", "weight."))


def parse_membership(entries: Iterable[Entry], version: int = 0) -> Membership:
    """Raises ConfigError, naming the line at fault."""
    entries = list(entries)
    servers = _numbered(entries, "server.", parse_member)
    groups = _numbered(entries, "group.", lambda _, text: sorted(read_id(i.strip()) for i in text.split(":")))
    weights = _numbered(entries, "weight.", lambda _, text: read_number(text))
    membership = Membership(
        members=tuple(member for _, member in servers.values()),
        groups=tuple((group_id, tuple(ids)) for group_id, (_, ids) in groups.items()),
        weights=tuple((server_id, weight) for server_id, (_, weight) in weights.items()),
        version=version,
    )
    _check_clashes(servers.values())
    for server_id, (entry, _) in weights.items():
        if server_id not in servers:
            raise entry.error(f"there is no server.{server_id}")
    if groups or weights:
        _check_groups(membership, servers, groups)
    return membership


def parse_member(server_id: int, text: str) -> Member:
    """Read `host:quorumPort:electionPort[:role][|more][;[host:]clientPort]`. Raises ValueError."""
    peers, _, client = (part.strip() for part in text.partition(";"))
    addresses = []
    roles = set()
    for peer in peers.split("|"):
        match = re.fullmatch(rf"({_HOST}):([^:]*):([^:]*)(?::([^:]*))?", peer.strip())
        if not match:
            raise ValueError(f"{quoted(peer)} is not host:quorumPort:electionPort (IPv6 goes in brackets)")
        host, quorum_port, election_port, role = (part.strip() for part in match.groups(""))
        address = Address(read_host(host), read_port(quorum_port), read_port(election_port))
        if address.quorum_port == address.election_port:
            raise ValueError("the quorum and election ports must differ")
        if role.lower() not in ("", "participant", "observer"):
            raise ValueError(f"{quoted(role)} is not participant or observer (a client port follows a ;)")
        addresses.append(address)
        roles.add(role.lower())
    if roles >= {"participant", "observer"}:
        raise ValueError("the addresses disagree on the role")
    client_host, client_port = _parse_client(client) if client else (None, None)
    return Member(server_id, tuple(addresses), "observer" in roles, client_host, client_port)


def _parse_client(text: str) -> tuple[str, int]:
    match = re.fullmatch(rf"(?:({_HOST}):)?([^:]*)", text)
    if not match:
        raise ValueError(f"{quoted(text)} is not [host:]clientPort (IPv6 goes in brackets)")
    return read_host(match[1] or "0.0.0.0"), read_port(match[2])


def _numbered(
    entries: list[Entry], prefix: str, parse: Callable[[int, str], T]
) -> dict[int, tuple[Entry, T]]:
    """The lines whose key is `prefix` and a number, in order of that number."""
    found: dict[int, tuple[Entry, T]] = {}
    for entry in entries:
        if entry.key.startswith(prefix):
            try:
                number = read_id(entry.key.removeprefix(prefix))
                parsed = parse(number, entry.value.strip())
            except ValueError as error:
                raise entry.bad_value(str(error)) from None
            if number in found:
                raise entry.error(f"has the same number as {found[number][0].key}")
            found[number] = entry, parsed
    return dict(sorted(found.items()))


def _check_clashes(servers: Iterable[tuple[Entry, Member]]) -> None:
    by_low_byte: dict[int, int] = {}
    by_endpoint: dict[tuple[str, int], int] = {}
    for entry, member in servers:
        if (other := by_low_byte.setdefault(member.id & 0xFF, member.id)) != member.id:
            raise entry.error(
                f"the id has the same low byte as server.{other}, so the two would hand out the same "
                "session ids; use ids from 0 to 255"
            )
        for address in member.addresses:
            for port in () if is_wildcard(address.host) else (address.quorum_port, address.election_port):
                if (other := by_endpoint.setdefault((address.host.lower(), port), member.id)) != member.id:
                    raise entry.error(f"server.{other} has port {port} of {address.host} too")


def _check_groups(
    membership: Membership,
    servers: dict[int, tuple[Entry, Member]],
    groups: dict[int, tuple[Entry, list[int]]],
) -> None:
    voters = membership.voters
    group_of: dict[int, int] = {}
    for group_id, (entry, ids) in groups.items():
        for server_id in ids:
            if server_id not in voters:
                raise entry.error(f"server {server_id} is not a voter")
            if server_id in group_of:
                raise entry.error(f"server {server_id} is already in group.{group_of[server_id]}")
            group_of[server_id] = group_id
    if ungrouped := voters - group_of.keys():
        raise servers[min(ungrouped)][0].error("is in no group; with groups or weights, each voter needs one")
    if groups and not membership.is_quorum(voters):
        raise groups[min(groups)][0].error("every group weighs 0, so there can be no quorum")
