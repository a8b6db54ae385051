"""A client's SASL login, from its JAAS section: Kerberos if that has the module, else DIGEST-MD5."""

import socket
from collections.abc import Callable

from zkpy.auth.digest_md5 import DigestInitiator
from zkpy.auth.jaas import Module, read_jaas
from zkpy.auth.peer_sasl import Initiator
from zkpy.auth.sasl import keytab_of, prepare_kerberos
from zkpy.config.entry import ConfigError
from zkpy.shell.properties import Properties
from zkpy.shell.security import SHARED_VARIABLE, Login
from zkpy.state.identities import LoginError

Begin = Callable[[str], Initiator]


def read_login(jaas_file: str, properties: Properties) -> Login | None:
    """Raises ConfigError."""
    properties.refuse("zookeeper.fips-mode")
    name = properties.text("zookeeper.sasl.clientconfig")
    sections = read_jaas(jaas_file, {key: entry.value for key, entry in properties.entries.items()})
    section = sections.get(name or "Client")
    if not section:
        if not name and properties.entries["java.security.auth.login.config"].source == SHARED_VARIABLE:
            return None
        raise ConfigError(f"{jaas_file}: has no section '{name or 'Client'}'")
    if len(section) > 1:
        raise ConfigError(f"{section[1].place}: a client's section takes one login module")
    module = section[0]
    service_principal = _read_service_principal(properties, module)
    krb5_conf = properties.text("java.security.krb5.conf")
    if module.class_name.endswith(".Krb5LoginModule"):
        begin_with = _kerberos(module, krb5_conf)
        return _login(lambda host: begin_with(service_principal(host)))
    user, password = module.options.get("username"), module.options.get("password")
    if not user or password is None:
        raise ConfigError(f"{module.place}: needs a username and a password, or Krb5LoginModule")
    return _login(lambda _: DigestInitiator(user, password))


def _login(begin: Begin) -> Login:
    def login(host: str, exchange: Callable[[bytes], bytes]) -> str | None:
        try:
            initiator, token = begin(host), b""
            while not initiator.complete:
                if (answer := initiator.step(token)) is not None:
                    token = exchange(answer)
        except LoginError as error:
            return str(error)
        return None

    return login


def _read_service_principal(properties: Properties, module: Module) -> Callable[[str], str]:
    principal = properties.text("zookeeper.server.principal")
    service = properties.text("zookeeper.sasl.client.username") or "zookeeper"
    canonical = properties.switch("zookeeper.sasl.client.canonicalize.hostname", True)
    realm = properties.text("zookeeper.server.realm") or module.options.get("principal", "").partition("@")[2]

    def of_host(host: str) -> str:
        name = principal or f"{service}/{_canonical_name(host) if canonical else host}"
        return f"{name}@{realm}" if realm and "@" not in name else name

    return of_host


def _canonical_name(host: str) -> str:
    try:
        return socket.gethostbyaddr(host)[0]
    except OSError:
        return host


def _kerberos(module: Module, krb5_conf: str) -> Begin:
    """What it returns takes the server's principal."""
    if module.options.get("useKeyTab", "").lower() == "true" and (keytab := keytab_of([module], krb5_conf)):
        return keytab.initiator
    if module.options.get("useTicketCache", "").lower() != "true":
        raise ConfigError(f"{module.place}: a Kerberos login needs useKeyTab=true or useTicketCache=true")
    prepare_kerberos(module, krb5_conf)
    import gssapi

    from zkpy.auth import kerberos

    cache, user = module.options.get("ticketCache"), module.options.get("principal")

    def begin(service_principal: str) -> Initiator:
        kind = gssapi.NameType.kerberos_principal
        try:
            credentials = gssapi.Credentials(
                name=gssapi.Name(str(user), kind) if user else None,
                usage="initiate",
                store={"ccache": str(cache)} if cache else None,
            )
        except gssapi.exceptions.GSSError as error:
            raise LoginError(f"Kerberos says: {error}") from None
        context = gssapi.SecurityContext(
            name=gssapi.Name(service_principal, kind),
            creds=credentials,
            mech=gssapi.MechType.kerberos,
            flags=[gssapi.RequirementFlag.mutual_authentication, gssapi.RequirementFlag.integrity],
            usage="initiate",
        )
        return kerberos.GssapiInitiator(context)

    return begin
