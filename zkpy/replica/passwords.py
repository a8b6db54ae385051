"""Session passwords as Apache ZooKeeper makes them. It stores none: each follows from the session's id."""

from typing import Final

PASSWORD_BYTES: Final = 16

_SECRET: Final = 0xB3415C00
# The generator that java.util.Random specifies.
_MULTIPLIER: Final = 0x5DEECE66D
_INCREMENT: Final = 11
_MASK: Final = 2**48 - 1


def apache_password(session_id: int) -> bytes:
    seed = (session_id ^ _SECRET ^ _MULTIPLIER) & _MASK
    password = b""
    while len(password) < PASSWORD_BYTES:
        seed = (seed * _MULTIPLIER + _INCREMENT) & _MASK
        password += (seed >> 16).to_bytes(4, "little")
    return password
