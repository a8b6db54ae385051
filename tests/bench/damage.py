"""Damage to the files of a stopped server of either kind. Each function returns the files that it changed."""

import random
import struct

from tests.harness.cluster import APACHE
from zkpy.storage.segment import FIRST_OFFSET, RECORD_HEAD_BYTES

APACHE_FIRST_OFFSET = 16
# Far enough from the end that no server can take the damage for a torn write.
RECORDS_FROM_THE_END = 50


def bytes_after_the_last_record(server):
    log = _logs(server)[-1]
    with log.open("r+b") as file:
        file.seek(_record_ends(server, log)[-1])
        file.write(random.Random(1).randbytes(37))
    return [log]


def byte_in_the_newest_log(server):
    log = _logs(server)[-1]
    start, end = _record_ends(server, log)[-RECORDS_FROM_THE_END:][:2]
    _flip(log, (start + end) // 2)
    return [log]


def bytes_between_two_records(server):
    log = _logs(server)[-1]
    boundary = _record_ends(server, log)[-RECORDS_FROM_THE_END]
    _flip(log, boundary - 1)
    _flip(log, boundary)
    return [log]


def byte_in_every_older_file(server):
    """Every snapshot, and every log but the newest."""
    logs, all_snapshots = _logs(server)[:-1], snapshots(server)
    if not logs or not all_snapshots:
        raise AssertionError(f"{server} has no older log, or no snapshot")
    for path in logs + all_snapshots:
        _flip(path, len(path.read_bytes().rstrip(b"\0")) // 2)
    return logs + all_snapshots


def newest_log_cut_to_nothing(server):
    log = _logs(server)[-1]
    log.write_bytes(b"")
    return [log]


def snapshots(server):
    return list(server.data_dir.glob("*/snapshot.*"))


def _logs(server):
    """Oldest first. Both kinds end the name with a number that grows."""
    return sorted(server.data_dir.glob("*/log.*"), key=lambda path: int(path.suffix[1:], 16))


def _record_ends(server, log):
    # The layouts pick the payload's size out of a record's head. Apache ends each record with one more byte.
    if server.kind == APACHE:
        offset, head, tail_bytes = APACHE_FIRST_OFFSET, struct.Struct(">8xi"), 1
    else:
        offset, head, tail_bytes = FIRST_OFFSET, struct.Struct(f"<{RECORD_HEAD_BYTES - 12}xI8x"), 0
    content, ends = log.read_bytes() + bytes(head.size), []
    while any(content[offset : offset + head.size]):
        offset += head.size + head.unpack_from(content, offset)[0] + tail_bytes
        ends.append(offset)
    return ends


def _flip(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 0xFF]))
