"""The dialling end of links: to each server with a lower id and, from an observer, to each voter."""

import asyncio
import logging
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING

from zkpy.config.membership import Address
from zkpy.runtime.channel import PROTOCOL_VERSION, Challenge, Echo, Hello
from zkpy.runtime.link import GREETING_LIMIT_S, LINK_ID_BYTES, LOOKUP_LIMIT_S, Link
from zkpy.runtime.peer_sockets import PeerSockets
from zkpy.state.identities import LoginError
from zkpy.text import printable
from zkpy.zab.messages import CONTROL, DATA
from zkpy.zab.peer import QuorumPeer
from zkpy.zab.records import Standing

if TYPE_CHECKING:
    from zkpy.runtime.links import Links

log = logging.getLogger(__name__)

_RETRY_FIRST_S, _RETRY_MAX_S = 0.01, 0.25
_LOGIN_LIMIT_S = 3 * LOOKUP_LIMIT_S  # The call back, and a reverse lookup for each channel's certificate.


class Dialler:
    def __init__(self, links: "Links", peer: QuorumPeer) -> None:
        self._links = links
        self._peer = peer
        self._dialling: set[int] = set()
        self._unchallenged: dict[bytes, Link] = {}

    def start(self) -> None:
        peer = self._peer
        if peer.founder and peer.promise.standing is Standing.EMPTY:
            peer.unproven = peer.roster.contacts.keys() - {peer.id}
            self._links.spawn(self._watch_for_members())
        self.follow_roster()

    def follow_roster(self) -> None:
        for server_id in self._peer.roster.contacts.keys() - self._dialling:
            if self._is_ours_to_dial(server_id):
                self._dialling.add(server_id)
                self._links.spawn(self._keep_dialling(server_id))

    @property
    def _observing(self) -> bool:
        own = self._peer.roster.contacts.get(self._peer.id)
        return own is not None and own.observer

    def _is_ours_to_dial(self, server_id: int) -> bool:
        """An observer cannot know whether a voter lists it, and so whether that voter will dial."""
        peer = self._peer
        may_be_unlisted = self._observing and (self._links.logins.has_secret or peer.config.ssl_quorum)
        return server_id < peer.id or (may_be_unlisted and server_id != peer.id and server_id in peer.voters)

    async def _watch_for_members(self) -> None:
        """A member that answers but will not link may have data, and not know of this server yet."""
        peer, plain = self._peer, PeerSockets(self._peer.config)
        while peer.promise.standing is Standing.EMPTY:
            unproven = set()
            for member in list(peer.roster.contacts.values()):
                for address in (
                    () if member.id == peer.id or member.id in self._links.up else member.addresses
                ):
                    with suppress(OSError):
                        (await plain.connect(address.host, address.election_port)).close()
                        unproven.add(member.id)
            peer.unproven = unproven
            await asyncio.sleep(_RETRY_MAX_S)

    async def _keep_dialling(self, server_id: int) -> None:
        retry_s, logged = _RETRY_FIRST_S, set[str]()
        while (member := self._peer.roster.contacts.get(server_id)) and self._is_ours_to_dial(server_id):
            for address in member.addresses:
                try:
                    # Between an observer and a higher id, the link may be one that the other end dialled.
                    dialled_in = self._links.up.get(server_id) if server_id > self._peer.id else None
                    await (dialled_in or await self._dial(server_id, address)).ended.wait()
                    retry_s, logged = _RETRY_FIRST_S, set()
                except (OSError, LoginError) as error:
                    cause = printable(str(error)) or "no answer"
                    if retry_s == _RETRY_MAX_S and cause not in logged:
                        what = "Turning away" if isinstance(error, LoginError) else "Cannot reach"
                        log.warning("%s server %d at %s: %s", what, server_id, address.text(), cause)
                        logged = {cause, *list(logged)[:8]}
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _RETRY_MAX_S)
        self._dialling.remove(server_id)

    async def _dial(self, server_id: int, address: Address) -> Link:
        link = Link(server_id, secrets.token_bytes(LINK_ID_BYTES))
        sockets, host = self._links.sockets, address.host
        try:
            control = link.channels[CONTROL] = await sockets.connect(host, address.election_port)
            link.channels[DATA] = await sockets.connect_beside(control, host, address.quorum_port)
            for kind, channel in link.channels.items():
                channel.on_end = link.close
                if channel.closed:
                    link.close()
                channel.send(
                    Hello(PROTOCOL_VERSION, self._peer.id, server_id, link.id, kind, self._observing)
                )
            await self._log_in(link, host)
        except BaseException:
            link.close()
            raise
        self._links.open(link)
        return link

    async def _log_in(self, link: Link, host: str) -> None:
        link.begin_login()
        self._unchallenged[link.id] = link
        loop, silence = self._links.loop, asyncio.timeout(GREETING_LIMIT_S)
        began_s = loop.time()

        def on_wait() -> None:
            if not silence.expired():
                silence.reschedule(min(loop.time() + GREETING_LIMIT_S, began_s + _LOGIN_LIMIT_S))

        idle, link.on_wait = link.on_wait, on_wait
        try:
            async with silence, link.agreeing():
                await self._links.logins.log_in(link, host, dialling=True)
        except TimeoutError:
            if link.id in self._unchallenged:
                raise OSError(
                    "it did not call back; it may not list this server, or be unable to reach it"
                ) from None
            raise OSError(f"the login was not over after {loop.time() - began_s:.0f} s") from None
        finally:
            link.on_wait = idle
            self._unchallenged.pop(link.id, None)

    def on_challenge(self, challenge: Challenge) -> None:
        if link := self._unchallenged.pop(challenge.link_id, None):
            link.send(Echo(challenge.nonce))
