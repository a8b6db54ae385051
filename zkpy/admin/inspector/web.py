"""The inspector's routes: the page's files, and the JSON that it and `zkpy inspect` ask for."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import cache, partial
from importlib.resources import files
from typing import Any

from aiohttp import web

from zkpy.admin.call import Access, Call, Fields
from zkpy.admin.inspector import locks, members, sessions, tree
from zkpy.admin.inspector.arguments import RequestError
from zkpy.admin.responses import json_response, stream_json
from zkpy.admin.route import Route

_Answerer = Callable[[Call], Coroutine[Any, Any, Fields]]

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_PAGE_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}
_CALLER_CHECK_S = 0.25


@cache
def _page_files() -> dict[str, bytes]:
    folder = files(__package__) / "page"
    return {
        each.name: each.read_bytes() for each in folder.iterdir() if each.name.rpartition(".")[2] in _TYPES
    }


async def _to_page(request: web.Request, call: Call) -> web.Response:
    return web.Response(status=302, headers={"Location": "ui/"})


async def _page_file(request: web.Request, call: Call) -> web.Response:
    name = request.match_info["file"] or "index.html"
    if (body := (await asyncio.to_thread(_page_files)).get(name)) is None:
        raise web.HTTPNotFound
    kind = _TYPES[name.rpartition(".")[2]]
    return web.Response(body=body, content_type=kind, charset="utf-8", headers=_PAGE_HEADERS)


async def _nothing_more(call: Call) -> Fields:
    return {}


async def _serve(answerer: _Answerer, request: web.Request, call: Call) -> web.StreamResponse:
    view, work = call.view, asyncio.create_task(answerer(call))
    try:
        # aiohttp lets a handler run on when its caller has gone, and searches would pile up.
        while not (await asyncio.wait([work], timeout=_CALLER_CHECK_S))[0]:
            if request.transport is None:
                raise web.HTTPRequestTimeout
        fields = work.result()
    except RequestError as error:
        return json_response({"error": str(error)}, error.status)
    finally:
        work.cancel()
    about: Fields = {
        "server_id": view.config.server_id,
        "access": call.access.name.lower(),
        "obstacle": view.obstacle,
        "time_ms": view.replica.clock.wall_ms(),
    }
    # What anybody may ask for is short, and must not wait for a turn behind long answers.
    if answerer in (_nothing_more, members.ensemble):
        return json_response(about | fields)
    return await stream_json(request, about | fields, view.listings)


def _api(name: str, access: Access, answerer: _Answerer, method: str = "GET") -> Route:
    return Route(method, f"/ui/api/{name}", access, partial(_serve, answerer))


ROUTES = (
    Route("GET", "/ui", Access.OPEN, _to_page, needs_data=False),
    Route("GET", "/ui/{file:[a-z.]*}", Access.OPEN, _page_file, needs_data=False),
    _api("server", Access.OPEN, _nothing_more),
    _api("ensemble", Access.OPEN, members.ensemble),
    _api("znode", Access.LOCAL, tree.znode),
    _api("children", Access.LOCAL, tree.children),
    _api("find", Access.LOCAL, tree.find_by_name),
    _api("find-data", Access.TRUSTED, tree.find_by_data),
    _api("locks", Access.LOCAL, locks.locks),
    _api("sessions", Access.LOCAL, sessions.listing),
    _api("session", Access.LOCAL, sessions.detail),
    _api("ended", Access.LOCAL, sessions.endings),
    _api("end-session", Access.TRUSTED, sessions.end, "POST"),
)
