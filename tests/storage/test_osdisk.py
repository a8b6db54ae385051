"""Storage on a real filesystem."""

import errno
import fcntl
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest

from tests.sim.disk import small_settings
from tests.storage.model import Server
from zkpy.storage.disk import Mode
from zkpy.storage.errors import FolderInUseError, StorageError
from zkpy.storage.osdisk import OsDisk
from zkpy.storage.store import Storage
from zkpy.zab.records import NO_ZXID


@pytest.fixture
def server(tmp_path):
    server = Server(disk=OsDisk(), data_dir=f"{tmp_path}/a/data", data_log_dir=f"{tmp_path}/logs")
    server.start()
    yield server
    server.storage.close()


def test_a_workload_survives_restarts_in_private_files(server, tmp_path):
    descriptors = len(os.listdir("/dev/fd"))
    for _ in range(5):
        for _ in range(30):
            server.random_step()
        server.start()
    assert len(os.listdir("/dev/fd")) <= descriptors
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("zkpy/*")} == {0o600}
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("zkpy")} == {0o700}


def test_the_log_can_be_read_while_it_grows(server):
    with ThreadPoolExecutor(1) as log_lane:
        writing = log_lane.submit(lambda: [server.append(2) for _ in range(100)])
        batches = []
        while not writing.done():
            batches += server.read_all(batches[-1].zxid if batches else NO_ZXID)
        writing.result()
    batches += server.read_all(batches[-1].zxid if batches else NO_ZXID)
    assert batches == list(server.state.batches)


@pytest.mark.parametrize(("data", "log"), [("a/data", "other"), ("other", "logs"), ("logs", "other")])
def test_two_servers_share_no_folder(server, tmp_path, data, log):
    second = Storage(
        OsDisk(), small_settings(data_dir=f"{tmp_path}/{data}", data_log_dir=f"{tmp_path}/{log}")
    )
    with pytest.raises(FolderInUseError, match="zkpy: in use"):
        second.lock()
    server.storage.close()
    second.lock()
    second.close()


def test_one_folder_under_two_names(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    server = Server(disk=OsDisk(), data_dir=str(tmp_path), data_log_dir=f"{tmp_path}/link/")
    server.start()
    server.append()
    server.start()
    server.storage.close()


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="file/zkpy: cannot create"):
        Storage(OsDisk(), small_settings(data_dir=f"{tmp_path}/file", data_log_dir=str(tmp_path))).lock()


def test_allocation_without_fallocate_writes_zeros(tmp_path, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.EOPNOTSUPP, "not supported")

    monkeypatch.setattr(os, "posix_fallocate", unsupported, raising=False)
    with closing(OsDisk().open(f"{tmp_path}/file", Mode.CREATE)) as file:
        file.write(0, b"kept")
        file.allocate(2, 10)
        assert file.read(0, 100) == b"kept" + bytes(8)


def test_errors_name_the_file(tmp_path):
    (tmp_path / "file").touch()
    with closing(OsDisk().open(f"{tmp_path}/file", Mode.READ)) as file, pytest.raises(OSError, match="/file"):
        file.write(0, b"x")


@pytest.mark.parametrize("seed", range(3))
def test_appends_leave_the_bytes_that_plain_writes_would(tmp_path, seed):
    rng, path = Random(seed), tmp_path / "file"
    model, end = bytearray(200_001), 0
    path.write_bytes(model)
    with closing(OsDisk().open(str(path), Mode.DURABLE)) as file:
        while end < len(model):
            parts = [rng.randbytes(rng.choice([1, 60, 4096 - end % 4096, 9000])) for _ in range(2)]
            file.append(end, parts, zeros := rng.choice([0, 0, 5000]))
            data = b"".join(parts)
            model[end : end + len(data) + zeros] = data + bytes(zeros)
            end += len(data)
            if rng.random() < 0.2:
                file.write(end - 1, b"!")
                model[end - 1] = ord("!")
            assert path.read_bytes() == model


@pytest.mark.skipif(not hasattr(os, "O_DIRECT"), reason="needs O_DIRECT")
@pytest.mark.parametrize("fault", ["refused", "short"])
def test_a_direct_write_that_does_not_go_through_is_made_through_the_cache(tmp_path, monkeypatch, fault):
    path, pwrite, faults = tmp_path / "file", os.pwrite, []

    def faulty(fd, data, offset):
        if not fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_DIRECT:
            return pwrite(fd, data, offset)
        faults.append(offset)
        if fault == "refused":
            raise OSError(errno.EINVAL, "misaligned")
        return pwrite(fd, data[:4096], offset)

    path.write_bytes(bytes(20_000))
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_DIRECT))
    except OSError:
        pytest.skip("the filesystem has no O_DIRECT")
    with closing(OsDisk().open(str(path), Mode.DURABLE)) as file:
        file.append(0, [b"a" * 100], 0)
        monkeypatch.setattr(os, "pwrite", faulty)
        file.append(100, [b"b" * 5000], 0)
        file.append(5100, [b"c" * 100], 0)
    assert faults == ([0] if fault == "refused" else [0, 4096])
    assert path.read_bytes() == (b"a" * 100 + b"b" * 5000 + b"c" * 100).ljust(20_000, b"\0")
