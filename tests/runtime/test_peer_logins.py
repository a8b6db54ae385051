"""Logins between two ends in memory, with a recorder between them."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec import msgpack

from zkpy.auth.peers import PeerCredentials
from zkpy.config.model import Config
from zkpy.runtime.link import Link, Proofs, Terms
from zkpy.runtime.peer_logins import PeerLogins
from zkpy.state.identities import LoginError

SECRET = b"a-secret-of-some-length"


def converse(
    dialler=(2, 1, b"link"), acceptor=(1, 2, b"link"), theirs=SECRET, tamper=lambda step, said: step
):
    """Each end is its id, the id that it takes the other for, and the link's id."""
    said = []

    async def run():
        links = [Link(*dialler[1:]), Link(*acceptor[1:])]

        async def end(number, own_id, secret):
            link, other = links[number], links[1 - number]

            def send(step):
                said.append(step)
                other._keep(msgpack.encode(tamper(step, said)))

            link.send = send
            peer = SimpleNamespace(id=own_id, config=Config(data_dir="/"))
            try:
                await PeerLogins(peer, PeerCredentials((secret,))).log_in(link, None, dialling=not number)
            finally:
                other.close()

        return await asyncio.gather(
            end(0, dialler[0], theirs), end(1, acceptor[0], SECRET), return_exceptions=True
        )

    return asyncio.run(run()), said


def test_the_secret_is_proved_both_ways_and_never_sent():
    outcomes, said = converse()
    assert outcomes == [None, None]
    assert [type(step) for step in said] == [Terms, Terms, Proofs, Proofs]
    assert SECRET not in msgpack.encode(said)


@pytest.mark.parametrize(
    "change",
    [
        {"theirs": b"another"},
        {"dialler": (3, 1, b"link")},
        {"dialler": (2, 3, b"link")},
        {"dialler": (2, 1, b"x")},
    ],
)
def test_a_proof_is_bound_to_both_ids_and_the_link_and_a_bad_one_earns_none(change):
    (_, outcome), said = converse(**change)
    assert isinstance(outcome, LoginError)
    assert [type(step) for step in said] == [Terms, Terms, Proofs]


def test_a_proof_is_no_good_the_other_way_or_a_second_time():
    (outcome, _), _ = converse(tamper=lambda step, said: said[2] if len(said) == 4 else step)
    assert isinstance(outcome, LoginError)
    _, earlier = converse()
    (_, outcome), _ = converse(tamper=lambda step, said: earlier[len(said) - 1] if len(said) > 1 else step)
    assert isinstance(outcome, LoginError)


def test_no_proof_is_not_a_proof():
    (_, outcome), _ = converse(tamper=lambda step, _: Proofs([]) if type(step) is Proofs else step)
    assert isinstance(outcome, LoginError)
