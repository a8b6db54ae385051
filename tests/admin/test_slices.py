import asyncio
import json

from zkpy.admin.json_text import Pairs, json_pieces
from zkpy.admin.slices import sliced


def test_the_loop_turns_between_slices_even_of_pieces_that_are_empty():
    made, seen = [], set()

    async def main():
        async def look():
            while True:
                seen.add(len(made))
                await asyncio.sleep(0)

        task = asyncio.create_task(look())
        pieces = (made.append(None) or "" for _ in range(100_000))
        assert not any([chunk async for chunk in sliced(pieces, asyncio.Semaphore())])
        task.cancel()

    asyncio.run(main())
    assert len(seen) > 20


def test_json_is_laid_out_as_the_admin_servers():
    value = {"a": iter([{"b": 1}, {}]), "c": Pairs([(1, ['"\n']), (2, None)]), "d": [], "error": None}
    text = "".join(json_pieces(value))
    assert json.loads(text) == {"a": [{"b": 1}, {}], "c": {"1": ['"\n']}, "d": [], "error": None}
    assert text.startswith('{\n  "a" : [ {\n    "b" : 1\n  }, { } ],\n')
    assert text.endswith('  "d" : [ ],\n  "error" : null\n}')
