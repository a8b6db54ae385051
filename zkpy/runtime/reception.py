"""The end of links that is dialled. A caller is a stranger, with tight limits, until its link is up."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING

from zkpy.config.membership import Address
from zkpy.errors import MalformedError
from zkpy.runtime import unlisted
from zkpy.runtime.channel import PROTOCOL_VERSION, Challenge, Channel, Echo, Hello, decode_greeting
from zkpy.runtime.link import GREETING_LIMIT_S, LINK_ID_BYTES, LOOKUP_LIMIT_S, Link, Wait
from zkpy.state.identities import LoginError
from zkpy.text import printable
from zkpy.zab.messages import CONTROL, DATA
from zkpy.zab.peer import QuorumPeer

if TYPE_CHECKING:
    from zkpy.runtime.links import Links

log = logging.getLogger(__name__)

STRANGERS_MAX = 48  # Connections to the peer ports whose link is not up.
_QUIET_S = 10.0  # A server that is refused keeps calling, so a line is not repeated for this long.
_QUIET_LINES_MAX = 100
_WAIT_EVERY_S = GREETING_LIMIT_S / 4


class Caller(Link):
    def __init__(self, hello: Hello, addresses: tuple[Address, ...] | None) -> None:
        super().__init__(hello.sender, hello.link_id)
        self.unlisted = addresses is None
        self.addresses = addresses or ()
        self.nonce = secrets.token_bytes(16)
        self.calls_back: list[asyncio.Task[None]] = []

    def stop_calling_back(self) -> None:
        for call in self.calls_back:
            call.cancel()


class Reception:
    def __init__(self, links: "Links", peer: QuorumPeer) -> None:
        self._links = links
        self._peer = peer
        self.strangers: dict[Channel, float] = {}  # Oldest first, each with its deadline.
        self.callers: dict[tuple[int, bytes], Caller] = {}  # The strangers that have said hello.
        self._quiet_until_s: dict[str, float] = {}

    def on_accepted(self, channel: Channel) -> None:
        if not self._links.started:
            channel.close()
            return
        self.strangers[channel] = self._links.loop.time() + GREETING_LIMIT_S
        channel.on_frame = partial(self._on_greeting, channel, None)
        channel.on_end = partial(self._on_end, channel, None)
        if len(self.strangers) > STRANGERS_MAX:
            self._end(
                self._least_proven(channel), f"over {STRANGERS_MAX} connections have yet to prove themselves"
            )

    def _least_proven(self, newcomer: Channel) -> Channel:
        """The oldest silent one, unless callers hold over half the room: they must not keep it all."""
        greeted = {channel for caller in self.callers.values() for channel in caller.channels.values()}
        crowding = len(greeted) > STRANGERS_MAX // 2
        return next((channel for channel in self.strangers if (channel in greeted) == crowding), newcomer)

    def tick(self) -> None:
        now_s = self._links.loop.time()
        for channel in [channel for channel, deadline_s in self.strangers.items() if deadline_s < now_s]:
            self._end(channel, "it has not shown in time that it is the server at a configured address")

    def close(self) -> None:
        for channel in self.strangers:
            channel.close()

    def _end(self, channel: Channel, fault: str) -> None:
        channel.end(fault)
        self.strangers.pop(channel, None)

    def _on_end(self, channel: Channel, caller: Caller | None, fault: str) -> None:
        if fault:
            self._warn(f"Turning away {channel.address} from a peer port: {fault}")
        self.strangers.pop(channel, None)
        if caller:
            caller.close()
            self._forget(caller)

    def _forget(self, caller: Caller) -> None:
        caller.stop_calling_back()
        if self.callers.get(key := (caller.server_id, caller.id)) is caller:
            del self.callers[key]
        for channel in caller.channels.values():
            self.strangers.pop(channel, None)

    def _warn(self, line: str) -> None:
        now_s = self._links.loop.time()
        if now_s >= self._quiet_until_s.get(line, now_s):
            if len(self._quiet_until_s) >= _QUIET_LINES_MAX:
                self._quiet_until_s.clear()
            self._quiet_until_s[line] = now_s + _QUIET_S
            log.warning("%s", printable(line))

    def _on_greeting(self, channel: Channel, caller: Caller | None, body: bytes) -> None:
        try:
            greeting = decode_greeting(body)
        except MalformedError:
            channel.end("it does not speak zkpy's peer protocol")
            return
        if caller is None and type(greeting) is Hello:
            self._on_hello(channel, greeting)
        elif caller is None and type(greeting) is Challenge:
            channel.end("")
            self._links.dialler.on_challenge(greeting)
        elif not (caller and type(greeting) is Echo and compare_digest(greeting.nonce, caller.nonce)):
            channel.end("its greeting is out of turn or has the wrong nonce")
        elif caller.server_id < self._peer.id:
            channel.end("")  # An observer that is listed after all, so this server dials it.
        else:
            self._begin_login(caller)

    def _on_hello(self, channel: Channel, hello: Hello) -> None:
        peer = self._peer
        member = peer.roster.contacts.get(hello.sender)
        key = hello.sender, hello.link_id
        caller = self.callers.get(key) or Caller(hello, member.addresses if member else None)
        if hello.version != PROTOCOL_VERSION:
            channel.end(f"it speaks version {hello.version} of the peer protocol, and we {PROTOCOL_VERSION}")
        elif hello.receiver != peer.id:
            channel.end(f"it takes this server for server {hello.receiver}; the server lines differ")
        elif hello.sender == peer.id or hello.sender < 0 or (caller.unlisted and not hello.observer):
            channel.end(
                f"it calls itself server {hello.sender}, which is not another member of this ensemble"
            )
        elif caller.unlisted and not (self._links.logins.has_secret or self._is_certified(channel)):
            channel.end(f"observer {hello.sender} is not listed, so it needs a shared secret or sslQuorum")
        elif hello.channel not in {CONTROL, DATA} - caller.channels.keys() or len(caller.id) != LINK_ID_BYTES:
            channel.end("its greeting names no free channel")
        else:
            self.callers[key] = caller
            caller.channels[hello.channel] = channel
            channel.on_frame = partial(self._on_greeting, channel, caller)
            channel.on_end = partial(self._on_end, channel, caller)
            if len(caller.channels) == 2:
                self._on_both_channels(caller)

    def _is_certified(self, channel: Channel) -> bool:
        return self._peer.config.ssl_quorum and channel.certificate is not None

    def _on_both_channels(self, caller: Caller) -> None:
        if caller.unlisted:
            self._begin_login(caller)
        for address in caller.addresses:
            self._links.spawn(self._call_back(caller, address))

    async def _call_back(self, caller: Caller, address: Address) -> None:
        if caller.ended.is_set() or not (task := asyncio.current_task()):
            return
        caller.calls_back.append(task)  # They end with their callers, so the limit on strangers bounds them.
        try:
            async with self._keeping_waiting(caller):
                channel = await self._links.sockets.connect(address.host, address.election_port)
        except OSError as error:
            cause = str(error) or "no answer"
            self._warn(f"Cannot call server {caller.server_id} back at {address.text()}: {cause}")
        else:
            channel.send(Challenge(caller.id, caller.nonce))
            channel.transport.close()

    @asynccontextmanager
    async def _keeping_waiting(self, caller: Caller) -> AsyncIterator[None]:
        """The time that this end spends on names counts against neither end. Raises TimeoutError."""
        loop = self._links.loop
        timer: asyncio.TimerHandle

        def extend() -> None:
            nonlocal timer
            timer = loop.call_later(_WAIT_EVERY_S, extend)
            caller.send(Wait())
            for channel in self.strangers.keys() & caller.channels.values():
                self.strangers[channel] = loop.time() + GREETING_LIMIT_S

        timer = loop.call_later(_WAIT_EVERY_S, extend)
        try:
            async with asyncio.timeout(LOOKUP_LIMIT_S):
                yield
        finally:
            timer.cancel()

    def _begin_login(self, caller: Caller) -> None:
        caller.stop_calling_back()
        caller.begin_login()
        self._links.spawn(self._log_in(caller))

    async def _log_in(self, caller: Caller) -> None:
        channels = caller.channels.values()
        hosts = [address.host for address in caller.addresses]
        who = f"server {caller.server_id} at {caller.channels[CONTROL].address}"
        try:
            async with caller.agreeing():
                for channel in channels:
                    async with self._keeping_waiting(caller):
                        await self._links.sockets.check_caller(channel, hosts)
                needs_secret = caller.unlisted and not all(map(self._is_certified, channels))
                await self._links.logins.log_in(caller, next(iter(hosts), None), False, needs_secret)
                self._check_id(caller)
            self._check_id(caller)  # Another link may have come up meanwhile.
        except LoginError as error:
            self._warn(f"Turning away {who}: {error}")
            caller.close()
        except OSError as error:
            if isinstance(error, ConnectionRefusedError):
                self._warn(f"No link to {who}: {error}")
            caller.close()
        else:
            if caller.unlisted:
                log.info("Linked to the unlisted observer %d", caller.server_id)
            self._links.open(caller)
        finally:
            self._forget(caller)

    def _check_id(self, caller: Caller) -> None:
        taken = [self._peer.id, *self._peer.roster.contacts, *self._links.up]
        if caller.unlisted and (fault := unlisted.clash(caller.server_id, taken)):
            raise LoginError(fault)
