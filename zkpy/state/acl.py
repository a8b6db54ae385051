"""Access control lists: which are valid, and whom they let do what.

An ACL travels and is stored as its jute vector. `Acl` is that vector indexed, so that a check costs the
same however long the list is.
"""

from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Final
from weakref import WeakValueDictionary

from zlib_ng.zlib_ng import crc32

from zkpy.state.identities import SUPER, Identities, Identity, peer_address
from zkpy.state.rules import Rules
from zkpy.wire import codes
from zkpy.wire.jute import Reader, pack_int, pack_string, skip_buffer, unpack_int

READ: Final = 1
WRITE: Final = 2
CREATE: Final = 4
DELETE: Final = 8
ADMIN: Final = 16
ALL: Final = 31

ENTRIES_MAX: Final = 2000  # Checking and indexing a list cannot be interrupted.
# What the `auth` entries of one list may expand to. A few bytes of request could otherwise log megabytes.
AUTH_EXPANSION_BYTES_MAX: Final = 8 * 1024

_Networks = dict[tuple[int, int], dict[int, int]]  # (IP version, host bits) -> network number -> permissions

_ANYONE: Final = Identity("world", "anyone")
_SASL_SUPER: Final = Identity("sasl", "super")
_LOGIN_SCHEMES: Final = frozenset({"digest", "sasl", "x509"})


def _pack_entry(permissions: int, identity: Identity) -> bytes:
    return pack_int(permissions) + pack_string(identity.scheme) + pack_string(identity.id)


def _pack_entries(entries: list[bytes]) -> bytes:
    return pack_int(len(entries)) + b"".join(entries)


OPEN_ACL: Final = _pack_entries([_pack_entry(ALL, _ANYONE)])
READ_ONLY_ACL: Final = _pack_entries([_pack_entry(READ, _ANYONE)])


def acl_at(buffer: bytes, start: int, end: int) -> bytes:
    """The ACL vector at `start`, still encoded."""
    if buffer.startswith(OPEN_ACL, start, end):
        return OPEN_ACL
    reader = Reader(buffer, start, end)
    for _ in range(reader.read_int()):
        reader.offset = skip_buffer(buffer, skip_buffer(buffer, reader.offset + 4, end), end)
    return buffer[start : reader.offset]


def read_acl(reader: Reader) -> bytes:
    encoded = acl_at(reader.buffer, reader.offset, reader.end)
    reader.offset += len(encoded)
    return encoded


def _entries(encoded: bytes) -> Iterator[tuple[int, str | None, str | None]]:
    reader = Reader(encoded)
    for _ in range(reader.read_int()):
        yield reader.read_int(), reader.read_string(), reader.read_string()


def _masked(identity: Identity) -> Identity:
    return (
        Identity("digest", identity.id.partition(":")[0] + ":x") if identity.scheme == "digest" else identity
    )


def stored_entries(encoded: bytes) -> Iterator[tuple[int, Identity]]:
    for permissions, scheme, name in _entries(encoded):
        yield permissions, Identity(scheme or "", name or "")


def _network(text: str) -> IPv4Network | IPv6Network | None:
    address, slash, bits = text.partition("/")
    # Python also takes zones, dotted tails and netmasks; ZooKeeper does not.
    if "%" in address or (":" in address and "." in address) or (slash and not bits.isdecimal()):
        return None
    try:
        return ip_network(text, strict=False)
    except ValueError:
        return None


def _is_known(rules: Rules, scheme: str) -> bool:
    return (
        scheme in ("world", "ip")
        or scheme in rules.extra_schemes
        or (scheme == "digest" and rules.digest_enabled)
    )


def _is_valid(identity: Identity) -> bool:
    match identity.scheme:
        case "world":
            return identity == _ANYONE
        case "digest":
            return identity.id.rstrip(":").count(":") == 1
        case "ip":
            return _network(identity.id) is not None
        case "x509":
            return "=" in identity.id
        case "sasl":
            before_realm, at, realm = identity.id.partition("@")
            is_principal = before_realm.count("/") <= 1 and "/" not in realm and "@" not in realm
            return is_principal if at else bool(identity.id)
        case _:
            return False


def _trips_on_null(entries: list[tuple[int, str | None, str | None]]) -> bool:
    """Whether ZooKeeper's search for duplicates fails: it cannot compare a null with an earlier entry."""
    schemes_by_permissions: dict[int, set[str | None]] = {}
    for permissions, scheme, name in entries:
        earlier = schemes_by_permissions.setdefault(permissions, set())
        if (scheme is None and earlier) or (name is None and scheme in earlier):
            return True
        earlier.add(scheme)
    return False


def resolve(rules: Rules, requested: bytes, identities: Identities) -> bytes | int:
    """The ACL to store for the one that a client sent, or an error code."""
    if requested == OPEN_ACL:
        return OPEN_ACL
    if unpack_int(requested, 0)[0] > ENTRIES_MAX:
        return codes.INVALID_ACL
    listed = list(_entries(requested))
    if _trips_on_null(listed):
        return codes.MARSHALLING_ERROR
    entries = []
    expansion_bytes = 0
    # Duplicates go before `auth` is expanded, so expanding may leave some.
    for permissions, scheme, name in dict.fromkeys(listed):
        if scheme == "auth":
            logins = [_pack_entry(permissions, held) for held in identities if held.scheme in _LOGIN_SCHEMES]
            expansion_bytes += sum(map(len, logins))
            if not logins or expansion_bytes > AUTH_EXPANSION_BYTES_MAX:
                return codes.INVALID_ACL
            entries += logins
        elif scheme is None or not _is_known(rules, scheme):
            return codes.INVALID_ACL
        elif name is None:
            return codes.MARSHALLING_ERROR
        elif _is_valid(identity := Identity(scheme, name)):
            entries.append(_pack_entry(permissions, identity))
        else:
            return codes.INVALID_ACL
    return _pack_entries(entries) if entries else codes.INVALID_ACL


class Acl:
    """A stored ACL. Hot paths test `everyone` themselves, and call `allows` only if that is not enough."""

    __slots__ = (
        "__weakref__",
        "_any_sasl",
        "_grants",
        "_indexed_networks",
        "checksum",
        "encoded",
        "everyone",
    )

    def __init__(self, encoded: bytes) -> None:
        self.encoded = encoded
        self.checksum = crc32(encoded)
        self.everyone = 0
        self._any_sasl = 0
        self._grants: dict[Identity, int] = {}
        self._indexed_networks: _Networks | None = None
        for permissions, identity in stored_entries(encoded):
            if identity == _ANYONE:
                self.everyone |= permissions
            else:
                self._grants[identity] = self._grants.get(identity, 0) | permissions
                if identity.scheme == "sasl":
                    self._any_sasl |= permissions

    def _networks(self) -> _Networks:
        """Parsing addresses is slow, and applying a transaction cannot take turns as a request can."""
        if self._indexed_networks is None:
            self._indexed_networks = {}
            for identity, permissions in self._grants.items():
                if identity.scheme == "ip" and (network := _network(identity.id)):
                    host_bits = network.max_prefixlen - network.prefixlen
                    numbers = self._indexed_networks.setdefault((network.version, host_bits), {})
                    number = int(network.network_address) >> host_bits
                    numbers[number] = numbers.get(number, 0) | permissions
        return self._indexed_networks

    def allows(self, rules: Rules, identities: Identities, permissions: int) -> bool:
        """Whether any of the identities has any of the permissions."""
        if self.everyone & permissions or rules.skip_acl:
            return True
        return any(self._granted_to(identity) & permissions for identity in identities)

    def _granted_to(self, identity: Identity) -> int:
        if identity.scheme != "ip":
            if identity == SUPER:
                return ALL
            return self._any_sasl if identity == _SASL_SUPER else self._grants.get(identity, 0)
        granted = 0
        if (networks := self._networks()) and (address := peer_address(identity.id)):
            for (version, host_bits), numbers in networks.items():
                if version == address.version:
                    granted |= numbers.get(int(address) >> host_bits, 0)
        return granted

    def masked(self) -> bytes:
        """The list without its password hashes, for those who lack ADMIN."""
        entries = stored_entries(self.encoded)
        return _pack_entries(
            [_pack_entry(permissions, _masked(identity)) for permissions, identity in entries]
        )


class AclTable:
    """One `Acl` for each distinct list, for as long as something refers to it."""

    __slots__ = ("_in_use", "open")

    def __init__(self) -> None:
        self.open = Acl(OPEN_ACL)
        self._in_use: WeakValueDictionary[bytes, Acl] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._in_use) + 1

    def intern(self, encoded: bytes) -> Acl:
        if encoded == OPEN_ACL:
            return self.open
        acl = self._in_use.get(encoded)
        if acl is None:
            acl = self._in_use[encoded] = Acl(encoded)
        return acl
