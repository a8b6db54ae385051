"""Making a long answer a slice at a time, so that clients are served in between."""

import asyncio
from collections.abc import AsyncGenerator, Iterable

_SLICE_CHARACTERS = 32 << 10
_PIECE_CHARACTERS = 8  # What a piece costs though it is empty.


async def sliced(pieces: Iterable[str], turns: asyncio.Semaphore) -> AsyncGenerator[bytes, None]:
    """A short answer comes as one chunk. Close the generator, since it holds one of the turns."""
    async with turns:
        gathered, size = [], 0
        for piece in pieces:
            gathered.append(piece)
            size += len(piece) + _PIECE_CHARACTERS
            if size >= _SLICE_CHARACTERS:
                yield "".join(gathered).encode(errors="replace")
                gathered, size = [], 0
                await asyncio.sleep(0)
        yield "".join(gathered).encode(errors="replace")
