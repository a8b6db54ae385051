"""From the caller's settings to an embedded server's Config, through the parser of zoo.cfg."""

import os
from collections.abc import Mapping

from zkpy.config.entry import ConfigError, Entry
from zkpy.config.keys import Honoured, find_key
from zkpy.config.load import Loaded, load_entries
from zkpy.config.member_lines import is_member_line
from zkpy.config.settings import Settings

LOOPBACK = "127.0.0.1"

DEFAULTS = {
    "clientPortAddress": LOOPBACK,
    "admin.enableServer": "false",
    "admin.serverAddress": LOOPBACK,
    "initLimit": 10,
    "syncLimit": 5,
}
# For a port that is opened by the first key, and would otherwise listen on all interfaces.
_ADDRESS_KEYS = {
    "secureClientPort": "secureClientPortAddress",
    "metricsProvider.className": "metricsProvider.httpHost",
}
THROWAWAY_DEFAULTS = {
    "forceSync": "no",
    "4lw.commands.whitelist": "*",
    "maxClientCnxns": 0,
    "tickTime": 500,
    "initLimit": 60,
    "syncLimit": 30,
    "maxSessionTimeout": 600_000,
    "extendedTypesEnabled": "true",
    "znode.container.checkIntervalMs": 100,
    "znode.container.maxPerMinute": 1_000_000,
}

_SOURCE = "settings"
_MEMBERS = "an embedded server has no peers but those of its own Ensemble"
_DECIDED = {
    "dataDir": "give Server a data_dir instead",
    "clientPort": "give Server a port instead",
    "dynamicConfigFile": _MEMBERS,
    "standaloneEnabled": _MEMBERS,
    "peerType": _MEMBERS,
    "zkpy.serverId": _MEMBERS,
}


def checked(settings: Mapping[str, object], throwaway: bool) -> dict[str, str]:
    """As text. Raises ConfigError also where a file would get a warning, as nobody would see that."""
    entries, doubts = _entries(settings), list[str]()
    for entry in entries:
        if advice := _MEMBERS if is_member_line(entry.key) else _DECIDED.get(entry.key):
            raise entry.error(advice)
        if throwaway and entry.key == "dataLogDir":
            raise entry.error("needs a Server with a data_dir, or one test's log would reach the next")
    Settings(_SOURCE, [], entries, doubts)
    if doubts:
        raise ConfigError("; ".join(doubts))
    addresses = {address: LOOPBACK for key, address in _ADDRESS_KEYS.items() if settings.get(key)}
    return addresses | {entry.key: entry.value for entry in entries}


def load(settings: Mapping[str, object]) -> Loaded:
    """The environment has no say: its JVMFLAGS are meant for some other server."""
    return load_entries(_SOURCE, _entries(settings), {})


def _entries(settings: Mapping[str, object]) -> list[Entry]:
    return [Entry(name, _text(name, value), _SOURCE) for name, value in settings.items()]


def _text(name: str, value: object) -> str:
    if isinstance(value, bool) and isinstance(key := find_key(name), Honoured):
        return key.kind.show(value)  # Some keys want yes or no.
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, str | int | float):
        cause = f"takes text, a number, a boolean or a path, not {type(value).__name__}"
        raise Entry(name, "", _SOURCE).error(cause)
    return str(value)
