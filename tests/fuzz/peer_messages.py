"""Bytes on a peer port: frames, greetings, messages, and the payloads inside messages.

Bytes that cannot be decoded must end the link and nothing else. What a proven member says in a well-formed
message is trusted, so it is decoded here and not carried out. The inspector's questions are answered.
"""

import asyncio
import atexit
from functools import cache
from types import SimpleNamespace
from typing import get_args

from msgspec import msgpack

from tests.fuzz import client_frames
from tests.fuzz.rig import SEPARATOR, Rig
from tests.harness import protocol as p
from zkpy.admin.inspector import questions
from zkpy.admin.view import ServerView
from zkpy.config.membership import Address, Member, Membership
from zkpy.config.model import Config
from zkpy.runtime.channel import PROTOCOL_VERSION, Challenge, Channel, Echo, Hello, frame
from zkpy.runtime.inquiries import ANSWERS_AT_ONCE, Answer, Question
from zkpy.runtime.link import Link
from zkpy.runtime.links import Links, decode_message
from zkpy.zab import messages as m
from zkpy.zab.records import NO_ZXID, Batch

STRANGER, MESSAGES, SUBMISSIONS, REPORT, SETTLED, OUTCOMES, SNAPSHOT, QUESTION = MODES = range(8)
_MEMBERSHIP = Membership(tuple(Member(i, (Address("127.0.0.1", i, 10 + i),)) for i in (1, 2)))


class Transport:
    def __init__(self):
        self.written = []

    def write(self, data):
        self.written.append(bytes(data))

    def get_write_buffer_size(self):
        return 0

    def is_closing(self):
        return False

    def get_extra_info(self, name):
        return None

    def set_write_buffer_limits(self, high):
        pass

    def abort(self):
        pass


class Loop:
    def time(self):
        return 0.0

    def create_task(self, work):
        work.close()  # Nobody is called back, so no nonce leaves the server.
        return self

    def add_done_callback(self, then):
        pass


def channel(*on_made):
    made = Channel(*on_made)
    made.connection_made(Transport())
    return made


def member(server_id):
    return Rig(Config(data_dir="/data", server_id=server_id, standalone=False, membership=_MEMBERSHIP))


def links_of(rig, step=lambda event, *arguments: event(*arguments)):
    links = Links(SimpleNamespace(replica=rig.replica, config=rig.replica.config, loop=Loop(), step=step))
    links.start()
    return links


def open_link(links, server_id):
    link = Link(server_id)
    link.channels = {m.CONTROL: channel(), m.DATA: channel()}
    links.open(link)
    return link.channels[m.DATA]


class Pair:
    """A leader and its follower. `said` holds every message between them."""

    def __init__(self):
        self.follower, self.leader = member(1), member(2)
        self._ways = [(self.follower, self.leader), (self.leader, self.follower)]
        self.said = []
        self.inlets = {}
        for rig, other in self._ways:
            rig.replica.start()
            self.inlets[rig] = open_link(links_of(rig), other.peer.id)
        self.settle()
        assert self.follower.peer.role.serving and self.leader.replica.primary

    def settle(self):
        moved = True
        while moved:
            moved = False
            for rig, other in self._ways:
                rig.settle()
                for message in rig.peer.outbox.pop(other.peer.id, []):
                    other.peer.receive(rig.peer.id, message)
                    self.said.append((rig, message))
                    moved = True


@cache
def conversation():
    pair = Pair()
    for script in client_frames.SCRIPTS:
        connection = pair.follower.connect()
        requests = client_frames.frames(client_frames.pieces([p.create("/a"), *script]))
        pair.follower.feed(connection, p.buffer(p.handshake()) + b"".join(requests))
        pair.settle()
    for rig in (pair.follower, pair.leader):
        rig.pass_time(0.1)
    pair.settle()
    return pair


@cache
def answerer():
    """A member with a session. It is kept, since its first rates take a quarter of a second."""
    pair = Pair()
    rig = pair.follower
    connection = rig.connect()
    rig.feed(connection, p.buffer(p.handshake()))
    pair.settle()
    assert rig.replica.state.sessions
    runner, links = asyncio.Runner(), links_of(rig)
    atexit.register(runner.close)
    links.inquiries.serve(ServerView(rig.replica.config, rig.replica, None, lambda: (0, 0), (), 0.0))
    links.spawn = runner.run
    return open_link(links, 2)


def seeds():
    hellos = [frame([Hello(PROTOCOL_VERSION, 2, 1, bytes(16), kind)]) for kind in (m.CONTROL, m.DATA)]
    yield bytes([STRANGER]) + SEPARATOR.join([*hellos, frame([Echo(bytes(16))])])
    yield bytes([STRANGER]) + frame([Challenge(bytes(16), bytes(16))])
    pair = conversation()
    rare = [m.SnapshotBegin(1), m.SnapshotChunk(b"x"), m.SnapshotEnd(), m.ChunkAck(), m.Diverged(1)]
    for message in {type(each): each for each in [*rare, *(each for _, each in pair.said)]}.values():
        yield bytes([MESSAGES]) + frame([message])
    asked = [questions.AskHealth(), questions.AskSession(1), questions.EndLocalSession(1)]
    asked += [questions.AskSessions("1", order, (0, 1), 5) for order in get_args(questions.Order)]
    yield from (bytes([QUESTION]) + msgpack.encode(question) for question in asked)
    inquiries = [Answer(0, b"", "no"), *(Question(n, b"?") for n in range(ANSWERS_AT_ONCE + 1))]
    yield bytes([MESSAGES]) + SEPARATOR.join(frame([inquiry]) for inquiry in inquiries)
    yield bytes([SNAPSHOT]) + SEPARATOR.join(pair.leader.peer.dump())
    for sender, message in pair.said:
        if type(message) is m.Note:
            yield bytes([SETTLED if sender is pair.leader else SUBMISSIONS]) + message.payload
        elif type(message) is m.Pong:
            yield bytes([REPORT]) + message.report
    yield from (bytes([OUTCOMES]) + batch.payload for batch in pair.leader.logged[1:])


def run_stranger(pieces):
    rig = member(1)
    links = links_of(rig)
    channels = [channel(links.reception.on_accepted) for _ in range(2)]
    for number, piece in enumerate(pieces):
        channels[number % 2].data_received(piece)
    assert not rig.peer.outbox
    for each in channels:
        each.connection_lost(None)
    assert not links.reception.strangers and not links.reception.callers


def run_messages(pieces):
    def outcome(pieces):
        events = []
        links = links_of(member(1), lambda event, *arguments: events.append((event.__name__, arguments)))
        inlet = open_link(links, 2)
        for piece in pieces:
            inlet.data_received(piece)
        return msgpack.encode(events), inlet.transport.written, inlet.closed

    assert outcome(pieces) == outcome([b"".join(pieces)])


def run_question(payload):
    inlet = answerer()
    inlet.data_received(frame([Question(7, payload)]))
    (written,) = inlet.transport.written
    inlet.transport.written.clear()
    answer = decode_message(written[4:])
    assert answer.serial == 7
    assert answer.refusal in ("", "it does not know the question", "the question is too long")


def run_payload(mode, payload):
    """Returns whether the link was refused."""
    pair = Pair()
    rig = pair.leader if mode in (SUBMISSIONS, REPORT) else pair.follower
    last_zxid, state = rig.peer.log.last_zxid, rig.replica.state
    if mode == REPORT:
        messages = [m.Pong(rig.peer.role.epoch, 0, 0.0, 0.0, payload)]
    elif mode == OUTCOMES:
        messages = [m.Propose([Batch(last_zxid, last_zxid + 1, payload)], NO_ZXID)]
    elif mode == SNAPSHOT:
        zxid = conversation().leader.peer.log.committed
        messages = [m.SnapshotBegin(zxid), *map(m.SnapshotChunk, payload.split(SEPARATOR)), m.SnapshotEnd()]
    else:
        messages = [m.Note(payload)]
    pair.inlets[rig].data_received(frame(messages))
    if mode == SNAPSHOT:
        rig.settle()
    if refused := bool(rig.peer.disconnects):
        rig.settle()
        assert rig.peer.log.last_zxid == last_zxid and rig.replica.state is state
    elif mode == OUTCOMES:
        msgpack.decode(payload)  # Once logged, rubbish would stop every start.
    return refused


def run(data):
    mode, rest = int.from_bytes(data[:1]) % len(MODES), data[1:]
    if mode == STRANGER:
        run_stranger(rest.split(SEPARATOR))
    elif mode == MESSAGES:
        run_messages(rest.split(SEPARATOR))
    elif mode == QUESTION:
        run_question(rest)
    else:
        run_payload(mode, rest)
