import pytest
from msgspec.structs import replace

from tests.fuzz.peer_messages import Pair, links_of
from tests.fuzz.peer_messages import channel as make_channel
from zkpy.config.membership import Member
from zkpy.runtime.channel import frame
from zkpy.runtime.link import Link
from zkpy.runtime.unlisted import clash
from zkpy.zab.messages import CONTROL, DATA, Introduce, Join, Phase, Status, VoteRequest
from zkpy.zab.records import NO_ZXID, Promise, Standing

AHEAD = Status(
    Phase.LEADING, Promise(99, Standing.WHOLE), 99 << 32, 1, True, True, False, True, 0, frozenset({9})
)


def tell(rig, messages, unlisted=True):
    link = Link(9)
    link.unlisted, link.channels = unlisted, {CONTROL: make_channel(), DATA: make_channel()}
    links_of(rig).open(link)
    link.channels[CONTROL].data_received(frame(messages))


@pytest.mark.parametrize("unlisted", [True, False])
@pytest.mark.parametrize("target", ["leader", "follower"])
@pytest.mark.parametrize("message", [AHEAD, Join(1, AHEAD, NO_ZXID, 0.0, False)])
def test_a_later_epoch_unseats_nobody(message, target, unlisted):
    rig = getattr(Pair(), target)
    role = rig.peer.role
    tell(rig, [message], unlisted)
    assert (rig.peer.role is role) == unlisted


@pytest.mark.parametrize("unlisted", [True, False])
def test_it_gets_no_vote(unlisted):
    rig = Pair().follower
    rig.peer.link_down(2)
    looking = replace(AHEAD, phase=Phase.LOOKING)
    tell(rig, [looking, Introduce((Member(9),)), VoteRequest(100, 99 << 32)], unlisted)
    assert (rig.peer.promise.accepted_epoch < 99) == unlisted


def test_ids_that_clash():
    assert [bool(clash(server_id, [1, 514])) for server_id in (1, 2, 3, 257, 259)] == [1, 1, 0, 1, 0]
