"""Both sides of SASL GSSAPI (RFC 4752), with no protection of later traffic. Needs the `kerberos` extra."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gssapi
from gssapi.exceptions import GeneralError, GSSError

from zkpy.auth.jaas import Module
from zkpy.config.entry import ConfigError
from zkpy.state.identities import LoginError

_NO_SECURITY_LAYER = b"\x01\0\0\0"
_TOKEN_BYTES_MAX = 128 << 10  # Active Directory's tickets reach 64 KiB.
_KERBEROS = gssapi.MechType.kerberos


def use_krb5_conf(path: str) -> None:
    """The library has one config for the whole process."""
    if not os.access(path, os.R_OK):
        raise ConfigError(f"java.security.krb5.conf: {path}: cannot be read")
    os.environ["KRB5_CONFIG"] = path


def default_realm() -> str:
    try:
        return str(_principal("anyone").canonicalize(_KERBEROS)).partition("@")[2]
    except GSSError:
        return ""


class Keytab:
    """The keys that a Krb5LoginModule entry names. Making one asks no KDC, and may raise ConfigError."""

    def __init__(self, module: Module) -> None:
        options = module.options
        if options.get("useKeyTab", "").lower() != "true" or not options.get("principal"):
            raise ConfigError(
                f"{module.place}: a server's Kerberos login needs useKeyTab=true and a principal"
            )
        path = options.get("keyTab", "").removeprefix("file:")
        self._path = path and f"FILE:{os.path.abspath(path)}"
        try:
            self._name = None if options["principal"] == "*" else _principal(options["principal"])
            self._accepting = self._credentials("accept", {"keytab": self._path} if path else None)
        except (GSSError, UnicodeError) as error:
            where = f"{options['principal']} in {path or 'the default keytab'}"
            raise ConfigError(f"{module.place}: no usable key for {where}: {_cause(error)}") from None

    def acceptor(self, binding: bytes = b"") -> "GssapiAcceptor":
        """It refuses a ticket that was sent with another `binding`."""
        bindings = _bindings(binding)
        return GssapiAcceptor(
            gssapi.SecurityContext(creds=self._accepting, usage="accept", channel_bindings=bindings)
        )

    def initiator(self, service_principal: str, binding: bytes = b"") -> "GssapiInitiator":
        """This call and the first step may wait for the KDC, so keep them off the loop. Raises LoginError."""
        store = {"ccache": f"MEMORY:zkpy-{self._name}"} | (
            {"client_keytab": self._path} if self._path else {}
        )
        with _as_login_error():
            context = gssapi.SecurityContext(
                name=_principal(service_principal),
                creds=self._credentials("initiate", store),
                mech=_KERBEROS,
                flags=[gssapi.RequirementFlag.mutual_authentication, gssapi.RequirementFlag.integrity],
                usage="initiate",
                channel_bindings=_bindings(binding),
            )
        return GssapiInitiator(context)

    def _credentials(self, usage: str, store: dict[str, str] | None) -> Any:
        return gssapi.Credentials(name=self._name, usage=usage, mechs=[_KERBEROS], store=store)


class GssapiAcceptor:
    def __init__(self, context: Any) -> None:
        self.name: str | None = None
        self._context = context
        context.__DEFER_STEP_ERRORS__ = False
        self._established = self._offered = False

    def step(self, token: bytes) -> bytes | None:
        if len(token) > _TOKEN_BYTES_MAX:
            raise LoginError(f"a Kerberos token of {len(token)} bytes, and the limit is {_TOKEN_BYTES_MAX}")
        context = self._context
        with _as_login_error():
            if not self._established:
                if not token:
                    raise LoginError("this server expects GSSAPI, which starts with a ticket")
                answer: bytes | None = context.step(token)
                self._established = context.complete
                if answer or not self._established:
                    return answer
            if not self._offered:
                self._offered = True
                return bytes(context.wrap(_NO_SECURITY_LAYER, False).message)
            # An authzid may follow the choice, and is never believed.
            choice = context.unwrap(token).message
            if len(choice) < 4 or choice[0] != _NO_SECURITY_LAYER[0]:
                raise LoginError("it asks for a SASL security layer; use TLS for that")
            name = bytes(context.initiator_name).decode()
        if name.startswith("WELLKNOWN/ANONYMOUS@"):
            raise LoginError("its ticket is anonymous")
        self.name = name
        return None


class GssapiInitiator:
    """Its first step takes an empty token. It is `complete` once it has returned its last one."""

    def __init__(self, context: Any) -> None:
        self.complete = False
        self._context = context
        context.__DEFER_STEP_ERRORS__ = False

    def step(self, token: bytes) -> bytes | None:
        context = self._context
        with _as_login_error():
            if not context.complete:
                return context.step(token or None) or b""
            offer = context.unwrap(token).message
            if len(offer) != 4 or not offer[0] & _NO_SECURITY_LAYER[0]:
                raise LoginError("the other side demands a SASL security layer")
            self.complete = True
            return bytes(context.wrap(_NO_SECURITY_LAYER, False).message)


def _bindings(binding: bytes) -> Any:
    return gssapi.raw.ChannelBindings(application_data=binding) if binding else None


def _principal(name: str) -> Any:
    return gssapi.Name(str(name), gssapi.NameType.kerberos_principal)


@contextmanager
def _as_login_error() -> Iterator[None]:
    try:
        yield
    except (GSSError, GeneralError, UnicodeError) as error:
        raise LoginError(f"Kerberos says: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    return str(error)[:500]
