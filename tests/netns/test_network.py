"""The test network does what the other tests take for granted."""

import os
import socket

import pytest

from tests.netns.network import Network


def arrives(source, target):
    with target.entered(), socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind((target.host, 0))
        receiver.settimeout(0.2)
        with source.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(b"x", receiver.getsockname())
        try:
            return receiver.recv(1) == b"x"
        except TimeoutError:
            return False


def test_a_block_is_one_way_and_heals(network):
    one, two, three = network.hosts
    network.block(one, two)
    assert [arrives(one, two), arrives(two, one), arrives(one, three)] == [False, True, True]
    network.heal()
    assert arrives(one, two)


def test_clients_still_reach_an_isolated_host(network):
    one, two, three = network.hosts
    network.isolate(one)
    assert [arrives(one, two), arrives(three, one), arrives(network.clients, one)] == [False, False, True]


def test_one_port_can_be_blocked(network):
    host = network.hosts[0]
    with host.entered(), socket.create_server(("", 1)), socket.create_server(("", 2)):
        network.block(network.clients, host, port=1)
        with network.clients.entered():
            socket.create_connection((host.host, 2), 5).close()
            with pytest.raises(TimeoutError):
                socket.create_connection((host.host, 1), 0.2)


def test_nothing_is_left_behind(network):
    def held():
        return os.readlink("/proc/thread-self/ns/net"), socket.if_nameindex(), os.listdir("/proc/self/fd")

    before = held()
    with pytest.raises(ZeroDivisionError), Network(2):
        assert held() != before
        raise ZeroDivisionError
    assert held() == before
