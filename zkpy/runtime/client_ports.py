"""Listening for clients, on a port that a reconfig may move."""

import asyncio
import logging
from functools import partial
from typing import TYPE_CHECKING

from zkpy.config.membership import Member, is_wildcard
from zkpy.runtime.clients import ClientSocket
from zkpy.runtime.failures import StartError

if TYPE_CHECKING:
    from zkpy.runtime.server import Server

log = logging.getLogger(__name__)


class ClientPorts:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._endpoint = server.config.client_address, server.config.client_port
        self._listener: asyncio.Server | None = None
        self._moving: asyncio.Task[None] | None = None

    async def listen(self) -> None:
        server = self._server
        host, port = self._endpoint
        try:
            self._listener = await server.loop.create_server(
                partial(ClientSocket, server), host or None, port, backlog=server.config.listen_backlog
            )
        except OSError as error:
            where = f"{host or '*'}:{port}"
            raise StartError(
                f"cannot listen for clients on {where} (clientPort): {error.strerror}"
            ) from error
        server.view.client_port = self._listener.sockets[0].getsockname()[1]
        log.info("Listening for clients on %s:%d", host or "*", server.view.client_port)

    def follow(self, own: Member) -> None:
        """Open connections stay. A wildcard does not widen an address that clientPortAddress narrowed."""
        host = own.client_host or ""
        if is_wildcard(host):
            host = self._server.config.client_address
        if own.client_port is not None and (host, own.client_port) != self._endpoint:
            self.close()
            self._moving = self._server.loop.create_task(self._move((host, own.client_port)))

    async def _move(self, endpoint: tuple[str, int]) -> None:
        for choice in (endpoint, self._endpoint):
            self._endpoint = choice
            try:
                return await self.listen()
            except StartError as error:
                log.error("After a reconfig, %s", error)

    def close(self) -> None:
        if self._moving:
            self._moving.cancel()
        if self._listener:
            self._listener.close()
