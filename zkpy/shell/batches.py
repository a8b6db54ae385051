"""Cutting a long run of items into lists that fit a frame or a socket's buffer."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batches(
    items: Iterable[T], size: Callable[[T], int], bytes_max: int, count_max: int = 1000
) -> Iterator[list[T]]:
    """An item above `bytes_max` gets a list to itself."""
    batch: list[T] = []
    total = 0
    for item in items:
        item_bytes = size(item)
        if batch and (total + item_bytes > bytes_max or len(batch) == count_max):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += item_bytes
    if batch:
        yield batch
