import logging
import shutil
import zlib

import pytest
from msgspec.structs import replace

from tests.apache import data
from tests.apache.data import Home, create, record
from tests.apache.dying import deaths
from tests.harness.protocol import buffer, int32, vector
from tests.sim.cluster import membership_of
from zkpy.apache.layout import MigrationError
from zkpy.state.records import CONTAINER
from zkpy.storage.osdisk import OsDisk
from zkpy.wire.stat import create_count
from zkpy.zab.records import Standing

EPOCH = 1 << 32
(SESSION,) = data.SESSIONS


def refused(home, *words):
    before = data.files(home.snapshot_folder), data.files(home.log_folder)
    for _ in range(2):
        with pytest.raises(MigrationError) as refusal:
            home.start()
    assert all(word in str(refusal.value) for word in words), refusal.value
    assert (data.files(home.snapshot_folder), data.files(home.log_folder)) == before


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize(
    "absent",
    [(), ("snapshot.32",), ("snapshot.32", "snapshot.1b"), ("log.1", "snapshot.0", "snapshot.1b")],
    ids=["all", "from 1b", "from 0", "purged"],
)
def test_the_sample(tmp_path, caplog, separate, absent):
    home = Home(tmp_path, separate)
    home.remove(*absent)
    before = data.files(home.snapshot_folder), data.files(home.log_folder)
    for _ in range(2):
        state = home.start()
        assert data.view(state) == data.EXPECTED
    assert state.zxid == data.LAST_ZXID
    assert {session.id: session.timeout_ms for session in state.sessions.values()} == data.SESSIONS
    assert {path: state.znodes[path].kind for path in state.perishable} == {
        b"/locks": CONTAINER,
        b"/locks-late": CONTAINER,
        b"/ttl-early": 10**12,
        b"/ttl-late-0000000009": 10**12 - 1,
    }
    assert tuple(data.files(parent / "version-2.imported-43") for parent in (home.data, home.logs)) == before
    assert all("export --in-place" in note.read_text() for note in (home.snapshot_folder, home.log_folder))
    assert not [entry for entry in caplog.records if entry.levelno >= logging.WARNING]


def test_the_digest_does_not_depend_on_the_snapshot_used(tmp_path):
    first, second = Home(tmp_path / "1"), Home(tmp_path / "2")
    second.remove("snapshot.32", "snapshot.1b")
    assert first.start().digest == second.start().digest


def test_logs_without_a_snapshot_need_the_setting(tmp_path):
    home = Home(tmp_path)
    home.remove("snapshot.0", "snapshot.1b", "snapshot.32")
    refused(home, "version-2: has no snapshot", "snapshot.trust.empty")
    home.config = replace(home.config, trust_empty_snapshot=True)
    home.path("log.1").rename(tmp_path / "log.1")
    refused(home, "log.1d: goes on at 0x1d", "no snapshot")
    (tmp_path / "log.1").rename(home.path("log.1"))
    assert data.view(home.start()) == data.EXPECTED


@pytest.mark.parametrize(
    ("absent", "words"),
    [
        (("snapshot.32", "log.1d"), ("log.34: goes on at 0x34", "log.1 ends at 0x1c")),
        (("log.1d",), ("log.34: goes on at 0x34", "snapshot.32 ends at 0x32")),
        (("log.1d", "log.34"), ("snapshot.32: shows later changes", "through 0x33")),
    ],
)
def test_a_missing_log(tmp_path, absent, words):
    home = Home(tmp_path)
    home.remove(*absent)
    refused(home, *words)


@pytest.mark.parametrize(
    ("offset", "content"),
    [(0, b"X"), (20, b"\xff"), (24, b"\x7f"), (27, b"\x01"), (60, b"\xff"), (512, bytes(512))],
    ids=["magic", "checksum", "huge length", "short length", "payload", "zeroed sector"],
)
def test_a_damaged_log(tmp_path, offset, content):
    home = Home(tmp_path, member=True)
    overwrite(home.path("log.34"), offset, content)
    refused(home, "log.34: ", "move version-2 away")


@pytest.mark.parametrize("back", [1, 5])
def test_damage_to_the_last_record_is_no_torn_tail(tmp_path, back):
    home = Home(tmp_path)
    overwrite(home.path("log.34"), len(home.path("log.34").read_bytes().rstrip(b"\0")) - back, b"\xff")
    refused(home, "log.34: is damaged at offset")


@pytest.mark.parametrize("padding", [0, 500])
@pytest.mark.parametrize("kept", [0, 6, 12, 40, -1])
def test_a_torn_tail_is_left_out(tmp_path, kept, padding):
    home = Home(tmp_path)
    home.add_log(0x44, create(0x44, "/torn")[:kept], bytes(padding))
    home.path("log.45").touch()
    assert data.view(home.start()) == data.EXPECTED


def test_an_unknown_transaction(tmp_path):
    home = Home(tmp_path)
    home.add_log(0x44, record(0x44, 99))
    refused(home, "log.44: transaction 0x44", "99")


def test_a_damaged_snapshot_is_passed_over_only_if_the_logs_make_up_for_it(tmp_path):
    whole, short = Home(tmp_path / "whole"), Home(tmp_path / "short", member=True)
    for home in (whole, short):
        overwrite(home.path("snapshot.32"), 900, b"\xff")
    assert data.view(whole.start()) == data.EXPECTED
    short.remove("log.1d", "log.34")
    short.add_log(EPOCH + 1, create(EPOCH + 1, "/after-a-snapshot-from-the-leader"))
    refused(short, "snapshot.32: ", "do not lead through 0x32")


@pytest.mark.parametrize(("size", "zxid", "lost_zxid"), [(None, 0x32, 0x33), (900, 0x1C, 0x32)])
def test_a_member_killed_with_a_snapshot_ahead_of_its_log_starts_as_damaged(tmp_path, size, zxid, lost_zxid):
    home = Home(tmp_path, member=True)
    home.remove("log.1d", "log.34")
    home.path("snapshot.32").write_bytes(home.path("snapshot.32").read_bytes()[:size])
    assert (home.start().zxid, home.promise.lost_zxid) == (zxid, lost_zxid)
    assert home.promise.standing is Standing.DAMAGED


def test_the_digests_show_a_file_to_be_missing_at_the_end_of_an_epoch(tmp_path):
    whole, short = Home(tmp_path / "whole"), Home(tmp_path / "short")
    digest = int.from_bytes(whole.path("log.34").read_bytes().rstrip(b"\0")[-9:-1])
    for home in (whole, short):
        home.add_log(EPOCH + 1, record(EPOCH + 1, -10, int32(4000), digest=digest))
        home.remove("snapshot.32")
    assert whole.start().zxid == EPOCH + 1
    # Its tree must be in ASCII, as ZooKeeper's digest of other names depends on the locale.
    short.remove("snapshot.1b", "log.1", "log.1d", "log.34")
    empty_digest = zlib.crc32(bytes(60)) + zlib.crc32(b"/zookeeper" + bytes(60))
    short.add_log(1, record(1, -10, int32(4000), digest=empty_digest))
    refused(short, "log.100000001: goes on at 0x100000001", "log.1 ends at 0x1")


def test_an_epoch_must_start_at_its_first_zxid(tmp_path):
    home = Home(tmp_path)
    home.add_log(EPOCH + 2, create(EPOCH + 2, "/second"))
    refused(home, "log.100000002: goes on at", "log.34 ends at 0x43")


def test_folders_that_are_mixed_up(tmp_path):
    home = Home(tmp_path, separate=True)
    home.path("log.1").rename(home.snapshot_folder / "log.1")
    refused(home, "data/version-2/log.1: lies in the wrong folder")
    shutil.rmtree(home.log_folder)
    refused(home, "logs/version-2: is no folder")


@pytest.mark.parametrize(("current", "zxid"), [("0", 0x43), ("7\r\n", 7 * EPOCH)])
def test_a_member_votes_with_zookeepers_epochs(tmp_path, current, zxid):
    home = Home(tmp_path, member=True)
    home.path("currentEpoch").write_text(current)
    home.path("acceptedEpoch").write_text("nine")
    refused(home, "acceptedEpoch: holds")
    home.path("acceptedEpoch").write_text("9")
    assert home.start().zxid == zxid
    promise = home.promise
    assert (promise.accepted_epoch, promise.seed_zxid, promise.seed_logged_zxid) == (9, zxid, 0x43)
    assert promise.standing is Standing.WHOLE


def test_a_member_that_zookeeper_never_filled_counts_as_empty(tmp_path):
    home = Home(tmp_path, member=True)
    home.remove("snapshot.1b", "snapshot.32", "log.1", "log.1d", "log.34")
    home.start()
    assert home.promise.standing is Standing.EMPTY
    assert home.snapshot_folder.is_file()


def test_an_unfinished_reconfig(tmp_path):
    home = Home(tmp_path, member=True, membership=replace(membership_of(3), version=0x20))
    home.add_log(0x44, record(0x44, 16, buffer("/zookeeper/config") + buffer("lines") + int32(-1)))
    refused(home, "reconfig at 0x44")
    home.config = replace(home.config, membership=replace(membership_of(3), version=0x44))
    assert home.start().zxid == 0x44


@pytest.mark.parametrize(
    "body", [b"", vector([]), int32(2) + bytes(8)], ids=["as in 3.4", "with a list", "with a digest alone"]
)
def test_a_closed_session_takes_only_its_own_ephemerals(tmp_path, body):
    home = Home(tmp_path)
    home.add_log(
        0x44,
        create(0x44, "/reused", ephemeral=True, session=SESSION),
        record(0x45, 2, buffer("/reused")),
        create(0x46, "/reused"),
        record(0x47, -11, body, session=SESSION),
    )
    state = home.start()
    assert (state.sessions, state.ephemerals, b"/reused" in state.znodes) == ({}, {}, True)
    assert data.view(state)["/members"][2].pzxid == 0x47


def test_an_ephemeral_without_a_session_goes(tmp_path):
    home = Home(tmp_path)
    home.add_log(0x44, create(0x44, "/orphan", ephemeral=True, session=5))
    assert data.view(home.start()).keys() == data.EXPECTED.keys()


def test_a_session_of_server_255_is_no_ttl(tmp_path):
    home, session = Home(tmp_path), -(2**56) + 5
    opened = record(0x44, -10, int32(4000), session=session)
    home.add_log(0x44, opened, create(0x45, "/mine", ephemeral=True, session=session))
    assert list(home.start().ephemerals[session]) == [b"/mine"]


def test_the_highest_sequence_counter(tmp_path):
    home = Home(tmp_path)
    home.add_log(0x44, create(0x44, "/app/last", creates=2**31 - 1))
    assert create_count(home.start().znodes[b"/app"].stat) == 2**31 - 1


def test_two_sets_of_data_are_never_chosen_between(tmp_path):
    home = Home(tmp_path)
    home.start()
    home.snapshot_folder.unlink()
    shutil.copytree(home.data / "version-2.imported-43", home.snapshot_folder)
    refused(home, "version-2: holds Apache", "zkpy holds zkpy's")
    shutil.rmtree(home.data / "zkpy")
    assert data.view(home.start()) == data.EXPECTED
    assert (home.data / "version-2.imported-43.2").is_dir()


def test_a_lost_zkpy_folder_brings_back_neither_old_data_nor_an_empty_tree(tmp_path):
    alone, member = Home(tmp_path / "alone"), Home(tmp_path / "member", member=True)
    for home in (alone, member):
        home.start()
        shutil.rmtree(home.data / "zkpy")
    refused(alone, "zkpy holds none")
    assert (len(member.start().znodes), member.promise.standing) == (4, Standing.EMPTY)


def test_a_server_that_has_started_empty_still_imports(tmp_path):
    home = Home(tmp_path)
    with home.storage() as storage:
        storage.recover(has_peers=False)
    assert data.view(home.start()) == data.EXPECTED


def test_a_zookeeper_that_is_still_writing(tmp_path):
    home = Home(tmp_path)

    class Shared(OsDisk):
        def sync_folder(self, folder):
            if any(home.data.glob("*.note")):
                home.add_log(0x44, create(0x44, "/late"))

    with pytest.raises(MigrationError, match="stop ZooKeeper first"):
        home.start(Shared())
    home.snapshot_folder.rename(tmp_path / "away")
    refused(home, "its import was cut short")
    (tmp_path / "away").rename(home.snapshot_folder)
    assert b"/late" in home.start().znodes


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("zookeeper_runs_between", [False, True])
def test_a_crash_at_every_step(tmp_path, separate, zookeeper_runs_between, can_exchange):
    for home in deaths(lambda step: Home(tmp_path / str(step), separate), Home.start):
        # ZooKeeper would make a missing folder, and start empty.
        assert not can_exchange or (home.snapshot_folder.exists() and home.log_folder.exists())
        # Where ZooKeeper can still start with its data, zkpy must not lose what it then writes.
        wrote = zookeeper_runs_between and home.snapshot_folder.is_dir() and home.log_folder.is_dir()
        if wrote:
            home.add_log(0x44, record(0x44, -10, int32(4000), session=7))
        state = home.start()
        assert (data.view(state), 7 in state.sessions) == (data.EXPECTED, wrote)
        kept = f"version-2.imported-{0x43 + wrote:x}"
        found = data.files(home.data / kept) | data.files(home.logs / kept)
        assert found.items() >= data.files(data.SAMPLE / "version-2").items()
        for parent in (home.data, home.logs):
            assert (parent / "version-2").is_file()
            assert {path.name for path in parent.iterdir()} == {"zkpy", "version-2", kept}
        shutil.rmtree(home.root)
