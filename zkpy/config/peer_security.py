"""The keys for security between peers that only make sense together."""

from itertools import pairwise

from zkpy.config.model import Config
from zkpy.config.settings import Settings

_SASL_STEPS = [f"quorum.auth.{name}" for name in ("enableSasl", "learnerRequireSasl", "serverRequireSasl")]


def check_peer_security(config: Config, settings: Settings, warnings: list[str]) -> None:
    _check_secrets(config, settings, warnings)
    _check_tls(config, settings, warnings)
    _check_sasl(config, settings, warnings)


def _check_secrets(config: Config, settings: Settings, warnings: list[str]) -> None:
    entries = settings.entries
    for name in ("zkpy.peerSecret", "zkpy.secondPeerSecret"):
        if name in entries and f"{name}File" in entries:
            raise entries[name].error(f"{name}File is set too; keep one of them")
    if not (config.peer_secret or config.peer_secret_file):
        for name in ("zkpy.secondPeerSecret", "zkpy.secondPeerSecretFile", "zkpy.peerSecretRequired"):
            if settings.values.get(name):
                raise entries[name].error("needs zkpy.peerSecret or zkpy.peerSecretFile")
    elif not config.peer_secret_required:
        warnings.append(entries["zkpy.peerSecretRequired"].remark("a member with no secret is still let in"))


def _check_tls(config: Config, settings: Settings, warnings: list[str]) -> None:
    entries, tls = settings.entries, config.quorum_tls
    if tls is None:
        idle = [name for name in entries if name.startswith("ssl.quorum.")]
        if idle and "sslQuorum" not in entries:
            raise entries[idle[0]].error("the peer ports take no TLS; set sslQuorum or portUnification")
        if idle:
            warnings.append(entries["sslQuorum"].remark("is false, so the ssl.quorum keys have no effect"))
        return
    for name, store in (("keyStore", tls.key_store), ("trustStore", tls.trust_store)):
        if store.location is None:
            raise settings.missing(f"ssl.quorum.{name}.location", "not set; TLS between peers needs it")
    if tls.client_auth != "need":
        cause = "a calling peer with no certificate is let in, so TLS does not keep strangers out"
        warnings.append(entries["ssl.quorum.clientAuth"].remark(cause))
    if config.quorum_port_unification:
        warnings.append(entries["portUnification"].remark("a member without TLS is still let in"))


def _check_sasl(config: Config, settings: Settings, warnings: list[str]) -> None:
    for earlier, later in pairwise(_SASL_STEPS):
        if settings.values.get(later) and not settings.values.get(earlier):
            raise settings.entries[later].error(f"needs {earlier}=true")
    if config.quorum_sasl:
        entry = settings.entries["quorum.auth.enableSasl"]
        if not config.jaas_file:
            raise entry.error("needs a JAAS file, named by java.security.auth.login.config")
        if not config.quorum_learner_require_sasl:
            warnings.append(entry.remark("a member with no login is still let in"))
