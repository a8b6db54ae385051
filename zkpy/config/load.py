"""From a zoo.cfg and the environment to a Config. Loading changes nothing on disk and looks up no name."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zkpy.config.ensemble import ensemble_fields
from zkpy.config.entry import Entry
from zkpy.config.image import SOURCE, Image
from zkpy.config.keys import HONOURED
from zkpy.config.model import Config
from zkpy.config.security import check_security, security_fields
from zkpy.config.settings import Settings
from zkpy.config.sources import read_entries, read_flags
from zkpy.config.values import INT_MAX

ARGUMENT_KEYS = ("clientPort", "dataDir", "tickTime", "maxClientCnxns")
ENVIRONMENT_FILES = ("zookeeper-env.sh", "java.env")


class Loaded(NamedTuple):
    config: Config
    warnings: list[str]  # one line each


class _Source(NamedTuple):
    name: str
    entries: list[Entry]
    zoo_cfg: str = ""  # if they come from a file
    my_id: Entry | None = None  # in the container image


def load_config(path: str | os.PathLike[str] | None, environ: Mapping[str, str]) -> Loaded:
    """Raises ConfigError.

    With no path it takes the file that a script has found, else the container image's file or variables,
    else a standalone server on loopback with the user's own data folder.
    """
    warnings: list[str] = []
    return _load(_read(None if path is None else os.fspath(path), environ, warnings), environ, warnings)


def image_in_force(path: str | None, environ: Mapping[str, str]) -> Image | None:
    image = Image(environ)
    return image if image.governs(_chosen(path, environ)) else None


def load_arguments(arguments: Sequence[str], environ: Mapping[str, str]) -> Loaded:
    """ZooKeeper's short form: `port dataDir [tickTime] [maxClientCnxns]`."""
    entries = [Entry(*item, "arguments") for item in zip(ARGUMENT_KEYS, arguments, strict=False)]
    return load_entries("arguments", entries, environ)


def load_entries(source: str, entries: list[Entry], environ: Mapping[str, str]) -> Loaded:
    """For settings that come from no file. `source` names them in messages."""
    return _load(_Source(source, entries), environ, [])


def load_folders(path: str | None, environ: Mapping[str, str]) -> tuple[str, str]:
    """dataDir and dataLogDir alone, for when myid is yet to be written or the file has gained a mistake."""
    source = _read(path, environ, [], strict=False)
    entries = [entry for entry in source.entries if entry.key in ("dataDir", "dataLogDir", "zkpy.baseDir")]
    settings = Settings(source.name, [], entries, [])
    _resolve_paths(settings)
    return settings.values["dataDir"], settings.values.get("dataLogDir", settings.values["dataDir"])


def _chosen(path: str | None, environ: Mapping[str, str]) -> str | None:
    return (environ.get("ZKPY_ZOO_CFG") or None) if path is None else path


def _read(path: str | None, environ: Mapping[str, str], warnings: list[str], strict: bool = True) -> _Source:
    path, image = _chosen(path, environ), image_in_force(path, environ)
    if image:
        if not os.path.lexists(image.zoo_cfg):
            return _Source(SOURCE, image.entries(warnings), my_id=image.my_id)
        path = image.zoo_cfg
    if path is None:
        home = environ.get("HOME") or os.path.expanduser("~")
        data_home = environ.get("XDG_DATA_HOME") or os.path.join(home, ".local", "share")
        given = {"dataDir": f"{data_home}/zkpy", "clientPort": "2181", "clientPortAddress": "127.0.0.1"}
        return _Source("defaults", [Entry(*item, "defaults") for item in given.items()])
    entries = read_entries(path, warnings)
    if image and strict:
        image.check_against(entries, warnings)
    if "ZKPY_ZOO_CFG" not in environ:
        for script in (os.path.join(os.path.dirname(path), name) for name in ENVIRONMENT_FILES):
            if os.path.exists(script):
                cause = "has no effect: only the scripts run it; use zkServer.sh or zkTool.sh"
                warnings.append(Entry("", "", script).remark(cause))
    return _Source(path, entries, os.path.abspath(path), image.my_id if image else None)


def _load(source: _Source, environ: Mapping[str, str], warnings: list[str]) -> Loaded:
    settings = Settings(source.name, read_flags(environ, warnings), source.entries, warnings)
    _resolve_paths(settings)
    given = settings.values
    fields = {key.field: given[key.name] for key in HONOURED if key.name in given and key.field}
    fields = {field: value for field, value in fields.items() if "." not in field}
    config = Config(
        zoo_cfg=source.zoo_cfg if given.get("reconfigEnabled") else "",
        **fields | ensemble_fields(settings, warnings, source.my_id) | security_fields(settings),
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
