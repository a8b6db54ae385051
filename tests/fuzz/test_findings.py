"""Inputs that once did harm."""

import struct
from random import Random

import pytest

from tests.fuzz import log_files
from tests.fuzz import peer_messages as peers
from tests.fuzz.rig import SEPARATOR
from tests.sim.disk import SimDisk
from zkpy.storage.errors import DamageError
from zkpy.storage.segment import FIRST_OFFSET
from zkpy.zab.messages import Ack

RUBBISH = {
    "empty": b"",
    "reserved byte": b"\xc1",
    "cut": b"\x91",
    "bad UTF-8 in a string": b"\x91\x95\x01\x01\x93\x01\x00\x91\x92\xa1\xff\xa1\xff\x90\x00",
    "bad UTF-8 in a key": b"\x81\xa1\xff\x00",
    "deep surplus field": b"\x93\x01\x01" + b"\x91" * 100_000,
}
each_rubbish = pytest.mark.parametrize("rubbish", RUBBISH.values(), ids=RUBBISH)


@each_rubbish
@pytest.mark.parametrize(
    "mode", [peers.SUBMISSIONS, peers.REPORT, peers.SETTLED, peers.OUTCOMES, peers.SNAPSHOT]
)
def test_a_payload_that_cannot_be_decoded_ends_only_the_link(mode, rubbish):
    assert peers.run_payload(mode, rubbish)


def test_a_snapshot_that_lacks_a_chunk_is_not_installed():
    chunks = list(peers.conversation().leader.peer.dump())
    assert not peers.run_payload(peers.SNAPSHOT, SEPARATOR.join(chunks))
    assert peers.run_payload(peers.SNAPSHOT, SEPARATOR.join(chunks[:-1]))


@pytest.mark.parametrize(
    "body",
    [b"\x93\x0d\x00" + b"\x91" * 100_000, b"\x98\x01\x00\x81\xa1\xff\x00"],
    ids=["deep surplus field", "bad UTF-8 in a key"],
)
def test_a_message_that_cannot_be_decoded_ends_only_the_link(body):
    inlet = peers.open_link(peers.links_of(peers.member(1)), 2)
    inlet.data_received(peers.frame([Ack(0)]))
    assert not inlet.closed
    inlet.data_received(len(body).to_bytes(4) + body)
    assert inlet.closed


@pytest.mark.parametrize("zxid", [-1, -(2**56)])
def test_a_record_whose_zxid_does_not_rise_is_damage(zxid):
    first, *others = map(bytearray, log_files.logs().values())
    struct.pack_into("<q", first, FIRST_OFFSET + 28, zxid)
    log_files.run(bytes([log_files.REPAIR | log_files.HAS_PEERS]) + SEPARATOR.join([first, *others]))


def test_a_log_file_that_starts_before_the_first_zxid_is_damage():
    disk = SimDisk(Random(0))
    for path, content in log_files.originals().items():
        disk.put(path, content)
    path, content = min(log_files.logs().items())
    content = bytearray(content)
    struct.pack_into("<q", content, FIRST_OFFSET - 12, -2)
    disk.put(path, log_files.repaired(content))
    with pytest.raises(DamageError, match="no zxid"):
        log_files.start(disk, has_peers=False)
