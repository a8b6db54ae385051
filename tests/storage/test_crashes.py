"""Whenever the process or the machine stops, recovery finds all that was acknowledged and nothing stale."""

from contextlib import suppress

import pytest

from tests.sim.disk import SimCrash, SimFile
from tests.storage.model import Server
from zkpy.storage.errors import DamageError, DiskFullError


def script(server):
    server.start()
    server.promise()
    server.append(2, size=100)
    server.snapshot()
    for _ in range(3):
        server.append(2, size=600, commit=False)
    server.truncate(server.state.committed + 2)
    server.append(3, size=600)
    server.seal()
    server.snapshot()
    server.append(1, size=100)
    server.snapshot()
    server.purge()
    server.install(3)
    server.append(2, size=30, commit=False)
    server.truncate(3)
    server.append(1, size=30)
    server.start()


def seeded(server):
    server.start()
    for _ in range(14):
        server.random_step()


def stop_at_every_operation(workload, seed, arm, stop, **settings):
    dry_run = Server(seed, snap_retain_count=1, **settings)
    workload(dry_run)
    for count in range(1, dry_run.disk.operations + 1):
        server = Server(seed, snap_retain_count=1, **settings)
        getattr(server.disk, arm)(count)
        with pytest.raises((SimCrash, OSError)):
            workload(server)
        server.disk.random.seed(count)
        getattr(server.disk, stop)()
        server.start()
        server.disk.crash()  # What recovery returned must now be durable.
        server.start()
        server.append()
        server.disk.crash()
        server.start()
        assert not server.files("damaged")


FAULTS = [("crash_at", "crash"), ("crash_at", "kill"), ("fail_at", "crash"), ("fail_at", "kill")]


@pytest.mark.parametrize(("arm", "stop"), FAULTS)
@pytest.mark.parametrize("log_dir", ["/data", "/logs"])
def test_script_stopped_at_every_operation(arm, stop, log_dir):
    stop_at_every_operation(script, 0, arm, stop, data_log_dir=log_dir)


@pytest.mark.parametrize("seed", range(8))
def test_seeded_workload_stopped_at_every_operation(seed):
    stop_at_every_operation(seeded, seed, *FAULTS[seed % len(FAULTS)])


def live_through_faults(seed):
    server = Server(seed, snap_retain_count=2)
    disk, random = server.disk, server.random
    for _ in range(30):
        random.choice((disk.crash_at, disk.fail_at))(random.randint(1, random.choice((30, 150))))
        with suppress(SimCrash, OSError):
            server.start()
            while True:
                disk.capacity = disk.used_bytes() + random.randrange(3000) if random.random() < 0.2 else None
                try:
                    server.random_step()
                except DiskFullError:
                    server.pending = []
        disk.capacity = None
        random.choice((disk.crash, disk.kill))()
    server.start()


@pytest.mark.parametrize("seed", range(60))
def test_faults_in_a_row_also_during_recovery(seed):
    live_through_faults(seed)


def test_the_model_notices_a_missing_sync(monkeypatch):
    monkeypatch.setattr(SimFile, "sync", lambda file: None)
    monkeypatch.setattr(SimFile, "drop_cache", lambda file: None)
    with pytest.raises((AssertionError, DamageError)):
        live_through_faults(0)


@pytest.mark.parametrize("seed", range(10))
def test_tail_of_a_failed_sync_is_rewritten_before_it_is_relied_on(seed):
    server = Server(seed)
    server.start()
    server.append(size=10)
    server.disk.sync_fails = True
    with pytest.raises(OSError, match="00000000"):
        server.append(size=0)
    with pytest.raises(OSError, match="Input/output"):
        server.storage.seal(0)
    server.disk.kill()
    assert len(server.start().batches) == 2
    server.disk.crash()
    assert len(server.start().batches) == 2


def test_a_truncated_record_stays_gone_even_if_its_erasure_is_lost():
    server = Server()
    server.start()
    server.append(3, size=10, commit=False)
    (path,) = server.files("log.")
    content = server.disk.content(path)
    server.truncate(1)
    server.disk.put(path, content)
    assert len(server.start().batches) == 1


@pytest.mark.parametrize("seed", range(40))
def test_without_force_sync_a_crash_loses_only_a_tail(seed):
    server = Server(seed, force_sync=False)
    server.start()
    server.append(3)
    server.random.choice((server.seal, server.snapshot, server.promise))()
    safe = server.state.last
    for _ in range(seed % 8):
        server.append(2)
    server.disk.crash()
    found = server.open()
    last = found.batches[-1].zxid if found.batches else found.snapshot_zxid
    assert last >= safe
    assert found.batches == server.state.until(last).after(found.snapshot_zxid)
