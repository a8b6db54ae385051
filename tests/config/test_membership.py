import re
from itertools import combinations, product

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zkpy.config.entry import ConfigError, Entry
from zkpy.config.member_lines import parse_membership
from zkpy.config.membership import Member, Membership


def parse(text, version=0):
    return parse_membership([Entry(*line.split("=")) for line in text.split()], version)


def servers(count):
    return " ".join(f"server.{i}=h{i}:1:2" for i in range(1, count + 1))


def test_text_is_as_zookeeper_shows_it():
    membership = parse(
        "server.2=[2001:DB8::0a]:1:2:OBSERVER;[::]:3 server.1=b:1:2|a:1:2;3 server.3=c:1:2", 26
    )
    assert membership.text() == (
        "server.1=a:1:2|b:1:2:participant;0.0.0.0:3\n"
        "server.2=[2001:db8:0:0:0:0:0:a]:1:2:observer;[0:0:0:0:0:0:0:0]:3\n"
        "server.3=c:1:2:participant\n"
        "version=1a"
    )
    assert parse(" ".join(membership.lines()), 26).text() == membership.text()
    assert Membership.alone().text() == ""


def test_groups_show_every_weight():
    lines = parse(servers(2) + " group.7=2:1 weight.2=3").lines()
    assert lines[2:] == ["group.7=1:2", "weight.1=1", "weight.2=3"]


def test_it_survives_encoding():
    membership = parse(servers(2) + " group.7=2:1 weight.2=3", 5)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(membership), type=Membership) == membership


def test_only_voters_make_a_majority():
    membership = parse(servers(4) + " server.5=o:1:2:observer")
    assert membership.is_quorum({1, 2, 3})
    assert not membership.is_quorum({1, 2, 5, 99})
    assert Membership.alone(7).is_quorum({7})
    assert not Membership.alone(7).is_quorum(set())


def test_a_majority_of_groups_can_be_a_minority_of_voters():
    membership = parse(servers(9) + " group.1=1:2:3 group.2=4:5:6 group.3=7:8:9")
    assert membership.is_quorum({1, 2, 4, 5})
    assert not membership.is_quorum({1, 2, 3, 4, 7})


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=6))
def test_any_two_quorums_share_a_voter(places):
    ids = range(len(places))
    groups = tuple((group, tuple(i for i in ids if places[i][0] == group)) for group in range(3))
    membership = Membership(tuple(map(Member, ids)), groups, tuple((i, places[i][1]) for i in ids))
    subsets = [set(subset) for size in range(len(ids) + 1) for subset in combinations(ids, size)]
    quorums = list(filter(membership.is_quorum, subsets))
    assert bool(quorums) == any(weight for _, weight in places)
    assert all(one & other for one, other in product(quorums, quorums))


@pytest.mark.parametrize(
    ("host", "loopback"),
    [
        ("127.0.0.2", True),
        ("[::1]", True),
        ("LocalHost", True),
        ("0.0.0.0", False),
        ("127.example.com", False),
    ],
)
def test_on_loopback(host, loopback):
    assert parse(f"server.1=127.0.0.1:1:2 server.2={host}:3:4").on_loopback == loopback


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("server.a=h:1:2", "server.a: 'a' is not a whole number"),
        ("server.1=h:1", "server.1: 'h:1' is not host:quorumPort:electionPort"),
        ("server.1=2001:db8::1:2888:3888", "IPv6 goes in brackets"),
        (f"server.1={'é' * 60}:1:2", "is not a host name"),
        (f"server.1=h:1:2;[fe80::1%{'é' * 60}]:3", "is not a host name"),
        ("server.1=[fe80::1%a\0]:1:2", "is not a host name"),
        ("server.1=h:1:1", "ports must differ"),
        ("server.1=h:1:2:2181", "a client port follows a ;"),
        ("server.1=h:1:2;70000", "70000 is not between 1 and 65535"),
        ("server.1=h:1:2#one", "comments need a line of their own"),
        ("server.1=h:1:2:observer|g:1:2:participant", "disagree on the role"),
        ("server.1=h:1:2 server.01=g:1:2", "server.01: has the same number as server.1"),
        ("server.1=h:1:2 server.257=g:1:2", "server.257: the id has the same low byte as server.1"),
        ("server.1=h:1:2 server.2=h:2:3", "server.2: server.1 has port 2 of h too"),
        (servers(2) + " group.1=1", "server.2: is in no group"),
        (servers(2) + " weight.1=2", "server.1: is in no group"),
        (servers(2) + " group.1=1:2 group.2=2", "group.2: server 2 is already in group.1"),
        (servers(1) + " group.1=1:2", "group.1: server 2 is not a voter"),
        (servers(1) + " group.1=1 weight.2=1", "weight.2: there is no server.2"),
        (servers(1) + " group.1=1 weight.1=0", "every group weighs 0"),
    ],
)
def test_bad_lines(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        parse(text)
