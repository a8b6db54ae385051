"""Java's own key store format, JKS."""

from hashlib import sha1
from io import BytesIO
from typing import NamedTuple

from zkpy.auth.der import elements

MAGIC = bytes.fromhex("feedfeed")
_KEY_ENTRY, _CERTIFICATE_ENTRY = 1, 2
_HASH_BYTES = 20


class JksEntry(NamedTuple):
    sealed_key: bytes | None  # None in a trusted certificate's entry
    chain: list[bytes]  # DER


def read_jks(data: bytes, password: str) -> list[JksEntry]:
    """Raises ValueError."""
    body, checksum = data[:-_HASH_BYTES], data[-_HASH_BYTES:]
    if sha1(_encoded(password) + b"Mighty Aphrodite" + body).digest() != checksum:
        raise ValueError("the password is wrong, or the file is damaged")
    stream = BytesIO(body)

    def take(size: int) -> bytes:
        if len(taken := stream.read(size)) < size:
            raise ValueError("the file is cut short")
        return taken

    def number(size: int = 4) -> int:
        return int.from_bytes(take(size))

    def certificate() -> bytes:
        take(number(2))  # "X.509"
        return take(number())

    if (take(4), number()) != (MAGIC, 2):
        raise ValueError("not version 2 of JKS")
    entries = []
    for _ in range(number()):
        kind = number()
        take(number(2) + 8)  # the alias and the date
        if kind == _KEY_ENTRY:
            entries.append(JksEntry(take(number()), [certificate() for _ in range(number())]))
        elif kind == _CERTIFICATE_ENTRY:
            entries.append(JksEntry(None, [certificate()]))
        else:
            raise ValueError(f"an entry of the unknown kind {kind}")
    return entries


def unseal_key(sealed_key: bytes, password: str) -> bytes:
    """The key as PKCS#8. It lies between a salt and a checksum, XORed with a chain of hashes."""
    (info,) = elements(sealed_key)
    _algorithm, (_, sealed, _) = elements(info.content)
    block, secret = sealed[:_HASH_BYTES], _encoded(password)
    hidden, stream = sealed[_HASH_BYTES:-_HASH_BYTES], bytearray()
    while len(stream) < len(hidden):
        stream += (block := sha1(secret + block).digest())
    key = bytes(a ^ b for a, b in zip(hidden, stream, strict=False))
    if sha1(secret + key).digest() != sealed[-_HASH_BYTES:]:
        raise ValueError("the key's password differs from the store's")
    return key


def _encoded(password: str) -> bytes:
    return password.encode("utf-16-be", "surrogatepass")
