"""This server's place among the members: its id, whether it stands alone, and its client port."""

import os
import re
from ipaddress import ip_address
from typing import Any

from zkpy.config.entry import ConfigError, Entry
from zkpy.config.keys import SECURE_ONLY
from zkpy.config.member_lines import is_member_line, parse_membership
from zkpy.config.membership import Member, Membership, is_wildcard
from zkpy.config.plain_port import Endpoint, plain_endpoint
from zkpy.config.reconfig import TTL_SERVER_ID_MAX
from zkpy.config.settings import Settings
from zkpy.config.sources import read_entries, read_text
from zkpy.config.values import read_id
from zkpy.text import printable


def ensemble_fields(settings: Settings, warnings: list[str], my_id: Entry | None) -> dict[str, Any]:
    """The fields of Config that follow from the membership lines and myid, or the image's `my_id`."""
    lines, version = _member_lines(settings, warnings)
    membership = parse_membership(lines, version)
    line_of = {read_id(line.key.partition(".")[2]): line for line in lines if line.key.startswith("server.")}
    standalone = settings.values.get("standaloneEnabled", True) and len(membership.voters) <= 1
    _check_roles(settings, membership, line_of, standalone)
    server_id = _server_id(settings, membership, standalone, warnings, my_id)
    own = None if server_id is None else membership.member(server_id)
    if own and not standalone:
        _check_ensemble(settings, membership, own, line_of, warnings)
    if settings.values.get("extendedTypesEnabled") and (server_id or 0) > TTL_SERVER_ID_MAX:
        cause = f"needs a server id of at most {TTL_SERVER_ID_MAX}, and this one is {server_id}"
        raise settings.entries["extendedTypesEnabled"].error(cause)
    host, port = _client_endpoint(settings, own, line_of)
    return {
        "server_id": server_id or 0,
        "standalone": standalone,
        "membership": Membership.alone(server_id or 0) if standalone else membership,
        "client_address": host,
        "client_port": port,
    }


def _member_lines(settings: Settings, warnings: list[str]) -> tuple[list[Entry], int]:
    path = settings.values.get("dynamicConfigFile")
    if path is None:
        return settings.member_lines, 0
    if settings.member_lines:
        raise settings.member_lines[0].error("belongs in the file that dynamicConfigFile names")
    try:
        lines = read_entries(path, warnings)
    except ConfigError as error:
        raise settings.entries["dynamicConfigFile"].error(str(error)) from None
    for line in lines:
        if not is_member_line(line.key):
            raise line.error("a dynamic file holds only server, group and weight lines")
    if not lines:
        warnings.append(
            settings.entries["dynamicConfigFile"].remark("lists no server, so there are no peers")
        )
    suffix = re.search(r"\.dynamic\.([0-9a-fA-F]{1,16})$", path)
    return lines, int(suffix[1], 16) if suffix else 0


def _check_roles(
    settings: Settings, membership: Membership, line_of: dict[int, Entry], standalone: bool
) -> None:
    if not standalone and not membership.voters:
        raise settings.entries["standaloneEnabled"].error(
            "false needs a server.N line for at least one voter"
        )
    for member in membership.members:
        if standalone and member.observer:
            raise line_of[member.id].error("an observer needs two voters, or one and standaloneEnabled=false")
        if len(member.addresses) > 1 and not settings.values.get("multiAddress.enabled"):
            raise line_of[member.id].error("several addresses need multiAddress.enabled=true")


def _server_id(
    settings: Settings, membership: Membership, standalone: bool, warnings: list[str], my_id: Entry | None
) -> int | None:
    myid = Entry("", "", os.path.join(settings.values["dataDir"], "myid"))
    given: int | None = settings.values.get("zkpy.serverId")
    server_id = given
    if os.path.lexists(myid.source):
        try:
            server_id = _read_id(myid, read_text(myid.source))
        except ConfigError as error:
            if not standalone:
                raise
            warnings.append(f"{error}; a standalone server can do without it")
        if my_id and my_id.value not in ("", str(server_id)):
            warnings.append(my_id.remark(f"has no effect: {myid.source} exists, and decides alone"))
    elif my_id and (my_id.value or given is None):
        myid, server_id = my_id, _read_id(my_id, my_id.value or "1")
        if not my_id.value and len(membership.members) > 1:
            warnings.append(my_id.remark("not set, so this is server 1; each member needs its own id"))
    if given is not None and given != server_id:
        raise settings.entries["zkpy.serverId"].error(f"is {given}, but {myid.source} says {server_id}")
    if not standalone and (server_id is None or membership.member(server_id) is None):
        ids = ", ".join(str(member.id) for member in membership.members)
        if server_id is None:
            raise myid.error(f"not found; a member of an ensemble needs this file, holding one of {ids}")
        raise settings.entries.get("zkpy.serverId", myid).error(
            f"id {server_id} has no server line; the configured ids are {ids}"
        )
    return server_id


def _read_id(myid: Entry, text: str) -> int:
    text = text.strip().partition("\n")[0].strip()
    try:
        return read_id(text)
    except ValueError as error:
        raise myid.error(f"must hold this server's id, but {error if text else 'it is empty'}") from None


def _check_ensemble(
    settings: Settings,
    membership: Membership,
    own: Member,
    line_of: dict[int, Entry],
    warnings: list[str],
) -> None:
    for name, usual in (("initLimit", 10), ("syncLimit", 5)):
        if name not in settings.values:
            raise settings.missing(name, f"required in an ensemble; {usual} is usual")
    count = len(membership.voters)
    if count % 2 == 0 and not membership.groups:
        cause = f"{count} voters survive no more failures than {count - 1}; an odd number is better"
        warnings.append(printable(f"{settings.source}: {cause}"))
    role = "observer" if own.observer else "participant"
    if settings.values.get("peerType", role) != role:
        warnings.append(settings.entries["peerType"].remark(f"has no effect: server.{own.id} says {role}"))
    for member in membership.members:
        if member is not own and all(is_wildcard(address.host) for address in member.addresses):
            cause = "a wildcard is never dialled, so this server cannot reach that one; give its address"
            warnings.append(line_of[member.id].remark(cause))


def _client_endpoint(settings: Settings, own: Member | None, line_of: dict[int, Entry]) -> Endpoint:
    given, entries = settings.values, settings.entries
    address: str = given.get("clientPortAddress", "")
    held = Endpoint("" if is_wildcard(address) else address, given.get("clientPort"))
    secure_port, secure_only = given.get("secureClientPort"), given.get(SECURE_ONLY, False)
    if secure_only and (secure_port is None or held.port is not None):
        raise entries[SECURE_ONLY].error("needs secureClientPort, and no clientPort")
    host, port = plain_endpoint(own, held, secure_port, secure_only=secure_only, host_settled=bool(held.host))
    if address and port is None:
        raise entries["clientPortAddress"].error("needs clientPort too")
    if own and own.client_host and own.client_port == port:
        line = line_of[own.id]
        where = f"on {line.key} at {line.place}"
        if held.port not in (None, port):
            raise entries["clientPort"].error(f"{held.port} disagrees with {port} {where}")
        if _plainly_differ(host, own.client_host):
            raise entries["clientPortAddress"].error(f"{host} disagrees with {own.client_host} {where}")
    if port is None and secure_port is None:
        if own:
            why = f", and server.{own.id} does not end in ;port"
        else:
            why = f", and no server line matches {settings.values['dataDir']}/myid" if line_of else ""
        raise settings.missing("clientPort", f"not set{why}, so there is no port to serve on")
    return Endpoint(host, port)


def _plainly_differ(host: str, other: str) -> bool:
    """Whether two hosts differ whatever their names resolve to. A wildcard takes in any host."""
    try:
        return not is_wildcard(other) and ip_address(host) != ip_address(other)
    except ValueError:
        return False
