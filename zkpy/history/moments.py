"""Times and zxids: as people write them, and as far back as the folders reach."""

import re
from datetime import datetime, time
from typing import NamedTuple

from zkpy.history.archive import Archive, HistoryError
from zkpy.text import iso_time

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Moment(NamedTuple):
    """Exactly one is set."""

    zxid: int | None = None
    time_ms: int | None = None


class Reach(NamedTuple):
    """How far back the folders go."""

    is_whole: bool
    zxid: int | None  # The first transaction in the log.
    time_ms: int | None
    state_zxid: int  # The oldest state that can be rebuilt.


def parse_moment(text: str, now: datetime) -> Moment:
    """Raises ValueError. `now` is local time. A zxid must be in hex, or it could be taken for a time."""
    text = text.strip()
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return Moment(zxid=int(text, 16))
    try:
        if ago := re.fullmatch(r"([0-9]{1,9}) ?([smhd])(?: ago)?", text):
            return Moment(time_ms=round(now.timestamp() * 1000) - int(ago[1]) * _UNITS_S[ago[2]] * 1000)
        if re.match(r"[0-9]{2}:", text):
            moment = datetime.combine(now.date(), time.fromisoformat(text))
        else:
            moment = datetime.fromisoformat(text if "-" in text else "")
        time_ms = round(moment.timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is neither a zxid such as 0x2a nor a time such as 2026-03-01T14:05:00, 14:05 or 10m"
        ) from None
    if time_ms > now.timestamp() * 1000 + 1:
        raise ValueError(f"{iso_time(time_ms)} is in the future")
    return Moment(time_ms=time_ms)


def reach_of(archive: Archive) -> Reach:
    onlooker = archive.onlooker
    state_zxid = 0 if archive.is_whole else onlooker.snapshots[0].zxid
    for zxid, outcome in archive.outcomes(archive.first_zxid, onlooker.last_zxid):
        return Reach(archive.is_whole, zxid, outcome.time_ms, state_zxid)
    return Reach(archive.is_whole, None, None, state_zxid)


def zxid_of(archive: Archive, moment: Moment) -> int:
    """Raises HistoryError if the state at that moment cannot be rebuilt."""
    reach, committed = reach_of(archive), archive.onlooker.committed
    zxid = moment.zxid
    if moment.time_ms is not None:
        for first_zxid, outcome in archive.outcomes(archive.first_zxid, committed, "Finding the time"):
            # Leaders' clocks differ, so a later transaction may bear an earlier time. The first one decides.
            if outcome.time_ms > moment.time_ms:
                break
            zxid = first_zxid + len(outcome.txns) - 1
    if zxid is None:
        start = f"begins at {iso_time(reach.time_ms)}" if reach.time_ms else "is empty"
        oldest = "" if reach.is_whole else f"; the oldest state kept is {reach.state_zxid:#x}"
        raise HistoryError(f"the log does not reach back to that time: it {start}{oldest}")
    if zxid < reach.state_zxid:
        raise HistoryError(f"{zxid:#x} is too long ago: the oldest state kept is {reach.state_zxid:#x}")
    if zxid > committed:
        raise HistoryError(f"{zxid:#x} has not happened: the last committed zxid is {committed:#x}")
    return zxid
