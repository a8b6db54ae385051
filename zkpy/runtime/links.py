"""Keeping a link, of two channels, to every other server.

The server with the higher id dials. It trusts the link because it dialled the configured address. The other
end believes it only once it has echoed a nonce that was sent to the address configured for it.
"""

import asyncio
import logging
import secrets
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING, Any

from zkpy.config.membership import Address, is_wildcard
from zkpy.errors import MalformedError, decoder
from zkpy.runtime.channel import PROTOCOL_VERSION, Challenge, Channel, Echo, Hello, decode_greeting
from zkpy.runtime.peer_ports import PeerPorts
from zkpy.zab.messages import CONTROL, DATA, Message
from zkpy.zab.records import Standing

if TYPE_CHECKING:
    from zkpy.runtime.server import Server

log = logging.getLogger(__name__)

decode_message: Callable[[bytes], Message] = decoder(Message)

_GREETING_LIMIT_S = 2.0
_RETRY_FIRST_S, _RETRY_MAX_S = 0.01, 0.25
_STRANGERS_MAX = 48  # Connections to the peer ports that have yet to prove anything.
_MESSAGE_BYTES_MAX = 64 << 20  # Besides several of the largest client frames.


class Link:
    def __init__(self, server_id: int) -> None:
        self.server_id = server_id
        self.channels: dict[int, Channel] = {}
        self.nonce = secrets.token_bytes(16)
        self.settled = asyncio.Event()  # It is up, or never will be.
        self.ended = asyncio.Event()

    def close(self) -> None:
        for channel in self.channels.values():
            channel.close()
        self.settled.set()
        self.ended.set()


class Links:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._peer = server.replica.peer
        self._loop = server.loop
        self._up: dict[int, Link] = {}
        self._dialled: dict[bytes, Link] = {}  # Awaiting a challenge.
        self._greeted: dict[tuple[int, bytes], Link] = {}  # Awaiting a second channel, then an echo.
        self._strangers: dict[Channel, float] = {}  # Oldest first, each with its deadline.
        self._ports = PeerPorts(partial(Channel, self._on_accepted))
        self._dialling: set[int] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._started = False

    async def listen(self) -> None:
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
        self._started = True
        self._spawn(self._ports.keep_bound(self._own_endpoints))
        if self._peer.founder and self._peer.promise.standing is Standing.EMPTY:
            self._peer.unproven = self._peer.roster.contacts.keys() - {self._peer.id}
            self._spawn(self._watch_for_members())
        self.on_roster_changed()

    def on_roster_changed(self) -> None:
        for server_id in self._peer.roster.contacts.keys() - self._dialling:
            if self._started and server_id < self._peer.id:
                self._dialling.add(server_id)
                self._spawn(self._keep_dialling(server_id))

    async def stop(self) -> None:
        self._started = False
        self._ports.close()
        for task in self._tasks:
            task.cancel()
        for link in self._up.values():
            link.close()
        for channel in self._strangers:
            channel.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._server.fail(error)

    # Links that are up.

    def carry_out(self) -> None:
        peer = self._peer
        while peer.disconnects:
            if link := self._up.get(peer.disconnects.pop()):
                self._on_link_end(link, "")
        outbox, peer.outbox = peer.outbox, {}
        for server_id, messages in outbox.items():
            channels = self._up[server_id].channels
            if len(messages) == 1:
                channels[messages[0].channel].send(messages[0])
                continue
            for kind in (DATA, CONTROL):
                if chosen := [message for message in messages if message.channel == kind]:
                    channels[kind].send(*chosen)

    def _open(self, link: Link) -> None:
        if old := self._up.get(link.server_id):
            old.close()
        self._up[link.server_id] = link
        for channel in link.channels.values():
            self._strangers.pop(channel, None)
            channel.frames.bytes_max = _MESSAGE_BYTES_MAX + 8 * self._server.config.max_frame_bytes
            channel.on_frame = partial(self._on_message, link)
            channel.on_end = partial(self._on_link_end, link)
        link.settled.set()
        self._server.step(self._peer.link_up, link.server_id)

    def _on_message(self, link: Link, body: bytes) -> None:
        try:
            message = decode_message(body)
        except MalformedError as error:
            self._on_link_end(link, f"it sent a message that cannot be decoded: {error}")
        else:
            self._server.step(self._peer.receive, link.server_id, message)

    def _on_link_end(self, link: Link, fault: str) -> None:
        if fault:
            log.warning("Dropping the link to server %d: %s", link.server_id, fault)
        link.close()
        if self._up.get(link.server_id) is link:
            del self._up[link.server_id]
            self._server.step(self._peer.link_down, link.server_id)

    # Dialling.

    async def _connect(self, host: str, port: int) -> Channel:
        """Looks the name up afresh, and tries each of its addresses."""
        failure = OSError(f"{host} is a wildcard, which cannot be dialled")
        for family, _, _, _, endpoint in await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            if not is_wildcard(address := str(endpoint[0])):
                try:
                    async with asyncio.timeout(_GREETING_LIMIT_S):
                        return (await self._loop.create_connection(Channel, address, port, family=family))[1]
                except OSError as error:
                    failure = error
        raise failure

    async def _watch_for_members(self) -> None:
        """A member that answers but will not link may have data, and not know of this server yet."""
        peer = self._peer
        while peer.promise.standing is Standing.EMPTY:
            unproven = set()
            for member in list(peer.roster.contacts.values()):
                for address in () if member.id == peer.id or member.id in self._up else member.addresses:
                    with suppress(OSError):
                        (await self._connect(address.host, address.election_port)).close()
                        unproven.add(member.id)
            peer.unproven = unproven
            await asyncio.sleep(_RETRY_MAX_S)

    async def _keep_dialling(self, server_id: int) -> None:
        retry_s, logged = _RETRY_FIRST_S, ""
        while member := self._peer.roster.contacts.get(server_id):
            for address in member.addresses:
                try:
                    await self._dial(member.id, address)
                    retry_s, logged = _RETRY_FIRST_S, ""
                except OSError as error:
                    if retry_s == _RETRY_MAX_S and (cause := str(error) or "no answer") != logged:
                        log.warning("Cannot reach server %d at %s: %s", member.id, address.text(), cause)
                        logged = cause
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _RETRY_MAX_S)
        self._dialling.remove(server_id)

    async def _dial(self, server_id: int, address: Address) -> None:
        """Returns when a link that was up has ended."""
        link, link_id = Link(server_id), secrets.token_bytes(16)
        self._dialled[link_id] = link
        try:
            for kind, port in ((CONTROL, address.election_port), (DATA, address.quorum_port)):
                channel = link.channels[kind] = await self._connect(address.host, port)
                channel.on_end = lambda _: link.close()
                channel.send(Hello(PROTOCOL_VERSION, self._peer.id, server_id, link_id, kind))
            with suppress(TimeoutError):
                await asyncio.wait_for(link.settled.wait(), _GREETING_LIMIT_S)
            if link_id in self._dialled:
                raise OSError("it did not call back; it may not list this server, or be unable to reach it")
            await link.ended.wait()
        finally:
            self._dialled.pop(link_id, None)
            link.close()

    def _on_challenge(self, challenge: Challenge) -> None:
        link = self._dialled.get(challenge.link_id)
        if link and len(link.channels) == 2 and not any(channel.closed for channel in link.channels.values()):
            del self._dialled[challenge.link_id]
            link.channels[CONTROL].send(Echo(challenge.nonce))
            self._open(link)

    # Being dialled.

    def _on_accepted(self, channel: Channel) -> None:
        if not self._started:
            channel.close()
            return
        self._strangers[channel] = self._loop.time() + _GREETING_LIMIT_S
        channel.on_frame = partial(self._on_greeting, channel, None)
        channel.on_end = partial(self._on_stranger_end, channel, None)
        if len(self._strangers) > _STRANGERS_MAX:
            next(iter(self._strangers)).end(f"over {_STRANGERS_MAX} connections have yet to prove themselves")

    def tick(self) -> None:
        now_s = self._loop.time()
        for channel in [channel for channel, deadline_s in self._strangers.items() if deadline_s < now_s]:
            channel.end("it has not shown that it is the server at a configured address")

    def _on_stranger_end(self, channel: Channel, key: tuple[int, bytes] | None, fault: str) -> None:
        if fault:
            log.warning("Turning away %s from a peer port: %s", channel.address, fault)
        del self._strangers[channel]
        if key and (link := self._greeted.pop(key, None)):
            for other in link.channels.values():
                other.end("")

    def _on_greeting(self, channel: Channel, key: tuple[int, bytes] | None, body: bytes) -> None:
        try:
            greeting = decode_greeting(body)
        except MalformedError:
            channel.end("it does not speak zkpy's peer protocol")
            return
        if key is None and type(greeting) is Hello:
            self._on_hello(channel, greeting)
        elif key is None and type(greeting) is Challenge:
            channel.end("")
            self._on_challenge(greeting)
        elif key and type(greeting) is Echo and compare_digest(greeting.nonce, self._greeted[key].nonce):
            self._open(self._greeted.pop(key))
        else:
            channel.end("its greeting is out of turn or has the wrong nonce")

    def _on_hello(self, channel: Channel, hello: Hello) -> None:
        member = self._peer.roster.contacts.get(hello.sender)
        key = hello.sender, hello.link_id
        link = self._greeted.get(key) or Link(hello.sender)
        if hello.version != PROTOCOL_VERSION:
            channel.end(f"it speaks version {hello.version} of the peer protocol, and we {PROTOCOL_VERSION}")
        elif hello.receiver != self._peer.id:
            channel.end(f"it takes this server for server {hello.receiver}; the server lines differ")
        elif member is None or member.id == self._peer.id:
            channel.end(
                f"it calls itself server {hello.sender}, which is not another member of this ensemble"
            )
        elif hello.channel not in {CONTROL, DATA} - link.channels.keys():
            channel.end("its greeting names no free channel")
        else:
            self._greeted[key] = link
            link.channels[hello.channel] = channel
            channel.on_frame = partial(self._on_greeting, channel, key)
            channel.on_end = partial(self._on_stranger_end, channel, key)
            if len(link.channels) == 2 and len(self._tasks) < _STRANGERS_MAX + len(
                self._peer.roster.contacts
            ):
                for address in member.addresses:
                    self._spawn(self._call_back(member.id, address, Challenge(hello.link_id, link.nonce)))

    async def _call_back(self, server_id: int, address: Address, challenge: Challenge) -> None:
        try:
            channel = await self._connect(address.host, address.election_port)
        except OSError as error:
            log.warning(
                "Cannot call server %d back at %s: %s", server_id, address.text(), str(error) or "no answer"
            )
        else:
            channel.send(challenge)
            channel.transport.close()
