"""The membership that a `reconfig` request asks for."""

import re

from zkpy.config.entry import ConfigError, Entry
from zkpy.config.member_lines import is_member_line, parse_membership
from zkpy.config.membership import Member, Membership, is_wildcard
from zkpy.config.model import Config
from zkpy.config.values import read_id

TTL_SERVER_ID_MAX = 254  # a session id that starts with 0xff would read as a TTL in ephemeralOwner
_REQUEST_CHARACTERS_MAX = 256 * 1024


def reconfigured(
    config: Config, current: Membership, joining: str, leaving: str, new_members: str, version: int
) -> Membership:
    """Raises ConfigError, naming the cause."""
    if len(joining) + len(leaving) + len(new_members) > _REQUEST_CHARACTERS_MAX:
        raise ConfigError(f"the request is longer than {_REQUEST_CHARACTERS_MAX} characters")
    if not current.version:
        raise ConfigError("the leader's server lines hold a wildcard, so they cannot be every member's")
    if new_members:
        membership = parse_membership(_entries(new_members).values(), version)
    else:
        membership = _changed(current, _entries(joining), _items(leaving), version)
    least = 2 if config.standalone_enabled else 1
    if len(membership.voters) < least:
        hint = ", or one with standaloneEnabled=false" if config.standalone_enabled else ""
        raise ConfigError(f"an ensemble needs at least {least} voters{hint}")
    # A server that takes TLS only has no plain port to name.
    needs_client_port = not new_members and config.secure_client_port is None
    for member in membership.members:
        if member != current.member(member.id):
            _check_member(config, member, needs_client_port)
    return membership


def _items(text: str) -> list[str]:
    # zkCli's `reconfig -file` sends the file's lines.
    return [item.strip() for item in re.split("[,\r\n]", text) if item.strip()]


def _entries(text: str) -> dict[str, Entry]:
    entries = {}
    for item in _items(text):
        key, _, value = (part.strip() for part in item.partition("="))
        key = f"server.{key}" if key.isdigit() else key
        if item.startswith("#"):
            continue
        if is_member_line(key):
            entries[key] = Entry(key, value, "reconfig")
        elif key != "version":  # The config znode's own text may be sent back.
            raise Entry(key, value, "reconfig").error("is no server, group or weight line")
    return entries


def _changed(current: Membership, joining: dict[str, Entry], leaving: list[str], version: int) -> Membership:
    if current.groups or not all(key.startswith("server.") for key in joining):
        raise ConfigError("with groups, a reconfig must give the whole membership")
    if not joining and not leaving:
        raise ConfigError("nobody joins or leaves")
    try:
        leavers = {read_id(text) for text in leaving}
    except ValueError as error:
        raise ConfigError(f"a leaving server's id: {error}") from None
    staying = _entries(",".join(member.text() for member in current.members if member.id not in leavers))
    return parse_membership((staying | joining).values(), version)


def _check_member(config: Config, member: Member, needs_client_port: bool) -> None:
    line = Entry(f"server.{member.id}", "", "reconfig")
    if needs_client_port and member.client_port is None:
        raise line.error("needs its client port, as in ;2181")
    if not member.observer and any(is_wildcard(address.host) for address in member.addresses):
        raise line.error("a wildcard is never dialled; give the server's address")
    if len(member.addresses) > 1 and not config.multi_address_enabled:
        raise line.error("several addresses need multiAddress.enabled=true")
    if config.extended_types_enabled and member.id > TTL_SERVER_ID_MAX:
        raise line.error(f"extendedTypesEnabled needs ids of at most {TTL_SERVER_ID_MAX}")
