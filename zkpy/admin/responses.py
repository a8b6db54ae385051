"""JSON responses, for commands and routes alike."""

import asyncio
from contextlib import aclosing, suppress

from aiohttp import web

from zkpy.admin.call import Fields
from zkpy.admin.json_text import json_pieces
from zkpy.admin.slices import sliced

JSON = "application/json"


def json_response(fields: Fields, status: int = 200) -> web.Response:
    """For a short answer."""
    return web.Response(status=status, text="".join(json_pieces(fields)), content_type=JSON)


async def stream_json(request: web.Request, fields: Fields, turns: asyncio.Semaphore) -> web.StreamResponse:
    """For an answer that can be long."""
    response = web.StreamResponse(headers={"Content-Type": f"{JSON}; charset=utf-8"})
    with suppress(ConnectionError):
        async with aclosing(sliced(json_pieces(fields), turns)) as chunks:
            await response.prepare(request)
            async for chunk in chunks:
                await response.write(chunk)
    return response
