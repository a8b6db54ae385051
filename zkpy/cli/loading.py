"""The config of a command, or its end with ZooKeeper's status for a bad one."""

import os
from pathlib import Path

from zkpy.auth.credentials import check_credentials
from zkpy.cli.exits import fail
from zkpy.config.entry import ConfigError
from zkpy.config.load import Loaded, image_in_force, load_arguments, load_config, load_folders
from zkpy.config.model import Config
from zkpy.runtime.failures import EXIT_BAD_CONFIG
from zkpy.storage.folders import OWN_FOLDER

_HOME = Path(__file__).resolve().parents[2]
_CONFIG_FOLDERS = (_HOME / "conf", _HOME / "etc/zookeeper", "/etc/zookeeper", "/etc/zookeeper/conf")


def load_as_server(arguments: tuple[str, ...]) -> Loaded:
    """Also reads the key stores, the JAAS file and the peers' secrets."""
    try:
        if len(arguments) > 1:
            loaded = load_arguments(arguments, os.environ)
        else:
            loaded = load_config(arguments[0] if arguments else None, os.environ)
        check_credentials(*loaded)
        _check_whitelist(*loaded)
        return loaded
    except ConfigError as error:
        fail(error, EXIT_BAD_CONFIG)


def _check_whitelist(config: Config, warnings: list[str]) -> None:
    if config.four_letter_words:
        from zkpy.admin.commands import BY_NAME

        if unknown := sorted(config.four_letter_words.difference(BY_NAME, "*")):
            warnings.append(f"4lw.commands.whitelist: zkpy has no word or command {', '.join(unknown)}")


def load_quietly(zoo_cfg: str | None) -> Config:
    """For a tool that works on a server's folders or ports. With no file, those of a plain `zkpy server`."""
    try:
        return load_config(zoo_cfg, os.environ).config
    except ConfigError as error:
        fail(error, EXIT_BAD_CONFIG)


def find_config(zoo_cfg: str | None) -> Config:
    """For `--config`. With no file, it looks where bin/zkEnv.sh does."""
    # A script may have found the file already, and the container image has its own rules.
    if zoo_cfg is not None or "ZKPY_ZOO_CFG" in os.environ or image_in_force(None, os.environ):
        return load_quietly(zoo_cfg)
    name, folder = os.environ.get("ZOOCFG"), os.environ.get("ZOOCFGDIR")
    if name and "/" in name:
        return load_quietly(name)
    files = [os.path.join(each, name or "zoo.cfg") for each in ([folder] if folder else _CONFIG_FOLDERS)]
    found = next(filter(os.path.exists, files), files[0])
    if name or folder:
        return load_quietly(found)
    plain = load_quietly(None)
    if _has_data(plain):
        return plain
    if os.path.exists(found) and _has_data(scripted := load_quietly(found)):
        return scripted
    fail(f"{plain.data_dir} holds no data; name the server's zoo.cfg with --config")


def _has_data(config: Config) -> bool:
    return os.path.exists(f"{config.data_dir}/{OWN_FOLDER}")


def load_folders_or_fail(zoo_cfg: str | None) -> tuple[str, str]:
    """dataDir and dataLogDir. It exits 1, as ZooKeeper's scripts for these folders do."""
    try:
        return load_folders(zoo_cfg, os.environ)
    except ConfigError as error:
        fail(error)
