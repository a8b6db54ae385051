"""SASL between servers. A `binding` ties a login to one link and direction, so that it cannot be relayed."""

from typing import TYPE_CHECKING, Protocol

from zkpy.auth.digest_md5 import DigestAcceptor, DigestInitiator
from zkpy.auth.jaas import read_jaas
from zkpy.auth.sasl import accounts_of, keytab_of
from zkpy.config.entry import ConfigError
from zkpy.config.model import Config
from zkpy.state.identities import LoginError

if TYPE_CHECKING:
    from zkpy.replica.logins import SaslExchange


class Initiator(Protocol):
    complete: bool

    def step(self, token: bytes) -> bytes | None: ...


class PeerSasl:
    def __init__(self, config: Config, path: str) -> None:
        """Raises ConfigError."""
        sections = read_jaas(path, dict(config.jaas_properties))
        server, learner = config.quorum_server_section, config.quorum_learner_section
        for role, name in (("server", server), ("learner", learner)):
            if name not in sections:
                raise ConfigError(f"{path}: has no section '{name}' (quorum.auth.{role}.saslLoginContext)")
        self._service_principal = config.quorum_service_principal
        self._server_keytab = keytab_of(sections[server], config.krb5_conf)
        self._learner_keytab = keytab_of(sections[learner], config.krb5_conf)
        self._accounts = accounts_of(sections[server])
        options = {name: value for module in sections[learner] for name, value in module.options.items()}
        self._user, self._password = options.get("username", ""), options.get("password", "")
        if (self._server_keytab is None) != (self._learner_keytab is None):
            raise ConfigError(f"{path}: only one of the sections '{server}' and '{learner}' uses Kerberos")
        if not (self._server_keytab or self._accounts):
            raise ConfigError(
                f"{path}: the section '{server}' has no user_NAME=\"password\" and no Krb5LoginModule"
            )
        if not (self._learner_keytab or (self._user and self._password)):
            raise ConfigError(f"{path}: the section '{learner}' needs a username and a password")

    def initiator(self, host: str | None, binding: str) -> Initiator:
        """This call and the first step may wait for the KDC. Raises LoginError."""
        if self._learner_keytab is None:
            return DigestInitiator(self._user, self._password, _digest_uri(binding))
        principal = self._service_principal
        if _host_of(principal) == "_HOST":
            if host is None:
                raise LoginError("it has no server line, so _HOST stands for nothing")
            principal = principal.replace("/_HOST", f"/{host.lower()}")
        return self._learner_keytab.initiator(principal, binding.encode())

    def acceptor(self, binding: str) -> "SaslExchange":
        if self._server_keytab is None:
            return DigestAcceptor(self._accounts, _digest_uri(binding))
        return self._server_keytab.acceptor(binding.encode())

    def authorise(self, name: str, hosts: list[str]) -> None:
        """Anybody in a realm can get a ticket, so its host must be a member's. Raises LoginError."""
        shared = name.partition("@")[0] == self._service_principal.partition("@")[0]
        if self._server_keytab and not shared and _host_of(name).lower() not in map(str.lower, hosts):
            raise LoginError(f"the host of the principal {name[:200]} is in no server line")


def _host_of(principal: str) -> str:
    return principal.partition("@")[0].partition("/")[2]


def _digest_uri(binding: str) -> str:
    return f"zookeeper-quorum/{binding}"
