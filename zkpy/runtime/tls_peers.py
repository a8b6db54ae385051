"""Making channels over TLS, and checking whom the other side's certificate names."""

import asyncio
import socket
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

from zkpy.auth.host_names import names_any
from zkpy.auth.peers import PeerTls
from zkpy.config.model import Config
from zkpy.runtime.channel import Channel
from zkpy.runtime.peer_sockets import PeerSockets
from zkpy.runtime.tls_layer import Pacer, TlsLayer
from zkpy.runtime.tls_reload import ReloadingContext
from zkpy.state.identities import LoginError


class TlsPeerSockets(PeerSockets):
    def __init__(
        self, config: Config, tls: PeerTls, spawn: Callable[[Coroutine[Any, Any, None]], None]
    ) -> None:
        super().__init__(config)
        self._loop = asyncio.get_running_loop()
        self._pacer = Pacer()
        self._accepting = ReloadingContext(tls.accepting, tls.settings, "ssl.quorum.")
        self._dialling = ReloadingContext(tls.dialling, tls.settings, "ssl.quorum.", dialling=True)
        if config.quorum_cert_reload:
            spawn(self._accepting.follow())
            spawn(self._dialling.follow())

    def accept(self, on_made: Callable[[Channel], None]) -> asyncio.Protocol:
        plain_too = self._config.quorum_port_unification
        return TlsLayer(super().accept(on_made), self._accepting, self._pacer, plain_too=plain_too)

    async def check_caller(self, channel: Channel, hosts: Iterable[str]) -> None:
        config, certificate = self._config, channel.certificate
        if not (certificate and config.quorum_verify_hosts and config.quorum_verify_callers):
            return
        names = [channel.address, *hosts]
        if config.quorum_reverse_dns and not names_any(certificate, names):
            names += await self._reverse_names(channel.address)
        if not names_any(certificate, names):
            raise LoginError(_misnamed(names))

    async def _reverse_names(self, address: str) -> list[str]:
        """Whoever owns an address can give it any name, so the name must lead back to the address."""
        with suppress(OSError, UnicodeError):
            name, _ = await self._loop.getnameinfo((address, 0), socket.NI_NAMEREQD)
            if any(found[4][0] == address for found in await self._loop.getaddrinfo(name, None)):
                return [name]
        return []

    async def _connect(self, host: str, address: str, port: int) -> Channel:
        if not self._config.ssl_quorum:
            return await super()._connect(host, address, port)
        channel, settled, faults = Channel(), asyncio.Event(), []

        def on_end(fault: str) -> None:
            faults.append(
                fault or "it hung up in the TLS handshake; it may lack sslQuorum and portUnification"
            )
            settled.set()

        channel.on_secured, channel.on_end = settled.set, on_end
        layer = TlsLayer(channel, self._dialling, self._pacer, dialled=host)
        await self._loop.create_connection(lambda: layer, address, port)
        try:
            await settled.wait()
            if faults:
                raise OSError(faults[0])
            if self._config.quorum_verify_hosts and not names_any(
                channel.certificate or b"", [host, address]
            ):
                raise OSError(_misnamed([host, address]))
        except BaseException:
            channel.close()
            raise
        return channel


def _misnamed(names: list[str]) -> str:
    return f"its certificate does not name {' or '.join(dict.fromkeys(names))}"
