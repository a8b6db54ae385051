"""Keeping zoo.cfg and its dynamic file in step with the committed membership, as ZooKeeper does."""

import os
from collections.abc import Mapping

import javaproperties

from zkpy.config.entry import ConfigError
from zkpy.config.files import replace_file
from zkpy.config.keys import SECURE_ONLY
from zkpy.config.load import load_config
from zkpy.config.member_lines import is_member_line
from zkpy.config.model import Config
from zkpy.config.plain_port import Endpoint, plain_endpoint
from zkpy.config.sources import read_text


def record_membership(config: Config, environ: Mapping[str, str]) -> None:
    """Makes the files give this config's membership and plain port. Raises OSError or ValueError.

    Each file is replaced whole, and zoo.cfg last and only if it loads, so the config always starts.
    """
    zoo_cfg, membership = config.zoo_cfg, config.membership
    dynamic = f"{zoo_cfg}.dynamic.{membership.version:x}"
    old = read_text(zoo_cfg)
    elements = list(javaproperties.parse(old))
    keys = {element.key for element in elements if isinstance(element, javaproperties.KeyValue)}
    added = {"dynamicConfigFile": dynamic, **_endpoint_keys(config)}
    dropped = {*added, "clientPort", "clientPortAddress"}
    kept = "".join(
        element.source
        for element in elements
        if not isinstance(element, javaproperties.KeyValue)
        or not (element.key in dropped or is_member_line(element.key))
    )
    # The blank line ends a last line that has no newline, or that is continued.
    new = kept.rstrip("\n") + "\n\n" + javaproperties.dumps(added, timestamp=False, ensure_ascii=False)

    def check_and_back_up(candidate: str) -> None:
        load_config(candidate, environ)
        if "dynamicConfigFile" not in keys:
            replace_file(f"{zoo_cfg}.bak", old, like=zoo_cfg)

    existed = os.path.exists(dynamic)
    replace_file(dynamic, "".join(f"{line}\n" for line in membership.lines()), like=zoo_cfg)
    try:
        replace_file(os.path.realpath(zoo_cfg), new, like=zoo_cfg, before=check_and_back_up)
    except ConfigError as error:
        if not existed:
            os.remove(dynamic)
        raise ConfigError(f"the server would not start on the new ones: {error}") from None


def _endpoint_keys(config: Config) -> dict[str, str]:
    """What zoo.cfg must say beside the own line, for a restart to listen where the server does now."""
    host, port = config.client_address, config.client_port
    own = config.membership.member(config.server_id)
    by_line = plain_endpoint(own, Endpoint(), config.secure_client_port)
    if port is None:
        return {} if by_line.port is None else {SECURE_ONLY: "true"}
    if by_line == (host, port):
        return {}
    return {"clientPort": str(port)} | ({"clientPortAddress": host} if host else {})
