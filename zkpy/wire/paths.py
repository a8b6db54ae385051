"""Znode paths, which stay UTF-8 bytes from the request to the tree."""

import re
from typing import Final

ROOT: Final = b"/"

# ZooKeeper refuses UTF-16 surrogates, and with them all that lies above U+FFFF.
_FORBIDDEN_CHARACTER: Final = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\uf8ff\ufff0-\U0010ffff]")
_FORBIDDEN_NAMES: Final = frozenset({b"", b".", b".."})


def is_valid(path: bytes) -> bool:
    return path == ROOT or (
        path[:1] == ROOT and _FORBIDDEN_NAMES.isdisjoint(path[1:].split(b"/")) and is_valid_name(path)
    )


def is_valid_name(name: bytes) -> bool:
    """For the last component, which is all that is new in the child of a znode that exists."""
    # Broken UTF-8 becomes U+FFFD, which is forbidden.
    return name not in _FORBIDDEN_NAMES and not _FORBIDDEN_CHARACTER.search(name.decode("utf-8", "replace"))


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0] or ROOT
