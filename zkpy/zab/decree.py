"""The batches, and the part of a snapshot, that speak to Zab itself."""

from collections.abc import Callable
from typing import Final

from msgspec import Struct, msgpack

from zkpy.config.membership import Membership
from zkpy.errors import decoder
from zkpy.zab.records import Batch

# No payload of the state machine may start with this byte. No msgpack does.
_MARK: Final = b"\xc1"


class Decree(Struct, frozen=True):
    ensemble_id: bytes = b""  # The first to be committed binds.
    membership: Membership | None = None
    payload: bytes = b""  # For the state machine.

    def encode(self) -> bytes:
        return _MARK + msgpack.encode(self)

    @staticmethod
    def decode(encoded: bytes) -> "Decree":
        return _decode(encoded[1:])


_decode: Callable[[bytes], Decree] = decoder(Decree)


def for_machine(batch: Batch, decree: Decree | None) -> Batch:
    return batch if decree is None else Batch(batch.previous, batch.zxid, decree.payload)


def decree_in(batch: Batch) -> Decree | None:
    return Decree.decode(batch.payload) if batch.payload[:1] == _MARK else None
