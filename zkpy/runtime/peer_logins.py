"""Two servers prove themselves to each other, by a shared secret, by SASL, or both.

Either may come to lead, so every login goes both ways. The dialler goes first, so a caller learns nothing
that it could guess a password from. Each proof names both ids, the link and who gives it, so it is of no
use anywhere else.
"""

import asyncio
import hmac
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import msgpack

from zkpy.auth.peers import PeerCredentials
from zkpy.runtime.link import Link, Proofs, Terms, Token
from zkpy.state.identities import LoginError
from zkpy.zab.peer import QuorumPeer

if TYPE_CHECKING:
    from zkpy.auth.peer_sasl import Initiator, PeerSasl

_Result = TypeVar("_Result")


class PeerLogins:
    def __init__(self, peer: QuorumPeer, credentials: PeerCredentials) -> None:
        self._peer = peer
        self._secrets = credentials.secrets
        self._sasl = credentials.sasl
        self._asking_kdc: Future[Any] | None = None

    @property
    def has_secret(self) -> bool:
        return bool(self._secrets)

    async def log_in(self, link: Link, host: str | None, dialling: bool, needs_secret: bool = False) -> None:
        """`host` is the other end's, if it is listed. Raises LoginError, and what `Link.receive` does."""
        config = self._peer.config
        ours = Terms(
            nonce=secrets.token_bytes(32),
            has_secret=self.has_secret,
            needs_secret=self.has_secret and (needs_secret or config.peer_secret_required),
            has_sasl=self._sasl is not None,
            needs_sasl=config.quorum_learner_require_sasl,  # serverRequireSasl implies it.
        )
        # The dialler may have a nonce to echo first, so it waits to be spoken to.
        if not dialling:
            link.send(ours)
        theirs = await link.receive(Terms)
        if dialling:
            link.send(ours)
        if ours.needs_secret and not theirs.has_secret:
            raise LoginError("it has no shared secret (zkpy.peerSecret), and one is required")
        if ours.needs_sasl and not theirs.has_sasl:
            raise LoginError("it has no SASL login (quorum.auth.enableSasl), and one is required")
        if ours.has_secret and theirs.has_secret:
            await self._share_secret(link, ours, theirs, dialling)
        if self._sasl and theirs.has_sasl and (ours.needs_sasl or theirs.needs_sasl):
            try:
                for initiating in (dialling, not dialling):
                    if initiating:
                        await self._initiate(self._sasl, link, host)
                    else:
                        await self._accept(self._sasl, link)
            except LoginError as error:
                raise LoginError(f"the SASL login failed: {error}") from None

    async def _share_secret(self, link: Link, ours: Terms, theirs: Terms, dialling: bool) -> None:
        """One secret in common is enough, which lets them be changed one server at a time."""
        own_id = self._peer.id

        def digests(*facts: object) -> list[bytes]:
            text = msgpack.encode(["zkpy peer secret", link.id, *facts])
            return [hmac.digest(secret, text, "sha256") for secret in self._secrets]

        own = Proofs(digests(dialling, own_id, link.server_id, ours, theirs))
        if dialling:
            link.send(own)
        expected = digests(not dialling, link.server_id, own_id, theirs, ours)
        given = (await link.receive(Proofs)).digests[:2]
        if not any(hmac.compare_digest(one, other) for one in given for other in expected):
            raise LoginError("its shared secret (zkpy.peerSecret) is a different one")
        if not dialling:
            link.send(own)

    async def _initiate(self, sasl: "PeerSasl", link: Link, host: str | None) -> None:
        def begin() -> tuple["Initiator", bytes | None]:
            initiator = sasl.initiator(host, _binding(link, self._peer.id, link.server_id))
            return initiator, initiator.step(b"")

        initiator, token = await self._off_the_loop(link, begin)
        while token is not None:
            link.send(Token(token))
            token = None if initiator.complete else initiator.step((await link.receive(Token)).sasl)

    async def _accept(self, sasl: "PeerSasl", link: Link) -> None:
        acceptor = sasl.acceptor(_binding(link, link.server_id, self._peer.id))
        while acceptor.name is None:
            if (token := acceptor.step((await link.receive(Token)).sasl)) is not None:
                link.send(Token(token))
        members = self._peer.roster.contacts.values()
        sasl.authorise(acceptor.name, [address.host for member in members for address in member.addresses])

    async def _off_the_loop(self, link: Link, work: Callable[[], _Result]) -> _Result:
        """A KDC may hang. So there is one thread at most, which holds up neither a link's end nor an exit."""
        while self._asking_kdc and not self._asking_kdc.done():
            await _wait_while_alive(self._asking_kdc, link)
        result: Future[_Result] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

        self._asking_kdc = result
        threading.Thread(target=run, name="zkpy-login", daemon=True).start()
        await _wait_while_alive(result, link)
        return result.result()


async def _wait_while_alive(result: Future[_Result], link: Link) -> None:
    while not result.done():
        link.check_alive()
        await asyncio.sleep(0.005)


def _binding(link: Link, initiator_id: int, acceptor_id: int) -> str:
    return f"{initiator_id}.{acceptor_id}.{link.id.hex()}"
