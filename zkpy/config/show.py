"""A Config as text again, under ZooKeeper's key names and without its secrets."""

from zkpy.config.keys import HONOURED
from zkpy.config.model import Config
from zkpy.text import printable


def field_value(config: Config, field: str) -> object:
    value: object = config
    for name in field.split("."):
        value = None if value is None else getattr(value, name)
    return value


def settings_in_force(config: Config) -> list[str]:
    """`key=value` lines. A key that is unset and has no default is left out."""
    lines = [
        f"{key.name}={key.kind.show(value)}"
        for key in HONOURED
        if key.field and (value := field_value(config, key.field)) is not None
    ]
    lines += [f"superUser.{n}={name}" for n, name in enumerate(sorted(config.sasl_super_users), 1)]
    lines += [f"serverId={config.server_id}", f"mode={'standalone' if config.standalone else 'ensemble'}"]
    return [printable(line) for line in (*lines, *config.membership.text().splitlines())]
