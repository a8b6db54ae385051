"""Damaged files are recovered in full or reported, and never give a shorter history in silence."""

from contextlib import suppress

import pytest

from tests.sim.disk import SimCrash
from tests.storage.model import Server, chunks_of
from zkpy.storage.errors import DamageError, StorageError
from zkpy.storage.header import FORMAT_VERSION, pack_header
from zkpy.storage.segment import FIRST_OFFSET, RECORD_HEAD_BYTES
from zkpy.zab.records import NO_ZXID, Standing


def populated(seal=True, **settings):
    """Two snapshots, and four log files of three batches of which the last two are needed."""
    server = Server(segment_bytes=250, fill_bytes=16, reserve_bytes=20, **settings)
    server.start()
    server.promise()
    for index in range(12):
        server.append(size=20)
        if index in (3, 6):
            server.snapshot()
    if seal:
        server.seal()
    assert len(server.files("log.")) == 4
    return server


def assert_refused(server, *words):
    before = server.image()
    with pytest.raises(DamageError) as refusal:
        server.open()
    assert all(word in str(refusal.value) for word in words), refusal.value
    assert server.image() == before


def assert_damaged(server):
    """With peers it keeps a true prefix, remembers what it lost, and can be healed."""
    state = server.state
    found = server.open(has_peers=True)
    last = found.batches[-1].zxid if found.batches else found.snapshot_zxid
    assert found.promise.standing is Standing.DAMAGED
    assert found.promise.lost_zxid == state.last
    assert found.batches == state.until(last).after(found.snapshot_zxid)
    assert found.chunks == ([] if found.snapshot_zxid == NO_ZXID else chunks_of(found.snapshot_zxid))
    assert found.snapshot_zxid <= found.committed <= last
    server.disk.crash()
    assert server.open(has_peers=True) == found
    assert_refused(server, "no peers")
    server.open(has_peers=True)
    if last < state.base:
        server.install(last := state.base)
    server.storage.append(state.after(last), state.last)
    server.storage.save_promise(state.promise)
    server.disk.crash()
    healed = server.open()
    assert healed.batches == state.after(healed.snapshot_zxid)
    return found


def whole_or_reported(server, path):
    state = server.state
    try:
        server.start()
        return "whole"
    except DamageError:
        assert_refused(server, path)
        assert assert_damaged(server).promise.accepted_epoch == state.promise.accepted_epoch
        return "reported"
    finally:
        server.state = state


@pytest.mark.parametrize("fault", ["flip", "shorten", "zero"])
def test_damage_at_every_offset_of_every_file(fault):
    server = populated()
    image = server.image()
    reported = set()
    for path, content in image.items():
        for offset in range(min(len(content), len(content.rstrip(b"\0")) + 70)):
            server.restore(image)
            getattr(server.disk, fault)(path, offset, *([512] if fault == "zero" else []))
            if whole_or_reported(server, path) == "reported":
                reported.add(path)
    assert reported == {"/logs/zkpy/log.0.00000002", "/logs/zkpy/log.0.00000003"}


def test_each_file_missing():
    server = populated()
    image = server.image()
    needed = server.files("log.")[2:]
    outcomes = {}
    for path in image:
        server.restore(image)
        server.disk.delete(path)
        outcomes[path] = whole_or_reported(server, path)
    assert [path for path in image if outcomes[path] == "reported"] == needed


def test_rubbish_after_the_last_record_is_erased(caplog):
    server = populated()
    path = server.files("log.")[-1]
    content = server.disk.content(path)
    end = FIRST_OFFSET + 3 * (RECORD_HEAD_BYTES + 20)
    rubbish = server.random.randbytes(37)
    server.disk.put(path, content[:end] + rubbish + content[end:] + rubbish)
    server.start()
    server.disk.crash()
    assert not any(server.disk.content(path)[end:])
    assert "torn tail" in caplog.text


def test_a_later_append_proves_damage_without_a_seal():
    server = populated(seal=False)
    path = server.files("log.")[-1]
    server.disk.flip(path, FIRST_OFFSET + 30)
    assert_refused(server, path)
    assert_damaged(server)
    assert server.files("damaged.") == ["/logs/zkpy/damaged.log.0.00000003"]


@pytest.mark.parametrize("records", [0, 1, 1.5, 1.9, 2])
def test_a_cut_log_is_seen_without_a_seal(records):
    server = populated(seal=False)
    path = server.files("log.")[-1]
    server.disk.shorten(path, FIRST_OFFSET + int(records * (RECORD_HEAD_BYTES + 20)))
    assert_refused(server, path, "cut")


def test_damage_before_the_snapshot_in_a_needed_file_costs_nothing():
    server = populated()
    server.disk.flip("/logs/zkpy/log.0.00000002", FIRST_OFFSET + 30)
    server.start()


def test_damage_in_every_older_file():
    server = populated()
    for path in server.files("log.")[:-1] + server.files("snapshot."):
        server.disk.flip(path, len(server.disk.content(path)) // 2)
    assert_refused(server, "log.0.00000000")
    assert_damaged(server)


def test_without_snapshots_the_log_serves_only_if_it_starts_at_the_beginning():
    server = populated()
    server.purge()
    for path in server.files("snapshot."):
        server.disk.shorten(path, 0)
    assert_refused(server, *server.files("snapshot."))
    assert assert_damaged(server).batches == []

    server = populated()
    server.disk.wipe("/data")
    assert server.start().snapshot_zxid == NO_ZXID


def test_a_lost_installed_snapshot_is_not_an_empty_server():
    server = populated()
    server.install(5)
    server.disk.delete(*server.files("snapshot."))
    assert_refused(server, "/data/zkpy: no whole snapshot")
    assert server.open(has_peers=True).promise.lost_zxid == 5


@pytest.mark.parametrize("copies", [2, 3])
def test_without_a_manifest_the_logs_tell_what_is_lost(copies):
    server = populated()
    for path in server.files("manifest.")[-copies:]:
        server.disk.shorten(path, 0)
    server.disk.flip(server.files("log.")[-1], 3)
    assert_refused(server, "manifest.1")
    assert_damaged(server)


def test_a_damaged_manifest_copy_is_repaired():
    server = populated()
    for path in server.files("manifest.") * 2:
        server.disk.flip(path, 25)
        server.start()


def test_an_unmounted_log_folder_is_not_a_fresh_one_nor_trusted_when_it_returns():
    server = populated()
    server.append(commit=False)
    server.start()
    server.truncate(server.state.committed)
    mounted = {path: content for path, content in server.image().items() if path.startswith("/logs")}
    server.disk.wipe("/logs")
    assert_refused(server, "dataLogDir")
    assert server.open(has_peers=True).promise.standing is Standing.DAMAGED
    server.disk.wipe("/logs")
    server.restore(server.image() | mounted)
    assert_refused(server, "old copy")


def test_an_old_copy_of_the_log_folder_is_not_a_shorter_log():
    server = populated()
    old = {path: content for path, content in server.image().items() if path.startswith("/logs")}
    server.start()
    server.append()
    server.restore(server.image() | old)
    assert_refused(server, "old copy")


def test_folders_of_two_servers_are_refused_even_with_peers():
    server, other = populated(), Server(seed=1)
    other.start()
    server.disk.put("/data/zkpy/manifest.3", other.disk.content("/data/zkpy/manifest.3"))
    with pytest.raises(DamageError, match="another server"):
        server.open(has_peers=True)


def test_a_wiped_server_says_that_it_is_empty():
    server = populated()
    server.disk.wipe()
    assert server.open(has_peers=True).promise.standing is Standing.EMPTY


@pytest.mark.parametrize("pattern", ["log.0.00000002", "log.0.00000003", "log.", "manifest.", ""])
def test_a_crash_during_repair_does_not_hide_the_damage(pattern):
    server = populated()
    for path in server.files(pattern):
        server.disk.flip(path, FIRST_OFFSET + RECORD_HEAD_BYTES + 90 if "/log." in path else 25)
    image = server.image()
    before = server.disk.operations
    server.open(has_peers=True)
    for count in range(1, server.disk.operations - before):
        server.restore(image)
        server.disk.crash_at(count)
        with suppress(SimCrash):
            server.open(has_peers=True)
        server.disk.crash()
        assert_damaged(server)


@pytest.mark.parametrize("prefix", ["manifest.", "log.", "snapshot."])
def test_a_newer_format_is_refused_by_name_and_is_not_damage(prefix):
    server = populated()
    path = server.files(prefix)[-1]
    server.disk.put(path, pack_header(server.disk.content(path)[:8], b"", FORMAT_VERSION + 1))
    before = server.image()
    with pytest.raises(StorageError, match=f"{path}.*newer zkpy") as refusal:
        server.open(has_peers=True)
    assert not isinstance(refusal.value, DamageError)
    assert server.image() == before


@pytest.mark.parametrize("seed", range(150))
def test_several_files_damaged_after_a_seeded_workload(seed):
    server = Server(seed, snap_retain_count=2)
    disk, random = server.disk, server.random
    server.start()
    server.promise()
    for _ in range(30):
        server.random_step()
    server.append()
    server.seal()
    for path in random.sample([path for path in disk.paths() if not path.endswith("manifest.1")], 3):
        offset = random.randrange(len(disk.content(path).rstrip(b"\0")))
        fault, *arguments = random.choice(
            [(disk.flip, offset), (disk.shorten, offset), (disk.zero, offset, 512), (disk.delete,)]
        )
        fault(path, *arguments)
    whole_or_reported(server, "/zkpy")


@pytest.mark.parametrize("kind", ["log.", "snapshot."])
def test_an_old_file_may_be_cleaned_up_between_listing_and_opening(kind, monkeypatch):
    server = populated()
    oldest, names = server.files(kind)[0], server.disk.names
    folder, _, name = oldest.rpartition("/")
    server.disk.remove(oldest)
    monkeypatch.setattr(server.disk, "names", lambda each: sorted(names(each) + [name] * (each == folder)))
    server.start()
