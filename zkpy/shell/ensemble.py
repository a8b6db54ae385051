"""The commands that show and change the ensemble's membership. They load the config parser only if run."""

from zkpy.config.entry import ConfigError
from zkpy.shell import requests
from zkpy.shell.command import Call, Command
from zkpy.shell.errors import CommandError
from zkpy.shell.output import text_of
from zkpy.shell.syntax import integer

_CONFIG_PATH = "/zookeeper/config"  # under any chroot too


def _config(call: Call) -> None:
    reply = call.ask(requests.get_data(_CONFIG_PATH, "w" in call.options), _CONFIG_PATH)
    text = text_of(reply.read_buffer())
    call.out.line(_client_addresses(text) if "c" in call.options else text)
    call.stat_if_wanted(reply)


def _client_addresses(config: str) -> str:
    from zkpy.config.member_lines import parse_member

    version, addresses = "", []
    for key, _, value in (line.partition("=") for line in config.splitlines()):
        if key == "version":
            version = value
        elif key.startswith("server."):
            try:
                member = parse_member(0, value)
            except ValueError as error:
                raise CommandError(f"{key}: {error}") from None
            addresses.append(f"{member.client_host}:{member.client_port}" if member.client_port else "")
    return f"{version} {','.join(addresses)}"


def _reconfig(call: Call) -> None:
    options = call.options
    whole, changes = options.keys() & {"file", "members"}, options.keys() & {"add", "remove"}
    if not whole and not changes:
        raise call.command.misused()
    if (version := integer(options.get("v", "-1"), 64, base=16)) is None:
        raise CommandError("-v must be followed by a long (configuration version)")
    if whole and changes:
        raise CommandError(
            "Can't use -file or -members together with -add or -remove"
            " (mixing incremental and non-incremental modes is not allowed)"
        )
    if len(whole) > 1:
        raise CommandError("Can't use -file and -members together (conflicting non-incremental modes)")
    joining, leaving, members = (
        options[name].lower() if name in options else None for name in ("add", "remove", "members")
    )
    if "file" in options:
        members = _members_in(options["file"])
    reply = call.ask(requests.reconfig(joining, leaving, members, version), "")
    call.out.line(f"Committed new configuration:\n{text_of(reply.read_buffer())}")
    call.stat_if_wanted(reply)


def _members_in(path: str) -> str:
    from zkpy.config.member_lines import is_member_line, parse_membership
    from zkpy.config.sources import read_entries

    try:
        entries = [entry for entry in read_entries(path, []) if entry.key != "version"]
        for entry in entries:
            if not is_member_line(entry.key):
                raise entry.error("is not a server, group or weight line")
        if not entries:
            raise ConfigError(f"{path}: has no server line")
        return ",".join(parse_membership(entries).lines())
    except ConfigError as error:
        raise CommandError(f"Error processing {error}") from None


_RECONFIG_USAGE = (
    "[-s] [-v version] [[-file path] | [-members serverID=host:port1:port2;port3[,...]*]]"
    " | [-add serverId=host:port1:port2;port3[,...]]* [-remove serverId[,...]*]"
)

COMMANDS = (
    Command("config", "[-c] [-w] [-s]", _config, "c w s", words_min=0),
    Command("reconfig", _RECONFIG_USAGE, _reconfig, "s v: file: members: add: remove:", words_min=0),
)
