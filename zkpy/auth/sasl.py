"""From a JAAS section to a SASL mechanism: Kerberos if the section has its module, else DIGEST-MD5."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from zkpy.auth.digest_md5 import DigestAcceptor
from zkpy.auth.jaas import Module, read_jaas
from zkpy.auth.principals import ShortNames
from zkpy.config.entry import ConfigError, Entry
from zkpy.config.keys import SUPER_PASSWORD
from zkpy.config.model import Config
from zkpy.text import printable

if TYPE_CHECKING:
    from zkpy.auth.kerberos import Keytab
    from zkpy.replica.logins import SaslExchange


class ClientAcceptor(NamedTuple):
    begin: Callable[[], "SaslExchange"]
    short_name: Callable[[str], str]


def accounts_of(section: list[Module]) -> dict[str, str]:
    """Each `user_<name>` option, whatever the module's class."""
    return {
        option.removeprefix("user_"): password
        for module in section
        for option, password in module.options.items()
        if option.startswith("user_")
    }


def keytab_of(section: list[Module], krb5_conf: str | None) -> "Keytab | None":
    module = next((module for module in section if module.class_name.endswith(".Krb5LoginModule")), None)
    if module is None:
        return None
    prepare_kerberos(module, krb5_conf)
    from zkpy.auth.kerberos import Keytab

    return Keytab(module)


def prepare_kerberos(module: Module, krb5_conf: str | None) -> None:
    """Call before importing `zkpy.auth.kerberos` or gssapi. Raises ConfigError."""
    try:
        from zkpy.auth import kerberos
    except ImportError as error:
        cause = f"Kerberos needs the gssapi package, from the extra zkpy-server[kerberos] ({error})"
        raise ConfigError(f"{module.place}: {cause}") from None
    if krb5_conf:
        kerberos.use_krb5_conf(krb5_conf)


def client_acceptor(config: Config, path: str, warnings: list[str]) -> ClientAcceptor | None:
    """Raises ConfigError."""
    name = config.jaas_section or "Server"
    section = read_jaas(path, dict(config.jaas_properties)).get(name)
    if section is None:
        # The file may be there for peers or for zkCli alone.
        if config.jaas_section or "sasl" in config.required_schemes:
            raise ConfigError(f"{path}: has no section '{name}'")
        warnings.append(printable(f"{path}: has no section '{name}', so no client can log in by SASL"))
        return None
    begin: Callable[[], SaslExchange]
    keytab = keytab_of(section, config.krb5_conf)
    if config.sasl_super_password and (keytab or "super" not in accounts_of(section)):
        entry = Entry(SUPER_PASSWORD, "", config.sasl_super_password_place)
        cause = "uses Kerberos" if keytab else "has no user_super"
        warnings.append(entry.remark(f"has no effect: the section '{name}' of {path} {cause}"))
    if keytab:
        from zkpy.auth.kerberos import default_realm

        begin, realm = keytab.acceptor, default_realm()
    elif accounts := accounts_of(section):
        if config.sasl_super_password and "super" in accounts:
            accounts["super"] = config.sasl_super_password
        begin, realm = partial(DigestAcceptor, accounts), ""
    else:
        raise ConfigError(
            f"{path}: the section '{name}' has no user_NAME=\"password\" and no Krb5LoginModule"
        )
    names = ShortNames(
        config.auth_to_local, realm, config.remove_host_from_principal, config.remove_realm_from_principal
    )
    return ClientAcceptor(begin, names.shorten)
