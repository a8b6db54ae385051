"""Listening for clients, on a plain port that a reconfig may move, and on a secure one."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from zkpy.runtime.client_security import ClientSecurity
from zkpy.runtime.clients import ClientSocket
from zkpy.runtime.failures import StartError
from zkpy.runtime.listener import Listener
from zkpy.runtime.resolver import Resolver
from zkpy.text import host_and_port

if TYPE_CHECKING:
    from zkpy.runtime.server import Server

log = logging.getLogger(__name__)


class ClientPorts:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._endpoint = server.config.client_address, server.config.client_port
        self._security = ClientSecurity(server)
        self._names = Resolver()
        self._listener: Listener | None = None
        self._secure_listener: Listener | None = None
        self._moving: asyncio.Task[None] | None = None

    async def listen(self) -> None:
        config, view = self._server.config, self._server.view
        self._security.start()
        if (port := config.secure_client_port) is not None:
            accept = partial(self._security.accept, plain_too=False)
            self._secure_listener, view.secure_client_port = await self._bind(
                accept, config.secure_client_host, port, "secureClientPort"
            )
        await self._listen_plain()

    async def _listen_plain(self) -> None:
        server = self._server
        host, port = self._endpoint
        accept: Callable[[], asyncio.Protocol] = partial(ClientSocket, server)
        if server.config.client_port_unification:
            accept = partial(self._security.accept, plain_too=True)
        if port is not None:
            self._listener, server.view.client_port = await self._bind(accept, host, port, "clientPort")

    async def _bind(
        self, accept: Callable[[], asyncio.Protocol], host: str, port: int, key: str
    ) -> tuple[Listener, int]:
        backlog = self._server.config.listen_backlog
        try:
            listener = await Listener.open(accept, host, port, self._names, backlog, wide=True)
        except OSError as error:
            raise StartError(
                f"cannot listen for clients on {host_and_port(host or '*', port)} ({key}): {error.strerror}"
            ) from error
        port = listener.port
        log.info("Listening for clients on %s (%s)", host_and_port(host or "*", port), key)
        return listener, port

    def follow(self, host: str, port: int | None) -> None:
        """Moves the plain port. Open connections stay."""
        if port is not None and (host, port) != self._endpoint:
            self._close_plain()
            self._moving = self._server.loop.create_task(self._move((host, port)))

    async def _move(self, endpoint: tuple[str, int | None]) -> None:
        for choice in (endpoint, self._endpoint):
            self._endpoint = choice
            try:
                return await self._listen_plain()
            except StartError as error:
                log.error("After a reconfig, %s", error)

    def close(self) -> None:
        self._close_plain()
        if self._secure_listener:
            self._secure_listener.close()
        self._security.stop()

    def _close_plain(self) -> None:
        if self._moving:
            self._moving.cancel()
        if self._listener:
            self._listener.close()
