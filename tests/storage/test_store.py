"""Reading, purging, a full disk, and the two lanes side by side."""

import pytest

from tests.storage.model import DAY_MS, Server, State
from zkpy.storage.errors import DiskFullError, StorageError
from zkpy.zab.records import NO_ZXID, Batch


def started(snapshots=0, **settings):
    server = Server(**settings)
    server.start()
    for _ in range(snapshots):
        server.append(3, size=700)
        server.snapshot()
    server.seal()
    return server


def test_an_append_is_one_durable_write():
    server = started(segment_bytes=1 << 20, fill_bytes=1 << 16)
    server.append(size=10)
    before = server.disk.operations
    server.append(5, size=10)
    assert server.disk.operations - before == 2  # The write, and the sync that is part of it.


def test_misuse_is_refused_before_anything_is_written():
    server = started()
    server.append(2)
    server.seal()
    with pytest.raises(StorageError, match="does not follow"):
        server.storage.append([Batch(server.state.last + 1, 50, b"")], 0)
    with pytest.raises(StorageError, match="is committed"):
        server.storage.truncate(1)
    with pytest.raises(StorageError, match="waits to be installed"):
        server.storage.install(1)
    server.start()


def test_read_log_from_every_boundary():
    server = started(snapshots=4)
    for _ in range(2):
        for batch in server.state.batches:
            assert server.storage.read_log(batch.previous, 1) == [batch]
            assert server.storage.read_log(batch.previous + 1, 1) is None
            assert server.read_all(batch.previous, 1500) == server.state.after(batch.previous)
        assert server.storage.read_log(server.state.last, 1) is None
        server.start()


def test_read_log_stops_at_damage_and_at_the_purged_part():
    server = started(snapshots=5)
    server.purge()
    assert server.storage.read_log(NO_ZXID, 1) is None
    server.disk.flip(server.files("log.")[-1], 1000)
    first, second, _ = server.state.batches[-3:]
    assert server.storage.read_log(first.previous, 9999) == [first]
    assert server.storage.read_log(second.previous, 9999) is None


def test_read_log_carries_on_where_it_stopped():
    server = started(segment_bytes=1 << 30)
    server.append(400, size=10_000)
    before = server.disk.bytes_read
    assert len(server.read_all(NO_ZXID, 200_000)) == 400
    assert server.disk.bytes_read - before < 2 * 400 * 10_000


def test_purge_keeps_logs_by_age_within_the_budget():
    server = started(snapshots=8, log_budget_bytes=13_000)
    server.storage.purge(DAY_MS - 1)
    assert (len(server.files("snapshot.")), len(server.files("log."))) == (3, 5)
    server.storage.purge(DAY_MS)
    assert (len(server.files("snapshot.")), len(server.files("log."))) == (3, 2)
    snapshot_bytes, log_bytes = server.storage.sizes()
    assert snapshot_bytes == sum(len(server.disk.content(path)) for path in server.files("snapshot."))
    assert 6 * 700 < log_bytes < 7 * 700
    for path in server.files("snapshot.")[1:]:
        server.disk.delete(path)
    server.start()


def test_purge_counts_only_snapshots_that_it_reads_back_whole():
    server = started(snapshots=4)
    good, *newer = server.files("snapshot.")
    for path in newer:
        server.disk.flip(path, 60)
    server.purge()
    assert server.files("snapshot.") == [good]
    assert len(server.files("damaged.")) == 3
    server.start()
    server.purge()
    assert not server.files("damaged.")


def test_purge_can_be_turned_off():
    server = started(snapshots=5, purge=False)
    before = server.image()
    server.purge()
    assert server.image() == before


def test_purge_keeps_the_minimum_when_space_is_low():
    server = started(snapshots=5)
    server.disk.capacity = server.disk.used_bytes()
    server.storage.purge(0)
    assert (len(server.files("snapshot.")), len(server.files("log."))) == (1, 1)
    server.start()


def test_a_full_disk_from_the_reserve_to_recovery():
    server = started(snapshots=1)
    disk = server.disk
    server.append(size=10)
    disk.capacity = disk.used_bytes()
    while not server.storage.full:
        server.append(size=100)
    with pytest.raises(DiskFullError, match="snapshot"):
        server.snapshot()
    assert not server.files("temporary.")
    for _ in range(10):
        server.append(size=100)
    before = server.image()
    with pytest.raises(DiskFullError, match="/logs/zkpy/log"):
        server.append(size=3000)
    assert server.image() == before
    server.pending = []
    server.promise()
    server.seal()
    disk.crash()
    server.start()
    server.storage.regain_space()
    assert server.storage.full
    disk.capacity += 3100
    server.append(size=3000)
    assert server.storage.full
    disk.capacity = None
    server.storage.regain_space()
    assert not server.storage.full
    server.append(size=3000)
    server.start()


def test_truncate_and_install_on_a_full_disk():
    server = started()
    for _ in range(6):
        server.append(size=700, commit=False)
    server.receive(4)
    server.disk.capacity = server.disk.used_bytes()
    server.truncate(1)
    server.disk.capacity = server.disk.used_bytes()
    server.call(server.storage.install, (4,), State(base=4, committed=4))
    server.append()
    server.start()


def test_a_received_snapshot_counts_only_once_installed():
    server = started(snapshots=2)
    server.receive(1000)
    assert server.start().snapshot_zxid == server.state.last
    assert not server.files("temporary.")
    server.install(server.state.last)
    assert (len(server.files("snapshot.")), len(server.files("log."))) == (1, 1)
    server.start()


def test_a_snapshot_of_the_tree_from_before_an_install_is_discarded():
    server = started(snapshots=1)
    server.install(2)
    server.write_snapshot(5)
    server.storage.finish_snapshot(False)
    assert server.start().snapshot_zxid == 2


def local_snapshot(server, zxid):
    server.write_snapshot(zxid)
    server.storage.finish_snapshot(False)


def read(server, zxid):
    before = server.state.after(zxid - 4)
    found = server.storage.read_log(zxid - 4, 9999)
    assert found in (None, before, server.state.after(zxid - 4))


@pytest.mark.parametrize("bulk", [local_snapshot, read, lambda server, zxid: server.purge()])
def test_install_at_every_operation_of_the_bulk_lane(bulk):
    for count in range(1, 1000):
        server = started(snapshots=5)
        server.append(2)
        zxid = server.state.last
        server.receive(zxid - 4)

        def install(path, server=server, base=zxid - 4):
            server.call(server.storage.install, (base,), State(base=base, committed=base))
            server.append(2)

        server.disk.run_at(count, install)
        bulk(server, zxid)
        if server.state.base == NO_ZXID:
            break
        server.disk.crash()
        server.start()
        assert not server.files("damaged.")
    assert 2 < count < 999
