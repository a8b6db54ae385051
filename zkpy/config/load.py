"""From a zoo.cfg and the environment to a Config. Loading changes nothing on disk and looks up no name."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zkpy.config.ensemble import ensemble_fields
from zkpy.config.entry import Entry
from zkpy.config.keys import HONOURED
from zkpy.config.model import Config
from zkpy.config.security import check_security, security_fields
from zkpy.config.settings import Settings
from zkpy.config.sources import read_entries, read_flags
from zkpy.config.values import INT_MAX

ARGUMENT_KEYS = ("clientPort", "dataDir", "tickTime", "maxClientCnxns")


class Loaded(NamedTuple):
    config: Config
    warnings: list[str]  # one line each


def load_config(path: str | os.PathLike[str] | None, environ: Mapping[str, str]) -> Loaded:
    """Raises ConfigError. With no path: a standalone server on loopback, with the user's own data folder."""
    if path is None:
        home = environ.get("HOME") or os.path.expanduser("~")
        data_home = environ.get("XDG_DATA_HOME") or os.path.join(home, ".local", "share")
        given = {"dataDir": f"{data_home}/zkpy", "clientPort": "2181", "clientPortAddress": "127.0.0.1"}
        return _load("defaults", [Entry(*item, "defaults") for item in given.items()], environ, [])
    warnings: list[str] = []
    path = os.fspath(path)
    return _load(path, read_entries(path, warnings), environ, warnings, os.path.abspath(path))


def load_arguments(arguments: Sequence[str], environ: Mapping[str, str]) -> Loaded:
    """ZooKeeper's short form: `port dataDir [tickTime] [maxClientCnxns]`."""
    entries = [Entry(*item, "arguments") for item in zip(ARGUMENT_KEYS, arguments, strict=False)]
    return _load("arguments", entries, environ, [])


def load_data_dir(path: str) -> str:
    """dataDir alone, so that a running server can be found after its file has gained a mistake."""
    entries = [entry for entry in read_entries(path, []) if entry.key in ("dataDir", "zkpy.baseDir")]
    settings = Settings(path, [], entries, [])
    _resolve_paths(settings)
    return str(settings.values["dataDir"])


def _load(
    source: str, entries: list[Entry], environ: Mapping[str, str], warnings: list[str], zoo_cfg: str = ""
) -> Loaded:
    settings = Settings(source, read_flags(environ, warnings), entries, warnings)
    _resolve_paths(settings)
    given = settings.values
    fields = {key.field: given[key.name] for key in HONOURED if key.name in given and key.field}
    fields = {field: value for field, value in fields.items() if "." not in field}
    config = Config(
        zoo_cfg=zoo_cfg if given.get("reconfigEnabled") else "",
        **fields | ensemble_fields(settings, warnings) | security_fields(settings),
    )
    check_security(config, settings, warnings)
    _check_session_timeouts(config, settings)
    if not settings.values.get("datadir.autocreate", True):
        _check_data_exists(config, settings.entries["datadir.autocreate"])
    if config.skip_acl:
        also = ", the membership too" if config.reconfig_enabled else ""
        warnings.append(
            settings.entries["skipACL"].remark(f"any client may read and change everything{also}")
        )
    if not config.force_sync:
        warnings.append(settings.entries["forceSync"].remark("a power cut can lose acknowledged writes"))
    if config.apache_session_passwords:
        remark = "whoever learns a session's id can take it over; turn this off once the trial ends"
        warnings.append(settings.entries["zkpy.apacheSessionPasswords"].remark(remark))
    return Loaded(config, warnings)


def _resolve_paths(settings: Settings) -> None:
    if "dataDir" not in settings.values:
        raise settings.missing("dataDir", "not set; it names the folder for the data")
    base = settings.values.pop("zkpy.baseDir", "")
    if base:
        base = os.path.join(os.path.dirname(os.path.realpath(settings.source)), base)
    for key in HONOURED:
        if key.kind.is_path and key.name in settings.values:
            path = os.path.join(base, settings.values[key.name])
            # abspath drops "link/.." by its text, which may be another folder than the system would open.
            resolve = os.path.realpath if os.pardir in path.split(os.sep) else os.path.abspath
            settings.values[key.name] = resolve(path)


def _check_session_timeouts(config: Config, settings: Settings) -> None:
    least_ms, most_ms = config.min_session_timeout_ms, config.max_session_timeout_ms
    if least_ms > most_ms:
        entry = settings.entries.get("minSessionTimeout") or settings.entries["maxSessionTimeout"]
        raise entry.error(f"the shortest session timeout, {least_ms} ms, is above the longest, {most_ms} ms")
    if most_ms > INT_MAX:
        raise settings.entries["tickTime"].error(f"20 ticks are above the longest timeout, {INT_MAX} ms")


def _check_data_exists(config: Config, entry: Entry) -> None:
    # The point is to notice a volume that is not mounted, so an empty folder is not enough.
    for folder in (config.data_dir, config.data_log_dir):
        if not any(os.path.lexists(os.path.join(folder, name)) for name in ("zkpy", "version-2")):
            raise entry.error(f"is false, and {folder} holds neither a zkpy nor a version-2 folder")
