"""The security keys that only make sense together. The files that they name are read by `zkpy.auth`."""

from copy import copy
from typing import Any

from msgspec.structs import replace

from zkpy.config.keys import HONOURED, SUPER_PASSWORD
from zkpy.config.membership import is_wildcard
from zkpy.config.model import Config, Secret, Store, TlsSettings
from zkpy.config.peer_security import check_peer_security
from zkpy.config.settings import Settings


def security_fields(settings: Settings) -> dict[str, Any]:
    """The fields of Config that several keys make up."""
    given = settings.values

    def family(word: str) -> frozenset[str]:
        return frozenset(value for name, value in given.items() if name.partition(".")[0] == word)

    fields: dict[str, Any] = {
        "sasl_super_users": family("superUser"),
        "provided_schemes": family("authProvider") - {"ip", "digest"},
    }
    if "secureClientPort" in given:
        host = given.get("secureClientPortAddress", "")
        fields["secure_client_address"] = "" if is_wildcard(host) else host
    if "secureClientPort" in given or given.get("client.portUnification"):
        fields["tls"] = tls_settings(settings, "tls")
    if given.get("sslQuorum") or given.get("portUnification"):
        fields["quorum_tls"] = tls_settings(settings, "quorum_tls")
    if given.get("admin.forceHttps") or given.get("admin.portUnification"):
        client_auth = "need" if given.get("admin.needClientAuth") else "none"
        fields["admin_tls"] = replace(tls_settings(settings, "quorum_tls"), client_auth=client_auth)
    if "java.security.auth.login.config" in given:
        fields["jaas_properties"] = tuple((flag.key, Secret(flag.value)) for flag in settings.flags)
    if entry := settings.entries.get(SUPER_PASSWORD):
        fields["sasl_super_password_place"] = entry.place
    return fields


def tls_settings(settings: Settings, field: str) -> TlsSettings:
    """From the rows that `tls_keys` made for this field."""

    def under(parent: str) -> dict[str, Any]:
        rows = ((key.field.rpartition("."), key.name) for key in HONOURED if key.field)
        return {
            leaf: settings.values[name]
            for (owner, _, leaf), name in rows
            if owner == parent and name in settings.values
        }

    key_store, trust_store = Store(**under(f"{field}.key_store")), Store(**under(f"{field}.trust_store"))
    return TlsSettings(key_store=key_store, trust_store=trust_store, **under(field))


def check_security(config: Config, settings: Settings, warnings: list[str]) -> None:
    _check_tls(config, settings)
    if config.admin_enabled:
        _check_admin_tls(config, settings, warnings)
    for_peers = copy(settings)
    if config.admin_tls and not config.quorum_tls:  # The stores are the AdminServer's alone.
        for_peers.entries = {k: v for k, v in settings.entries.items() if not k.startswith("ssl.quorum.")}
    check_peer_security(config, for_peers, warnings)
    _check_required_schemes(config, settings, warnings)
    _check_idle_keys(config, settings, warnings)
    for name, entry in settings.entries.items():
        if (
            name.startswith("authProvider.")
            and settings.values[name] == "digest"
            and not config.digest_enabled
        ):
            raise entry.error("contradicts DigestAuthenticationProvider.enabled=false")


def _check_idle_keys(config: Config, settings: Settings, warnings: list[str]) -> None:
    sasl = ("superUser", SUPER_PASSWORD, "sasl.serverconfig", "allowSaslFailedClients", "kerberos.remove")
    asks = any(tls and tls.client_auth != "none" for tls in (config.tls, config.admin_tls))
    needs = (
        (sasl, config.jaas_file, "java.security.auth.login.config names no JAAS file"),
        ("X509AuthenticationProvider.superUser", asks, "no port asks for a certificate"),
        ("client.certReload", config.tls, "no client port takes TLS"),
        ("sslQuorumReloadCertFiles", config.quorum_tls or config.admin_tls, "the peer ports take no TLS"),
        ("metricsProvider.http", config.metrics_enabled, "metricsProvider.className is not Prometheus's"),
        ("DigestAuthenticationProvider.superDigest", config.digest_enabled, "the digest scheme is off"),
    )
    for name, entry in settings.entries.items():
        for prefixes, met, cause in needs:
            if name.startswith(prefixes) and settings.values[name] and not met:
                warnings.append(entry.remark(f"has no effect: {cause}"))


def _check_tls(config: Config, settings: Settings) -> None:
    entries = settings.entries
    if "secureClientPortAddress" in entries and config.secure_client_port is None:
        raise entries["secureClientPortAddress"].error("needs secureClientPort too")
    if config.tls is None:
        for name, entry in entries.items():
            if (
                name.startswith("ssl.")
                and not name.startswith("ssl.quorum.")
                and settings.values[name] != "none"
            ):
                raise entry.error("no port takes TLS; set secureClientPort or client.portUnification")
        return
    if config.client_port_unification and config.client_port is None:
        raise entries["client.portUnification"].error("needs clientPort; secureClientPort takes TLS only")
    if (config.client_address, config.client_port) == (config.secure_client_host, config.secure_client_port):
        raise entries["secureClientPort"].error("is clientPort too; use client.portUnification for that")
    if config.tls.key_store.location is None:
        raise settings.missing("ssl.keyStore.location", "not set; TLS needs the server's key and certificate")
    if config.tls.trust_store.location is None and config.tls.client_auth != "none":
        cause = "not set, so no client's certificate can be checked; set it, or ssl.clientAuth=none"
        raise settings.missing("ssl.trustStore.location", cause)


def _check_admin_tls(config: Config, settings: Settings, warnings: list[str]) -> None:
    tls = config.admin_tls
    if config.admin_need_client_auth:
        entry = settings.entries["admin.needClientAuth"]
        if tls is None:
            raise entry.error("the admin port takes no TLS; set admin.forceHttps")
        if not config.admin_force_https:
            warnings.append(entry.remark("a caller without TLS is still let in; set admin.forceHttps"))
        if tls.trust_store.location is None:
            raise settings.missing("ssl.quorum.trustStore.location", "not set; admin.needClientAuth needs it")
    if tls and tls.key_store.location is None:
        raise settings.missing("ssl.quorum.keyStore.location", "not set; TLS on the admin port needs it")


def _check_required_schemes(config: Config, settings: Settings, warnings: list[str]) -> None:
    entries = settings.entries
    if config.enforce_auth_schemes and "enforce.auth.enabled" not in entries and not config.require_sasl:
        raise entries["enforce.auth.schemes"].error("would keep nobody out; set enforce.auth.enabled")
    if config.enforce_auth and not config.required_schemes:
        raise entries["enforce.auth.enabled"].error("needs enforce.auth.schemes too")
    if not config.required_schemes:
        return
    entry = entries["sessionRequireClientSASLAuth" if config.require_sasl else "enforce.auth.schemes"]
    obstacles = {
        "ip": "",
        "digest": "" if config.digest_enabled else "DigestAuthenticationProvider.enabled is false",
        "sasl": "" if config.jaas_file else "java.security.auth.login.config names no JAAS file",
        "x509": "" if config.tls and config.tls.client_auth != "none" else "no port asks for a certificate",
    }
    for scheme in sorted(config.required_schemes):
        if obstacle := obstacles.get(scheme, f"the schemes are {', '.join(obstacles)}"):
            raise entry.error(f"nobody could log in by '{scheme[:80]}': {obstacle}")
        if scheme in ("ip", "digest"):
            warnings.append(entry.remark(f"any client can log in by {scheme}, so only ACLs keep it out"))
