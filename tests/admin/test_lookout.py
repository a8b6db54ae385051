import pytest

from zkpy.admin.lookout import SEQUENCE_HIGH, Lookout, listing_bytes
from zkpy.state.records import PERSISTENT, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.wire.jute import EMPTY
from zkpy.wire.stat import Stat


def tree(*paths, cversion=0):
    state = State(Rules())
    for path in paths:
        state.insert(path, Znode(EMPTY, Stat(cversion=cversion).pack(), state.acls.open, PERSISTENT))
    return state


@pytest.mark.parametrize(("sequence", "warnings"), [(SEQUENCE_HIGH - 1, 0), (SEQUENCE_HIGH, 1)])
def test_the_counter_of_an_empty_parent_is_seen_and_named_once(caplog, sequence, warnings):
    state, lookout = tree(b"/queue", cversion=2 * sequence - 2**32), Lookout()
    for now_s in (0, 100):
        lookout.tick(state, 1 << 20, now_s)
    assert lookout.max_sequence == sequence
    assert caplog.text.count(f"counter of '/queue' is at {sequence}") == warnings


@pytest.mark.parametrize("count", [3, 5000])
def test_a_listings_size_is_that_of_the_reply(count):
    state = tree(b"/p", *(b"/p/n-%010d" % number for number in range(count)))
    assert listing_bytes(b"/p", state.children[b"/p"]) == 16 + len(state.listing(b"/p")) + 68


def test_a_large_tree_takes_many_ticks_and_may_change_meanwhile():
    state, lookout = tree(*(b"/n%d" % number for number in range(10_000)), cversion=14), Lookout()
    lookout.tick(state, 1 << 20, 0)
    assert lookout.max_sequence is None
    state.delete(b"/n5", Stat().pack(), 1)
    for _ in range(10):
        lookout.tick(state, 1 << 20, 0)
    assert lookout.max_sequence == 7
