"""A Config as text again, under ZooKeeper's key names and without its secrets."""

from zkpy.config.entry import printable
from zkpy.config.keys import HONOURED
from zkpy.config.model import Config


def settings_in_force(config: Config) -> list[str]:
    """`key=value` lines. A key that is unset and has no default is left out."""
    lines = [
        f"{key.name}={key.kind.show(value)}"
        for key in HONOURED
        if key.field and (value := getattr(config, key.field)) is not None
    ]
    lines += [f"serverId={config.server_id}", f"mode={'standalone' if config.standalone else 'ensemble'}"]
    return [printable(line) for line in (*lines, *config.membership.text().splitlines())]
