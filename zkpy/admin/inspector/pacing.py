"""Long work as a generator that yields wherever it may pause, so that clients are served in between."""

import asyncio
import time
from collections.abc import Generator, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Work = Generator[None, None, T]

_SLICE_S = 0.002
_CHUNK = 250
_CHUNK_BYTES = 128 << 10


async def paced(work: Work[T], turns: asyncio.Semaphore) -> T:
    """The state may change at each pause, so work looks up again whatever it has captured the key of."""
    async with turns:
        try:
            while True:
                until_s = time.perf_counter() + _SLICE_S
                while time.perf_counter() < until_s:
                    next(work)
                await asyncio.sleep(0)
        except StopIteration as end:
            result: T = end.value
            return result


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))


def path_chunks(paths: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    """Also bounded in bytes, since a path can take a megabyte."""
    for chunk in chunks(paths):
        if sum(map(len, chunk)) <= _CHUNK_BYTES:
            yield chunk
        else:
            yield from ([path] for path in chunk)


def keep_least(least: list[Any], candidates: Sequence[Any], count: int) -> None:
    """Merges into a sorted list of at most `count`. So a page of a large set needs no sort of it all."""
    if len(least) == count:
        worst = least[-1]
        candidates = [each for each in candidates if each < worst]
    if candidates:
        least += candidates
        least.sort()
        del least[count:]
