"""Dialling and listening by name, with lookups that are slow and addresses that are dead."""

import asyncio
import errno
import socket
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import uvloop

from zkpy.config.model import Config
from zkpy.runtime.channel import PROTOCOL_VERSION, Channel, Hello, frame
from zkpy.runtime.link import GREETING_LIMIT_S
from zkpy.runtime.links import Links
from zkpy.runtime.listener import Listener
from zkpy.runtime.peer_sockets import PeerSockets
from zkpy.runtime.reception import STRANGERS_MAX
from zkpy.runtime.resolver import Resolver
from zkpy.zab.messages import CONTROL

CONFIG = Config(data_dir="/")
HERE, ALSO_HERE, NOT_HERE = "127.0.0.1", "127.0.0.2", "192.0.2.1"


def names(*addresses):
    return Resolver(lambda _: list(addresses))


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def links_of(own_id, contacts, resolver):
    peer = Mock(id=own_id, config=CONFIG, founder=False, unlisted=set())
    peer.roster.contacts = contacts
    links = Links(Mock(config=CONFIG, loop=asyncio.get_running_loop(), replica=Mock(peer=peer)))
    links.sockets = PeerSockets(CONFIG, resolver)
    links.started = True
    return links


def member(port):
    address = SimpleNamespace(host="zk", election_port=port, quorum_port=port, text=lambda: "zk")
    return SimpleNamespace(addresses=(address,), observer=False)


def test_servers_link_though_the_call_back_has_a_slow_lookup():
    asked, answer = [], threading.Event()

    def ask(host):
        asked.append(host)
        if len(asked) > 1:
            answer.wait()
        return [HERE]

    async def run():
        contacts, loop = {}, asyncio.get_running_loop()
        ends = [links_of(own_id, contacts, Resolver(ask)) for own_id in (1, 2)]
        with ExitStack() as stack:
            for own_id, end in enumerate(ends, 1):
                listener = await Listener.open(
                    lambda end=end: Channel(end.reception.on_accepted), HERE, 0, Resolver()
                )
                contacts[own_id] = member(stack.enter_context(closing(listener)).port)
            ends[1].dialler.start()
            loop.call_later(GREETING_LIMIT_S + 0.5, answer.set)
            await until(lambda: ends[0].tick() or all(end.up for end in ends))
            for end in ends:
                await end.stop()

    uvloop.run(run())
    assert asked == ["zk", "zk"]  # One attempt: a lookup to dial, and one to call back.


def test_a_slow_name_holds_up_no_other_and_is_asked_for_once():
    asked, answer = [], threading.Event()

    def ask(host):
        asked.append(host)
        if host != "quick":
            answer.wait()
        return [HERE]

    async def run():
        resolver = Resolver(ask)
        slow = [asyncio.create_task(resolver.addresses(f"slow{number % 6}")) for number in range(12)]
        assert await resolver.addresses("quick") == [HERE]
        slow.pop().cancel()
        answer.set()
        assert await asyncio.gather(*slow) == [[HERE]] * 11
        await resolver.addresses("quick")

    uvloop.run(run())
    assert len(asked) == 6 + 2


def test_a_malformed_name_is_a_failed_lookup():
    with pytest.raises(socket.gaierror, match="not a valid host name"):
        uvloop.run(Resolver().addresses("zk..test"))


def test_an_address_that_never_answers_is_overtaken():
    dead = []

    class Sockets(PeerSockets):
        async def _connect(self, host, address, port):
            if address == ALSO_HERE:
                dead.append(asyncio.current_task())
                await asyncio.Event().wait()
            return await super()._connect(host, address, port)

    async def run():
        sockets = Sockets(CONFIG, names(ALSO_HERE, HERE))
        with socket.create_server((HERE, 0)) as server:
            first = await sockets.connect("zk", port := server.getsockname()[1])
            for channel in (first, await sockets.connect_beside(first, "zk", port)):
                assert channel.address == HERE
                channel.close()
        await asyncio.wait(dead)
        assert [attempt.cancelled() for attempt in dead] == [True]

    uvloop.run(run())


@pytest.mark.parametrize("crowd_greets", [False, True])
def test_a_crowd_of_one_kind_of_stranger_does_not_push_out_the_other(crowd_greets):
    async def run():
        reception = links_of(1, {2: member(1)}, names(HERE)).reception

        def arrive(number, greets):
            channel = Channel(reception.on_accepted)
            channel.connection_made(Mock(get_extra_info=lambda _: (HERE,)))
            if greets:
                channel.data_received(frame([Hello(PROTOCOL_VERSION, 2, 1, number.to_bytes(16), CONTROL)]))
            return channel

        first = arrive(0, not crowd_greets)
        for number in range(1, 2 * STRANGERS_MAX):
            arrive(number, crowd_greets)
        assert not first.closed and len(reception.strangers) == STRANGERS_MAX

    uvloop.run(run())


def test_a_name_is_bound_at_those_of_its_addresses_that_are_here():
    async def run():
        with closing(await Listener.open(Channel, "zk", 0, names(NOT_HERE, HERE, HERE))) as listener:
            socket.create_connection((HERE, listener.port)).close()
            with pytest.raises(OSError, match="in use"):
                await Listener.open(Channel, "zk", listener.port, names(ALSO_HERE, HERE))
            socket.create_server((ALSO_HERE, listener.port)).close()  # The failure has let go of it.
        with pytest.raises(OSError) as failure:
            await Listener.open(Channel, "zk", 0, names(NOT_HERE))
        assert failure.value.errno == errno.EADDRNOTAVAIL

    uvloop.run(run())
