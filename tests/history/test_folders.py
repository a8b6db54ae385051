"""Folders whose log no longer starts at the beginning, or ends in doubt; and moments in them."""

from datetime import UTC, datetime
from random import Random

import pytest

from tests.harness.protocol import CLOSE_SESSION, EPHEMERAL, SEQUENTIAL, create, delete, set_data
from tests.history.scribe import START_MS, Scribe
from tests.sim.disk import SimDisk, small_settings
from zkpy.history import show
from zkpy.history.archive import HistoryError
from zkpy.history.counters import first_unissued
from zkpy.history.events import events_of
from zkpy.history.moments import Moment, parse_moment, reach_of, zxid_of
from zkpy.history.plan import make_plan
from zkpy.replica.replay import Replay, replay
from zkpy.state.writes import ExpireSession
from zkpy.text import iso_time


@pytest.fixture
def scribe():
    scribe = Scribe(SimDisk(Random(0)), small_settings())
    scribe.connect(1, "10.0.0.1")
    return scribe


def forget_so_far(scribe):
    """Starts a new log file and removes the older ones. The test must take a snapshot."""
    scribe.do(1, set_data("/", bytes(3000)))
    old = [path for path in scribe.disk.paths() if "/log." in path]
    scribe.do(1, set_data("/", b""))
    for path in old:
        scribe.disk.delete(path)


def told(scribe, path):
    events = events_of(scribe.archive(), path)
    return [(event.action, event.path, event.address, event.cause) for event in events]


def test_the_oldest_snapshot_tells_of_sessions_and_ephemerals_from_before_the_log(scribe):
    for session_id in (2, 3):
        scribe.connect(session_id, f"10.0.0.{session_id}")
    scribe.do(2, create("/a"), create("/a/old", flags=EPHEMERAL), create("/a/gone", flags=EPHEMERAL))
    forget_so_far(scribe)
    scribe.do(2, delete("/a/gone"))
    scribe.do(3, set_data("/a", b"before moving"))
    scribe.connect(3, "10.0.0.33")
    scribe.snapshot()
    scribe.do(3, set_data("/a", b"after moving"))
    scribe.log(2, ExpireSession(by_operator=True))
    assert told(scribe, b"/a") == [
        ("delete", b"/a/gone", "10.0.0.2", "request"),
        ("set", b"/a", None, "request"),
        ("set", b"/a", "10.0.0.33", "request"),
        ("delete", b"/a/old", "10.0.0.2", "session ended by an operator"),
    ]


def test_a_close_deletes_only_what_the_session_still_owns(scribe):
    scribe.connect(2, "there")
    scribe.do(2, create("/a", flags=EPHEMERAL), delete("/a"))
    scribe.do(1, create("/a", flags=EPHEMERAL))
    scribe.do(2, CLOSE_SESSION)
    assert [action for action, *_ in told(scribe, b"/a")] == ["create", "delete", "create"]


def test_what_is_not_known_to_be_committed_is_marked_and_not_recovered(scribe):
    scribe.do(1, create("/a"))
    zxid = scribe.do(1, delete("/a"))
    archive = scribe.archive(sealed=False)
    _, first, second, _ = show.history_lines(b"/a", events_of(archive, b"/a"), archive.onlooker.committed)
    assert ("unconfirmed" in first, "unconfirmed" in second) == (False, True)
    with pytest.raises(HistoryError, match="has not happened"):
        zxid_of(archive, Moment(zxid=zxid))


def test_counters_from_before_the_log_count_in_full_and_later_ones_only_if_issued(scribe):
    for parent in ("/seen", "/quiet", "/plain"):
        scribe.do(1, create(parent), *[create(f"{parent}/x"), delete(f"{parent}/x")] * 3)
    forget_so_far(scribe)
    scribe.do(1, create("/seen/x"), delete("/seen/x"), delete("/seen"))
    scribe.do(1, create("/plain/x"), create("/new"), create("/new/n-", flags=SEQUENTIAL), create("/new/x"))
    scribe.snapshot()
    scribe.do(1, delete("/quiet"))
    paths = {b"/seen", b"/quiet", b"/plain", b"/new"}
    assert first_unissued(scribe.archive(), paths) == {b"/seen": 3, b"/quiet": 3, b"/plain": 3, b"/new": 1}


def test_a_time_means_the_last_transaction_up_to_it(scribe):
    zxid = scribe.do(1, create("/a"), create("/b"))
    time_ms = scribe.time_ms
    scribe.do(1, delete("/a"))
    archive = scribe.archive()
    found = [zxid_of(archive, Moment(time_ms=time_ms + offset)) for offset in (-1, 0, 999, 1000, 10**6)]
    assert found == [zxid - 2, zxid, zxid, zxid + 1, zxid + 1]
    with pytest.raises(HistoryError, match="does not reach back"):
        zxid_of(archive, Moment(time_ms=START_MS))


def test_it_says_how_far_back_it_goes_and_goes_no_further(scribe):
    forget_so_far(scribe)
    first_zxid, first_ms = scribe.state.zxid, scribe.time_ms
    zxid = scribe.do(1, create("/a"))
    scribe.snapshot()
    scribe.do(1, delete("/a"))
    archive = scribe.archive()
    assert list(show.reach_lines(reach_of(archive), "/logs")) == [
        f"The log in /logs goes back to {iso_time(first_ms)} (zxid {first_zxid:#x}).",
        f"The oldest state that can be recovered is at zxid {zxid:#x}.",
    ]
    for moment in Moment(zxid=zxid - 1), Moment(time_ms=first_ms), Moment(time_ms=first_ms - 1):
        with pytest.raises(HistoryError, match=f"the oldest state kept is {zxid:#x}"):
            zxid_of(archive, moment)
    assert [change.path for change in make_plan(archive, b"/a", zxid).changes] == [b"/a"]


def test_a_replay_stops_inside_a_batch_and_goes_on_from_there(scribe):
    scribe.do(1, create("/a"))
    scribe.snapshot()
    zxid = scribe.do(1, create("/b"), create("/c"), delete("/a"))
    scribe.do(1, create("/d", flags=EPHEMERAL), CLOSE_SESSION)
    onlooker = scribe.archive().onlooker
    assert list(replay(*onlooker.state_at(zxid - 2), zxid - 2).znodes)[-2:] == [b"/a", b"/b"]
    chunks, batches = onlooker.state_at(onlooker.last_zxid)
    replaying = Replay(chunks)
    assert replaying.run(batches, zxid - 1).zxid == zxid - 1
    state = replaying.run(batches)
    assert (state.zxid, state.digest) == (scribe.state.zxid, scribe.state.digest)
    assert replaying.ensemble_id == b"ensemble"


NOW = datetime(2026, 3, 1, 15, 0)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2026-03-01T14:05:00", datetime(2026, 3, 1, 14, 5)),
        (" 2026-03-01 14:05:00.250\r", datetime(2026, 3, 1, 14, 5, 0, 250_000)),
        ("2026-02-27T14:05:00Z", datetime(2026, 2, 27, 14, 5, tzinfo=UTC)),
        (iso_time(START_MS + 7), datetime.fromtimestamp(START_MS / 1000 + 0.007)),
        ("14:05", datetime(2026, 3, 1, 14, 5)),
        ("10m", datetime(2026, 3, 1, 14, 50)),
        ("2h ago", datetime(2026, 3, 1, 13, 0)),
    ],
)
def test_times(text, meant):
    assert parse_moment(text, NOW) == Moment(time_ms=round(meant.timestamp() * 1000))


@pytest.mark.parametrize("text", ["", "42", "20260301", "0x", "yesterday", "25:00", "15:01", "2027-01-01"])
def test_what_is_no_past_time_or_zxid_is_refused(text):
    with pytest.raises(ValueError, match=r"neither a zxid|in the future"):
        parse_moment(text, NOW)
