"""How the admin port reaches the other members, which do not know each other's admin ports or tokens."""

from collections.abc import Set
from typing import Protocol


class NoAnswerError(Exception):
    """Its text says why, as in "there is no link to it"."""


class Peers(Protocol):
    def linked(self) -> Set[int]: ...

    async def ask(self, server_id: int, question: bytes, limit_s: float) -> bytes:
        """This server can be asked like any other. Raises NoAnswerError."""
        ...
