"""The admin port's pages besides the command table's. To add one, add a row to ROUTES."""

import asyncio
from importlib import import_module

from aiohttp import web

from zkpy.admin import snapshots
from zkpy.admin.call import Access, Call
from zkpy.admin.inspector import web as inspector
from zkpy.admin.route import Route


async def livez(request: web.Request, call: Call) -> web.Response:
    return web.Response(text="ok\n")


async def readyz(request: web.Request, call: Call) -> web.Response:
    obstacle = "stopping" if call.view.replica.peer.retiring else call.view.obstacle
    return web.Response(status=503 if obstacle else 200, text=f"{obstacle or 'ok'}\n")


async def metrics(request: web.Request, call: Call) -> web.Response:
    prometheus = await asyncio.to_thread(import_module, "zkpy.admin.prometheus")
    return web.Response(
        body=prometheus.exposition(call.view), headers={"Content-Type": prometheus.CONTENT_TYPE}
    )


METRICS = Route("GET", "/metrics", Access.OPEN, metrics, needs_data=False)

ROUTES = (
    Route("GET", "/livez", Access.OPEN, livez, needs_data=False),
    Route("GET", "/readyz", Access.OPEN, readyz, needs_data=False),
    METRICS,
    *snapshots.ROUTES,
    *inspector.ROUTES,
)
