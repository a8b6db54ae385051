"""The ZOO_* variables of ZooKeeper's official container image, and the two files that it makes of them."""

import os
import re
from collections.abc import Mapping

import javaproperties

from zkpy.config.entry import Entry
from zkpy.config.files import replace_file
from zkpy.config.keys import Honoured, Refused, find_key
from zkpy.config.model import Config
from zkpy.config.sources import parse_entries

SOURCE = "the ZOO_* variables"

_KEYS = {
    "ZOO_DATA_DIR": "dataDir",
    "ZOO_DATA_LOG_DIR": "dataLogDir",
    "ZOO_TICK_TIME": "tickTime",
    "ZOO_INIT_LIMIT": "initLimit",
    "ZOO_SYNC_LIMIT": "syncLimit",
    "ZOO_MAX_CLIENT_CNXNS": "maxClientCnxns",
    "ZOO_AUTOPURGE_PURGEINTERVAL": "autopurge.purgeInterval",
    "ZOO_AUTOPURGE_SNAPRETAINCOUNT": "autopurge.snapRetainCount",
    "ZOO_STANDALONE_ENABLED": "standaloneEnabled",
    "ZOO_ADMINSERVER_ENABLED": "admin.enableServer",
    "ZOO_4LW_COMMANDS_WHITELIST": "4lw.commands.whitelist",
}
_LISTS = ("ZOO_SERVERS", "ZOO_CFG_EXTRA")  # Lines with blanks between them. The later wins.
_VARIABLES = (*_KEYS, *_LISTS, "ZOO_CONF_DIR", "ZOO_MY_ID")
# Those of the scripts, and those that Kubernetes makes for a service whose name starts with "zoo".
_OTHERS = r"ZOO_(LOG_DIR|LOG4J_PROP|NOEXEC|DATADIR_AUTOCREATE_DISABLE|(.+_)?(SERVICE_.+|PORT(_\d+_.+)?))"


class Image:
    def __init__(self, environ: Mapping[str, str]) -> None:
        # Templates leave a variable empty to mean unset.
        self._given = {name: environ[name].strip() for name in environ if name.startswith("ZOO_")}
        self._given = {name: value for name, value in self._given.items() if value}
        self.zoo_cfg = os.path.join(self._given.get("ZOO_CONF_DIR", "/conf"), "zoo.cfg")
        self.my_id = Entry("", self._given.get("ZOO_MY_ID", ""), "ZOO_MY_ID")

    def governs(self, path: str | None) -> bool:
        """Whether any variable is set, and no zoo.cfg but the image's own is asked for."""
        own = path is None or os.path.abspath(path) == os.path.abspath(self.zoo_cfg)
        return own and not self._given.keys().isdisjoint(_VARIABLES)

    def entries(self, warnings: list[str]) -> list[Entry]:
        """What stands in for a zoo.cfg. The image's default of no purging is left out."""
        defaults = {"tickTime": "2000", "initLimit": "5", "syncLimit": "2"}
        if "ZOO_DATA_DIR" not in self._given:
            defaults |= {"dataDir": "/data", "dataLogDir": "/datalog"}
        if "ZOO_SERVERS" not in self._given:
            defaults["server.1"] = "localhost:2888:3888;2181"
        entries = {key: Entry(key, value, "the default of the image") for key, value in defaults.items()}
        return list((entries | self._given_entries(warnings)).values())

    def check_against(self, in_file: list[Entry], warnings: list[str]) -> None:
        """A zoo.cfg that exists decides alone, as in the image. What that overrules is not passed over."""
        values = {entry.key: entry.value for entry in in_file}
        cause = f"{self.zoo_cfg} exists, and decides alone"
        for entry in self._given_entries(warnings).values():
            # A reconfig moves these to the dynamic file.
            moved = "dynamicConfigFile" in values and entry.key.startswith("clientPort")
            if values.get(entry.key) == entry.value or moved:
                continue
            if entry.key not in values and _concerns_security(entry):
                raise entry.error(f"a security setting that would have no effect: {cause}")
            warnings.append(entry.remark(f"has no effect: {cause}"))

    def save(self, config: Config, warnings: list[str]) -> bool:
        """Writes those of myid and zoo.cfg that are absent. Returns whether there is a zoo.cfg now.

        Commands that are run in the container later need them if a start-up script set the variables.
        """
        myid = os.path.join(config.data_dir, "myid")
        try:
            if not os.path.lexists(myid):
                os.makedirs(config.data_dir, mode=0o700, exist_ok=True)
                replace_file(myid, f"{config.server_id}\n")
            if os.path.isdir(os.path.dirname(self.zoo_cfg)) and not os.path.lexists(self.zoo_cfg):
                lines = {entry.key: entry.value for entry in self.entries([])}
                replace_file(self.zoo_cfg, "".join(map(_line, lines.items())))
        except OSError as error:
            warnings.append(Entry("", "", SOURCE).remark(f"in force, but not saved: {error}"))
        return os.path.exists(self.zoo_cfg)

    def _given_entries(self, warnings: list[str]) -> dict[str, Entry]:
        for name, value in self._given.items():
            if name in _VARIABLES and value.startswith(("'", '"')):
                raise Entry("", "", name).error("remove the quotes around its value")
            if name not in _VARIABLES and not re.fullmatch(_OTHERS, name):
                warnings.append(Entry("", "", name).remark("not a variable of the official image; no effect"))
        found = [Entry(key, self._given[name], name) for name, key in _KEYS.items() if name in self._given]
        for name in _LISTS:
            words = self._given.get(name, "").split()
            if words and "=" not in words[0]:
                example = "server.1=HOST:2888:3888;2181" if name == "ZOO_SERVERS" else "key=value"
                raise Entry("", "", name).error(f"must hold lines such as {example}, with blanks between")
            found += [entry._replace(line=0) for entry in parse_entries("\n".join(words), name, warnings)]
        entries: dict[str, Entry] = {}
        for entry in found:
            if (earlier := entries.get(entry.key)) and earlier.value != entry.value:
                warnings.append(earlier.remark(f"has no effect: {entry.source} sets it again"))
            entries[entry.key] = entry
        return entries


def _concerns_security(entry: Entry) -> bool:
    key = find_key(entry.key)
    if isinstance(key, Refused):
        return entry.value.lower() not in key.harmless
    return isinstance(key, Honoured) and key.security


def _line(item: tuple[str, str]) -> str:
    """Colons stay bare, since charts' scripts take server lines apart with grep."""
    return javaproperties.join_key_value(*item, ensure_ascii=False).replace("\\:", ":") + "\n"
