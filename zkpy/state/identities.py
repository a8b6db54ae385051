"""Who a connection has shown itself to be."""

import base64
import hashlib
import logging
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Final

import msgspec

from zkpy.state.rules import Rules
from zkpy.wire.jute import MarshallingError, Reader

logger = logging.getLogger(__name__)

# Per connection.
IDENTITIES_MAX: Final = 256
IDENTITY_CHARACTERS_MAX: Final = 64 * 1024


class Identity(msgspec.Struct, frozen=True, array_like=True, gc=False):
    scheme: str
    id: str


Identities = tuple[Identity, ...]

SUPER: Final = Identity("super", "")


class LoginError(Exception):
    """A SASL exchange has failed. The message is for the log, so it holds no secret."""


class WrongEnsemble(Exception):
    """The client asks for another ensemble by name."""


@lru_cache(maxsize=4096)
def peer_address(address: str) -> IPv4Address | IPv6Address | None:
    """The address that `ip` ACLs are matched against. Cached, as parsing takes longer than a request."""
    try:
        parsed = ip_address(address.partition("%")[0])
    except ValueError:
        return None
    return parsed.ipv4_mapped or parsed if isinstance(parsed, IPv6Address) else parsed


@lru_cache(maxsize=4096)
def ip_identity(address: str) -> Identity:
    """The identity of a connection from `address` (no port), spelt as Java spells it."""
    parsed = peer_address(address)
    if isinstance(parsed, IPv6Address):
        return Identity("ip", ":".join(group.lstrip("0") or "0" for group in parsed.exploded.split(":")))
    return Identity("ip", str(parsed or address))


def authenticate(
    rules: Rules, identities: Identities, buffer: bytes, start: int, end: int
) -> Identities | None:
    """A connection's identities after the auth packet with this body, or None for AuthFailed.

    Raises WrongEnsemble.
    """
    reader = Reader(buffer, start, end)
    try:
        reader.read_int()
        scheme, credential = reader.read_string(), reader.read_string()
    except MarshallingError:
        return None
    if scheme == "ip" or (scheme == "x509" and any(held.scheme == "x509" for held in identities)):
        return identities
    if scheme == "ensemble" and scheme in rules.extra_schemes:
        if credential and rules.ensemble_names and credential not in rules.ensemble_names:
            raise WrongEnsemble(credential[:100])
        return identities
    if scheme != "digest" or not rules.digest_enabled or credential is None:
        return None

    # A wrong password is no failure: it is just another identity.
    digest = Identity("digest", digest_id(credential, rules.digest_algorithm))
    return joined(identities, (SUPER, digest) if digest.id == rules.super_digest else (digest,))


def digest_id(credential: str, algorithm: str) -> str:
    hashed = hashlib.new(algorithm, credential.encode()).digest()
    return f"{credential.partition(':')[0]}:{base64.b64encode(hashed).decode()}"


def joined(identities: Identities, gained: Identities) -> Identities | None:
    """None if that is more than a connection may hold."""
    held = tuple(dict.fromkeys(identities + gained))
    if len(held) > IDENTITIES_MAX or sum(len(identity.id) for identity in held) > IDENTITY_CHARACTERS_MAX:
        logger.warning(
            "Refused a login: a connection may hold %d identities, of %d characters in all",
            IDENTITIES_MAX,
            IDENTITY_CHARACTERS_MAX,
        )
        return None
    return held
