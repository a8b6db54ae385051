import gzip
import io

import cramjam
import pytest

from tests.apache import data
from tests.apache.data import Home
from tests.harness.protocol import buffer, int32
from zkpy.apache.compression import read_snapshot_file
from zkpy.apache.snapshot import dump, read_snapshot
from zkpy.errors import MalformedError
from zkpy.state.rules import Rules
from zkpy.state.tree import State

PLAIN = (data.SAMPLE / "version-2/snapshot.1b").read_bytes()


def snappy(content):
    blocks = [content[start : start + 1000] for start in range(0, len(content), 1000)]
    packed = [buffer(bytes(cramjam.snappy.compress_raw(block))) for block in blocks]
    return b"\x82SNAPPY\0" + int32(1) + int32(1) + b"".join(packed)


def read_state(stream, rules):
    snapshot = read_snapshot(stream)
    return snapshot.tree.into_state(rules, snapshot.zxid)


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(1)


def test_a_state_comes_back_as_it_went(tmp_path):
    state = Home(tmp_path).start()
    again = read_state(Trickle(b"".join(dump(state))), Rules())
    assert data.view(again) == data.EXPECTED
    assert (again.zxid, again.digest, again.sessions) == (state.zxid, state.digest, state.sessions)


def test_the_empty_tree_comes_back():
    state = State(Rules())
    assert data.view(read_state(io.BytesIO(b"".join(dump(state))), Rules())) == data.view(state)


def test_a_dump_is_of_the_moment_of_the_call(tmp_path):
    state = Home(tmp_path).start()
    chunks = dump(state)
    state.close_session(*data.SESSIONS, state.zxid + 1)
    state.zxid += 1
    again = read_state(io.BytesIO(b"".join(chunks)), Rules())
    assert (data.view(again), again.zxid, list(again.sessions)) == (data.EXPECTED, 0x43, list(data.SESSIONS))


def test_the_tails_are_those_that_zookeeper_would_write(tmp_path):
    content = b"".join(dump(Home(tmp_path).start()))
    last_record = (data.SAMPLE / "version-2/log.34").read_bytes().rstrip(b"\0")
    assert read_snapshot(io.BytesIO(content))[1:] == (0x43, int.from_bytes(last_record[-9:-1]), 0x43)
    assert read_snapshot(io.BytesIO(content[:-21]))[1::2] == (0x43, None)
    assert read_snapshot(io.BytesIO(content[:-54]))[1:] == (None, None, None)


def test_no_flipped_bit_or_cut_goes_unseen():
    for offset in range(0, len(PLAIN), 3):
        flipped = bytearray(PLAIN)
        flipped[offset] ^= 1 << offset % 8
        for content in [flipped] + [PLAIN[:offset]] * (offset != len(PLAIN) - 33):
            with pytest.raises(MalformedError):
                read_state(io.BytesIO(content), Rules())


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("snappy", snappy)])
def test_compressed(tmp_path, suffix, compress):
    path, content = tmp_path / f"snapshot.1b.{suffix}", compress(PLAIN)
    path.write_bytes(content)
    assert read_snapshot_file(str(path)).tree.nodes == read_snapshot(io.BytesIO(PLAIN)).tree.nodes
    for offset in range(16, len(content) - 1, 7):
        for damaged in (content[:offset], content[:offset] + b"\xff\xa5" + content[offset + 2 :]):
            path.write_bytes(damaged)
            try:
                found = read_snapshot_file(str(path))
            except MalformedError:
                continue
            assert found.tree.nodes == read_snapshot(io.BytesIO(PLAIN)).tree.nodes
