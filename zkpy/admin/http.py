"""The AdminServer. Importing aiohttp takes 150 ms and 16 MB, so this waits for the first caller."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from zkpy.admin.call import Access, Call
from zkpy.admin.commands import BY_NAME, COMMANDS, is_whitelisted
from zkpy.admin.guard import Caller, access_of, judge
from zkpy.admin.json_text import json_pieces
from zkpy.admin.responses import JSON, json_response, stream_json
from zkpy.admin.route import Route
from zkpy.admin.routes import METRICS, ROUTES
from zkpy.admin.view import NOT_SERVING, ServerView

log = logging.getLogger(__name__)


class _LibraryLog(logging.LoggerAdapter[logging.Logger]):
    """Anybody can send a bad request, so it gets no traceback. Its bytes may hold a password."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        if isinstance(error := kwargs.get("exc_info"), HttpProcessingError):
            log.info("Refusing an HTTP request that cannot be parsed: %s", type(error).__name__)
        else:
            super().log(level, msg, *args, **kwargs)


async def _on_prepare(request: web.Request, response: web.StreamResponse) -> None:
    # One request a connection: nobody can queue more, and trust ends with the request that earned it.
    response.force_close()
    response.headers["Connection"] = "close"
    response.headers["Server"] = "zkpy"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers.setdefault("Cache-Control", "no-store")


class Site:
    def __init__(
        self, view: ServerView, token: str | None, caller_of: Callable[[object], Caller | None]
    ) -> None:
        """`caller_of` takes a transport."""
        self._view = view
        self._token = token
        self._caller_of = caller_of

    async def start(self, metrics_only: bool) -> web.AppRunner:
        app, base = web.Application(), self._view.config.admin_command_url
        app.on_response_prepare.append(_on_prepare)
        for route in (METRICS,) if metrics_only else ROUTES:
            path = route.path if route.path.startswith("/") else f"{base}/{route.path}"
            app.add_routes([web.route(route.method, path, partial(self._serve_route, route))])
        if not metrics_only:
            app.router.add_get(base, self._serve_index)
            app.router.add_get(f"{base}/", self._serve_index)
            app.router.add_get(f"{base}/{{name}}", self._serve_command, allow_head=False)
            app.router.add_post(f"{base}/{{name}}", self._serve_command)
        runner = web.AppRunner(
            app, access_log=None, logger=_LibraryLog(log), auto_decompress=False, shutdown_timeout=0.1
        )
        await runner.setup()
        return runner

    def _admit(self, request: web.Request, needs: Access, changes: bool, listed: bool = False) -> Call:
        """Raises the response that refuses it."""
        view, headers = self._view, request.headers
        if (caller := self._caller_of(request.transport)) is None:
            raise web.HTTPRequestTimeout
        has = max(
            access_of(view.config, self._token, caller, headers), Access.LOCAL if listed else Access.OPEN
        )
        caller.trusted = has is Access.TRUSTED
        if refusal := judge(has, needs, changes, headers):
            view.replica.stats.auth_failed += "Authorization" in headers
            log.warning(
                "Refusing %s %r from %s: %s",
                request.method,
                request.path[:100],
                caller.address,
                refusal.reason,
            )
            body = "".join(json_pieces({"command": request.match_info.get("name"), "error": refusal.reason}))
            if refusal.status == 401:
                raise web.HTTPUnauthorized(
                    text=body, content_type=JSON, headers={"WWW-Authenticate": "Bearer"}
                )
            raise web.HTTPForbidden(text=body, content_type=JSON)
        return Call(view, has, request.query)

    async def _serve_route(self, route: Route, request: web.Request) -> web.StreamResponse:
        whitelist = self._view.config.four_letter_words or ()
        call = self._admit(request, route.access, route.method != "GET", "*" in whitelist)
        if route.needs_data and not self._view.loaded:
            return json_response({"error": NOT_SERVING}, 503)
        return await route.handler(request, call)

    async def _serve_index(self, request: web.Request) -> web.Response:
        base = self._view.config.admin_command_url
        names = {command.name for command in COMMANDS} | {r.path for r in ROUTES if r.path.isidentifier()}
        links = "".join(f'<a href="{base}/{name}">{name}</a>\n<br/>\n' for name in sorted(names))
        return web.Response(text=links, content_type="text/html")

    async def _serve_command(self, request: web.Request) -> web.StreamResponse:
        """As in ZooKeeper, a command that fails has status 200."""
        view, name = self._view, request.match_info["name"]
        if (command := BY_NAME.get(name)) is None:
            return json_response({"command": name, "error": f"Unknown command: {name}"})
        listed = is_whitelisted(command, view.config.four_letter_words)
        call = self._admit(request, command.access, command.changes, listed)
        if command.needs_quorum and not view.serving:
            return json_response({"command": command.name, "error": NOT_SERVING})
        fields = command.fields(call)
        fields |= {"command": command.name, "error": fields.get("error")}
        return await stream_json(request, fields, view.listings) if command.long else json_response(fields)
