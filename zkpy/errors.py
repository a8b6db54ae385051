"""Failures that several layers have in common."""

from collections.abc import Callable
from typing import Any

from msgspec import DecodeError, msgpack


class InvariantError(Exception):
    """A state that the design rules out. Carrying on could spread it."""


class MalformedError(ValueError):
    """Bytes from a peer or a file that are not what they should be."""


def decoder(kind: Any) -> Callable[[bytes], Any]:
    """Decodes MessagePack as `kind`, and has one way to fail where msgspec has three."""
    decode = msgpack.Decoder(kind).decode

    def checked(data: bytes) -> Any:
        try:
            return decode(data)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise MalformedError(str(error)) from error

    return checked
