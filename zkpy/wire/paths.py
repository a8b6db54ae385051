"""Znode paths, which stay UTF-8 bytes from the request to the tree."""

import re
from typing import Final

ROOT: Final = b"/"

# ZooKeeper refuses UTF-16 surrogates, and with them all that lies above U+FFFF.
_FORBIDDEN_CHARACTER: Final = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\uf8ff\ufff0-\U0010ffff]")
_FORBIDDEN_COMPONENT: Final = re.compile(r"/\.?\.?(?:/|\Z)")


def is_valid(path: bytes) -> bool:
    # Broken UTF-8 becomes U+FFFD, which is forbidden.
    text = path.decode(errors="replace")
    return text == "/" or (
        text[:1] == "/" and not _FORBIDDEN_CHARACTER.search(text) and not _FORBIDDEN_COMPONENT.search(text)
    )


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0] or ROOT
