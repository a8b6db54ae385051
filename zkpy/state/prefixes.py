"""Finding which of a set of paths enclose another."""

from zkpy.wire.paths import ROOT


class PrefixLengths:
    """The lengths of the paths in a set.

    Cutting out every ancestor of a deep path would take quadratic time, and a trie would spend a dict on
    each component. With this, only the ancestors as long as some member are cut out and looked up.
    """

    __slots__ = ("_counts",)

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}

    def add(self, path: bytes) -> None:
        self._counts[len(path)] = self._counts.get(len(path), 0) + 1

    def remove(self, path: bytes) -> None:
        if remaining := self._counts.pop(len(path)) - 1:
            self._counts[len(path)] = remaining

    def candidates(self, path: bytes) -> list[bytes]:
        """Those of `path` and its ancestors that may be in the set, nearest first."""
        found = []
        length = len(path)
        while length > 1:
            if length in self._counts:
                found.append(path[:length])
            length = path.rfind(b"/", 0, length)
        if 1 in self._counts:
            found.append(ROOT)
        return found
