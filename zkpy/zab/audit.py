"""Comparing the replicas' digests at one zxid, to find any that differs from a quorum."""

from collections.abc import Callable


class Tally:
    def __init__(self, zxid: int, is_quorum: Callable[[set[int]], bool]) -> None:
        self.zxid = zxid
        self._is_quorum = is_quorum
        self._by_digest: dict[int, set[int]] = {}

    def add(self, server_id: int, digest: int) -> None:
        self._by_digest.setdefault(digest, set()).add(server_id)

    @property
    def unanimous(self) -> bool:
        return len(self._by_digest) <= 1

    def take_outliers(self) -> list[int]:
        """The servers that a quorum contradicts, each named once."""
        for digest, agreeing in self._by_digest.items():
            if self._is_quorum(agreeing):
                outliers = set[int]().union(*self._by_digest.values()) - agreeing
                self._by_digest = {digest: agreeing}
                return sorted(outliers)
        return []
