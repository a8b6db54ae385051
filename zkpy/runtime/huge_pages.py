"""Moving a large tree into huge pages, on Linux 6.1 or later.

The kernel frees a killed process's memory, page by page, before it closes its sockets. With small pages
that delay, and so the election after a leader's death, would grow with the tree.
"""

import asyncio
import re
import sys
from collections.abc import Callable
from contextlib import suppress

_INTERVAL_S = 0.25
_GROWTH_BYTES = 8 << 20
_MADV_COLLAPSE = 25
_HUGE_PAGE_BYTES = 2 << 20
_REGION_BYTES_MIN = 16 << 20  # More than a thread's stack, which is mostly untouched.
_ANONYMOUS = re.compile(r"^(\w+)-(\w+) rw-p \w+ \S+ 0 *(?:\[heap\])?$", re.MULTILINE)


async def follow(size_bytes: Callable[[], int]) -> None:
    packed_bytes = 0
    while sys.platform == "linux":
        await asyncio.sleep(_INTERVAL_S)
        packed_bytes = min(packed_bytes, size := size_bytes())
        if size > packed_bytes + max(_GROWTH_BYTES, packed_bytes // 50):
            packed_bytes = size
            await asyncio.to_thread(_collapse)


def _collapse() -> None:
    """Changes no content, and a refusal by the kernel costs nothing but the delay."""
    import ctypes

    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    with suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
        for first, last in _ANONYMOUS.findall(maps.read()):
            start, end = int(first, 16), int(last, 16)
            if end - start >= _REGION_BYTES_MIN:
                # One at a time, since the kernel gives up at the first that it cannot do.
                for page in range(
                    start + -start % _HUGE_PAGE_BYTES, end - _HUGE_PAGE_BYTES + 1, _HUGE_PAGE_BYTES
                ):
                    madvise(page, _HUGE_PAGE_BYTES, _MADV_COLLAPSE)
