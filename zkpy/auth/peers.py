"""Reads what a server proves itself with to its peers. What is not configured is not even imported."""

from typing import TYPE_CHECKING, NamedTuple

from zkpy.config.entry import ConfigError
from zkpy.config.model import Config, TlsSettings
from zkpy.config.sources import read_text

if TYPE_CHECKING:
    from zkpy.auth.peer_sasl import PeerSasl
    from zkpy.auth.tls import TlsContext

SECRET_CHARACTERS_MIN = 16


class PeerTls(NamedTuple):
    settings: TlsSettings
    accepting: "TlsContext"
    dialling: "TlsContext"


class PeerCredentials(NamedTuple):
    secrets: tuple[bytes, ...] = ()
    sasl: "PeerSasl | None" = None
    tls: PeerTls | None = None


def load_peer_credentials(config: Config, warnings: list[str]) -> PeerCredentials:
    """Raises ConfigError."""
    sasl = tls = None
    if config.quorum_sasl and config.jaas_file:
        from zkpy.auth.peer_sasl import PeerSasl

        sasl = PeerSasl(config, config.jaas_file)
    if settings := config.quorum_tls:
        from zkpy.auth.tls import make_context

        accepting = make_context(settings, "ssl.quorum.", warnings)
        tls = PeerTls(settings, accepting, make_context(settings, "ssl.quorum.", [], dialling=True))
    given = (
        ("zkpy.peerSecret", config.peer_secret, config.peer_secret_file),
        ("zkpy.secondPeerSecret", config.second_peer_secret, config.second_peer_secret_file),
    )
    return PeerCredentials(tuple(_read_secret(*each) for each in given if any(each[1:])), sasl, tls)


def _read_secret(key: str, text: str | None, path: str | None) -> bytes:
    if path:
        try:
            text = read_text(path)
        except ConfigError as error:
            raise ConfigError(f"{key}File: {error}") from None
        key = f"{key}File: {path}"
    secret = (text or "").strip()
    if len(secret) < SECRET_CHARACTERS_MIN:
        advice = "`openssl rand -hex 32` makes a good one"
        raise ConfigError(f"{key}: a secret needs at least {SECRET_CHARACTERS_MIN} characters; {advice}")
    return secret.encode(errors="backslashreplace")
