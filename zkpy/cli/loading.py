"""The config of a command, or its end with ZooKeeper's status for a bad one."""

import os

from zkpy.auth.credentials import check_credentials
from zkpy.cli.exits import fail
from zkpy.config.entry import ConfigError
from zkpy.config.load import Loaded, load_arguments, load_config, load_folders
from zkpy.config.model import Config
from zkpy.runtime.failures import EXIT_BAD_CONFIG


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


def load_folders_or_fail(zoo_cfg: str | None) -> tuple[str, str]:
    """dataDir and dataLogDir. It exits 1, as ZooKeeper's scripts for these folders do."""
    try:
        return load_folders(zoo_cfg, os.environ)
    except ConfigError as error:
        fail(error)
