"""Rates, from two readings of counters that the server keeps anyway. Nothing is read while nobody looks."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K")

_FRESH_S = 0.5  # Callers within this time share a reading.
_STALE_S = 10.0  # An older one would give a mean over too long a time,
_FIRST_GAP_S = 0.25  # so two are taken this far apart.


class Rates(Generic[K]):
    def __init__(self, read: Callable[[], Awaitable[Mapping[K, float]]]) -> None:
        self._read = read
        self._lock = asyncio.Lock()
        self._before: Mapping[K, float] = {}
        self._now: Mapping[K, float] = {}
        self._before_s = self._now_s = -math.inf

    async def refresh(self) -> None:
        now_s = asyncio.get_running_loop().time
        async with self._lock:
            if now_s() > self._now_s + _FRESH_S:
                await self._take(now_s)
            if self._now_s > self._before_s + _STALE_S:
                await asyncio.sleep(_FIRST_GAP_S)
                await self._take(now_s)

    async def _take(self, now_s: Callable[[], float]) -> None:
        reading = await self._read()
        self._before, self._before_s, self._now, self._now_s = self._now, self._now_s, reading, now_s()

    def per_s(self, key: K) -> float:
        now, before = self._now.get(key, 0), self._before.get(key, 0)
        # A counter that has fallen was reset.
        return (now - before if now >= before else now) / (self._now_s - self._before_s)
