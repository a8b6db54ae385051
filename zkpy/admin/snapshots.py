"""The AdminServer's `snapshot` and `restore`, in Apache ZooKeeper's format."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Final

from aiohttp import web

from zkpy.admin.call import Access, Call
from zkpy.admin.responses import json_response
from zkpy.admin.route import Route
from zkpy.admin.view import NOT_SERVING, ServerView
from zkpy.apache import snapshot as apache
from zkpy.apache.layout import write_file
from zkpy.errors import MalformedError
from zkpy.replica.restoring import Uploader
from zkpy.state import snapshot as native
from zkpy.state.rules import Rules
from zkpy.storage.osdisk import OsDisk
from zkpy.zab.lineage import EPOCH_MAX, epoch_at
from zkpy.zab.records import epoch_of

log = logging.getLogger(__name__)

KEPT_SNAPSHOT: Final = "zkpy-admin.snapshot"  # In dataDir.

_PIECE_BYTES: Final = 1 << 20
_POLL_S: Final = 0.005

_Command = Callable[[web.Request, ServerView], Awaitable[web.StreamResponse]]


def _failure(command: str, status: int, reason: str) -> web.Response:
    log.warning("The %s command has failed: %s", command, reason)
    return json_response({"command": command, "error": reason}, status)


async def _limited(name: str, command: _Command, request: web.Request, call: Call) -> web.StreamResponse:
    """Only a call that succeeds counts against the rate, so that a wrong file can be put right at once."""
    view, config = call.view, call.view.config
    now_s, allowed_at_s = view.replica.clock.monotonic_s(), view.allowed_at_s
    if not (config.admin_snapshot_enabled if name == "snapshot" else config.admin_restore_enabled):
        return _failure(name, 503, f"admin.{name}.enabled is false")
    if not (view.serving if name == "snapshot" else view.replica.peer.role.serving):
        return _failure(name, 503, NOT_SERVING)
    if (wait_s := allowed_at_s.get(name, -math.inf) - now_s) == math.inf:
        return _failure(name, 429, f"another {name} is under way")
    if wait_s > 0:
        return _failure(name, 429, f"admin.rateLimiterIntervalInMS allows the next in {math.ceil(wait_s)} s")
    allowed_at_s[name] = math.inf
    try:
        response = await command(request, view)
    except OSError as error:
        response = _failure(name, 500, str(error))
    finally:
        del allowed_at_s[name]
    if response.status == 200:
        allowed_at_s[name] = now_s + config.admin_rate_limit_ms / 1000
    return response


def _spool(file: IO[bytes], chunks: Iterable[bytes]) -> int:
    file.writelines(chunks)
    size = file.tell()
    file.seek(0)
    return size


async def _snapshot(request: web.Request, view: ServerView) -> web.StreamResponse:
    state, folder = view.replica.state, view.config.data_dir
    headers, chunks = {"last_zxid": f"{state.zxid:#x}"}, apache.dump(state)
    if request.query.get("streaming", "true").lower() != "true":
        size = await asyncio.to_thread(write_file, OsDisk(), f"{folder}/{KEPT_SNAPSHOT}", chunks)
        answer = json_response({"command": "snapshot", "error": None})
        answer.headers.update(headers | {"snapshot_size": str(size)})
        return answer
    # Through a file, since its size goes ahead of it, and a slow caller must not hold an old tree in memory.
    with TemporaryFile(dir=folder) as file:
        size = await asyncio.to_thread(_spool, file, chunks)
        response = web.StreamResponse(headers=headers | {"snapshot_size": str(size)})
        response.content_type, response.content_length = "application/octet-stream", size
        with suppress(ConnectionError):
            await response.prepare(request)
            while piece := await asyncio.to_thread(file.read, _PIECE_BYTES):
                await response.write(piece)
    return response


def _convert(file: IO[bytes], rules: Rules) -> tuple[int, list[bytes]]:
    file.seek(0)
    state = apache.read_snapshot(file).into_restored(rules)
    return state.zxid, list(native.dump(state))


async def _restore(request: web.Request, view: ServerView) -> web.StreamResponse:
    replica = view.replica
    if not request.body_exists:
        return _failure("restore", 400, "the request's body must be a snapshot")
    with TemporaryFile(dir=view.config.data_dir) as file:
        try:
            while piece := await asyncio.wait_for(
                request.content.read(_PIECE_BYTES), view.config.admin_idle_timeout_ms / 1000
            ):
                await asyncio.to_thread(file.write, piece)
            last_zxid, chunks = await asyncio.to_thread(_convert, file, replica.rules)
        except TimeoutError:
            return _failure("restore", 500, "nothing was restored: the body has stalled (admin.idleTimeout)")
        except MalformedError as error:
            return _failure("restore", 500, f"nothing was restored: the snapshot {error}")
    epoch = max(epoch_of(last_zxid), epoch_at(replica.clock.wall_s()))
    if epoch > EPOCH_MAX:
        reason = (
            f"the snapshot's zxids or this server's clock need epoch {epoch}, and the last is {EPOCH_MAX}"
        )
        return _failure("restore", 500, f"nothing was restored: {reason}")
    log.warning("Restoring the tree as of %#x, as %s has asked", last_zxid, request.remote)
    uploader = Uploader(replica, chunks, epoch)
    try:
        while not uploader.ended:
            view.step(uploader.advance)
            await asyncio.sleep(_POLL_S)
    finally:
        view.step(uploader.give_up, "the call was cut short")
    if uploader.failure:
        outcome = (
            "all members or none may have been restored" if uploader.in_doubt else "nothing was restored"
        )
        return _failure("restore", 500, f"{outcome}: {uploader.failure}")
    return json_response({"last_zxid": last_zxid, "command": "restore", "error": None})


ROUTES = tuple(
    Route(method, path, Access.TRUSTED, partial(_limited, name, command))
    for method, name, alias, command in (
        ("GET", "snapshot", "snap", _snapshot),
        ("POST", "restore", "rest", _restore),
    )
    for path in (name, f"{{name:{alias}}}")  # As a pattern, an alias stays out of the list of commands.
)
