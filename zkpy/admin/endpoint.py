"""Where a server's admin port is, and the token that makes a caller trusted. This imports nothing heavy."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zkpy.config.entry import ConfigError
from zkpy.config.model import DEFAULT_ADMIN_PORT, Config
from zkpy.text import host_and_port

TOKEN_FILE = "zkpy-admin.token"


class AdminEndpoint(NamedTuple):
    host: str
    port: int
    https: bool
    token: str | None  # None if the server is not running, lacks its port, or belongs to another user.

    @property
    def url(self) -> str:
        return f"{'https' if self.https else 'http'}://{host_and_port(self.host, self.port)}"


def find_admin(config: Config) -> AdminEndpoint:
    """For a caller on the server's own machine. Raises ConfigError if the config does not say where it is."""
    if not config.admin_enabled:
        raise ConfigError("admin.enableServer: is false, so the server has no admin port")
    if config.admin_port == 0:
        raise ConfigError("admin.serverPort: is 0, so only the server's log tells the port")
    token = None
    with suppress(OSError, ValueError):
        token = token_path(config).read_text(encoding="ascii").strip()
    host, port = config.admin_host or "127.0.0.1", config.admin_port or DEFAULT_ADMIN_PORT
    return AdminEndpoint(host, port, config.admin_force_https, token)


def token_path(config: Config) -> Path:
    return Path(config.data_dir, TOKEN_FILE)


def write_token(config: Config) -> str:
    """Call after `remove_token`. Each run has its own, so a copy in an old backup opens nothing."""
    token = secrets.token_urlsafe(32)
    with open(token_path(config), "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(f"{token}\n")
    return token


def remove_token(config: Config) -> None:
    with suppress(OSError):
        token_path(config).unlink()
