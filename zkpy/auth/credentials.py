"""Reads the files that a Config's security keys name. What is not configured is not even imported."""

from typing import TYPE_CHECKING, NamedTuple

from zkpy.auth.peers import load_peer_credentials
from zkpy.config.model import Config

if TYPE_CHECKING:
    from zkpy.auth.sasl import ClientAcceptor
    from zkpy.auth.tls import TlsContext


class Credentials(NamedTuple):
    sasl: "ClientAcceptor | None"
    tls: "TlsContext | None"


def load_credentials(config: Config, warnings: list[str]) -> Credentials:
    """Raises ConfigError."""
    sasl = tls = None
    if config.jaas_file:
        from zkpy.auth.sasl import client_acceptor

        sasl = client_acceptor(config, config.jaas_file, warnings)
    if config.tls:
        from zkpy.auth.tls import make_context

        tls = make_context(config.tls, "ssl.", warnings)
    return Credentials(sasl, tls)


def check_credentials(config: Config, warnings: list[str]) -> None:
    """Reads every file that a server would, for any of its ports. Raises ConfigError."""
    load_credentials(config, warnings)
    load_peer_credentials(config, warnings)
    if config.admin_enabled and config.admin_tls:
        from zkpy.auth.tls import make_context

        # The peers use the same stores, and one warning is enough.
        make_context(config.admin_tls, "ssl.quorum.", [] if config.quorum_tls else warnings)
