"""Keeping a link, of two channels, to every other server.

The server with the higher id dials. It trusts the link because it dialled the configured address. The other
end believes it only once it has echoed a nonce that was sent to the address configured for it. Then the two
log in to each other, as far as their settings ask for that.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from zkpy.auth.peers import PeerCredentials, load_peer_credentials
from zkpy.config.entry import ConfigError
from zkpy.errors import MalformedError, decoder
from zkpy.runtime import unlisted
from zkpy.runtime.dialler import Dialler
from zkpy.runtime.failures import EXIT_BAD_CONFIG, StartError
from zkpy.runtime.inquiries import Answer, Inquiries, Inquiry, Question
from zkpy.runtime.link import Link
from zkpy.runtime.peer_logins import PeerLogins
from zkpy.runtime.peer_ports import PeerPorts
from zkpy.runtime.peer_sockets import PeerSockets
from zkpy.runtime.reception import Reception
from zkpy.zab.messages import CONTROL, DATA, Message

if TYPE_CHECKING:
    from zkpy.runtime.server import Server

log = logging.getLogger(__name__)

decode_message: Callable[[bytes], Message | Inquiry] = decoder(Message | Question | Answer)

_MESSAGE_BYTES_MAX = 64 << 20  # Besides several of the largest client frames.


class Links:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._peer = peer = server.replica.peer
        self.loop = server.loop
        self.up: dict[int, Link] = {}
        self.started = False
        self.sockets = PeerSockets(server.config)
        self.logins = PeerLogins(peer, PeerCredentials())
        self.dialler = Dialler(self, peer)
        self.reception = Reception(self, peer)
        self.inquiries = Inquiries(self)
        self._ports = PeerPorts(lambda: self.sockets.accept(self.reception.on_accepted))
        self._tasks: set[asyncio.Task[None]] = set()

    async def listen(self) -> None:
        self.inquiries.serve(self._server.view)
        try:
            credentials = load_peer_credentials(self._server.config, [])
        except ConfigError as error:
            raise StartError(str(error), EXIT_BAD_CONFIG) from None
        self.logins = PeerLogins(self._peer, credentials)
        if credentials.tls:
            from zkpy.runtime.tls_peers import TlsPeerSockets

            self.sockets = TlsPeerSockets(self._server.config, credentials.tls, self.spawn)
        await self._ports.bind(self._own_endpoints())

    def _own_endpoints(self) -> list[tuple[str, int]]:
        own = self._peer.roster.contacts.get(self._peer.id)
        everywhere = self._server.config.quorum_listen_on_all_ips
        return [
            ("" if everywhere else address.host, port)
            for address in (own.addresses if own else ())
            for port in (address.election_port, address.quorum_port)
        ]

    def start(self) -> None:
        self.started = True
        self.spawn(self._ports.keep_bound(self._own_endpoints))
        self.dialler.start()

    def on_roster_changed(self) -> None:
        for server_id in list(self._peer.unlisted):
            self._drop_if_listed(self.up[server_id])
        if self.started:
            self.dialler.follow_roster()

    def tick(self) -> None:
        self.reception.tick()

    async def stop(self) -> None:
        self.started = False
        self._ports.close()
        for task in self._tasks:
            task.cancel()
        for link in self.up.values():
            link.close()
        self.reception.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._server.fail(error)

    def carry_out(self) -> None:
        peer = self._peer
        while peer.disconnects:
            if link := self.up.get(peer.disconnects.pop()):
                self._on_link_end(link, "")
        outbox, peer.outbox = peer.outbox, {}
        for server_id, messages in outbox.items():
            channels = self.up[server_id].channels
            if len(messages) == 1:
                channels[messages[0].channel].send(messages[0])
                continue
            for kind in (DATA, CONTROL):
                if chosen := [message for message in messages if message.channel == kind]:
                    channels[kind].send(*chosen)

    def open(self, link: Link) -> None:
        if old := self.up.get(link.server_id):
            old.close()
        self.up[link.server_id] = link
        (self._peer.unlisted.add if link.unlisted else self._peer.unlisted.discard)(link.server_id)
        on_frame = partial(self._on_message, link)
        for channel in link.channels.values():
            channel.frames.bytes_max = _MESSAGE_BYTES_MAX + 8 * self._server.config.max_frame_bytes
            channel.on_frame = on_frame
            channel.on_end = partial(self._on_link_end, link)
        self._server.step(self._peer.link_up, link.server_id)
        while link.inbox and not link.ended.is_set():
            on_frame(link.inbox.popleft())

    def _on_message(self, link: Link, body: bytes) -> None:
        try:
            message = decode_message(body)
        except MalformedError as error:
            self._on_link_end(link, f"it sent a message that cannot be decoded: {error}")
            return
        if isinstance(message, Inquiry):
            self.inquiries.receive(link, message)
        elif not link.unlisted:
            self._server.step(self._peer.receive, link.server_id, message)
        elif not self._drop_if_listed(link) and (kept := unlisted.without_a_say(self._peer, message)):
            self._server.step(self._peer.receive, link.server_id, kept)

    def _drop_if_listed(self, link: Link) -> bool:
        """A reconfig may name the id of an unlisted observer, whose address nobody has checked."""
        if fault := unlisted.clash(link.server_id, self._peer.roster.contacts):
            self._on_link_end(link, fault)
        return bool(fault)

    def _on_link_end(self, link: Link, fault: str) -> None:
        if fault:
            log.warning("Dropping the link to server %d: %s", link.server_id, fault)
        link.close()
        if self.up.get(link.server_id) is link:
            del self.up[link.server_id]
            self._peer.unlisted.discard(link.server_id)
            self._server.step(self._peer.link_down, link.server_id)
