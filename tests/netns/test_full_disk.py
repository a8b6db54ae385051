"""Small real filesystems, filled."""

import errno
import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.harness import protocol
from tests.harness.waiting import wait_for
from tests.netns.leading import start_with_last_leading
from tests.system.trees import assert_kept, create_all, figure

NOT_READ_ONLY = -119
DISK_MB = 64
LARGE = bytes(range(256)) * 1000
WRITES_MAX = 2 * DISK_MB * 2**20 // len(LARGE)


@pytest.fixture(params=["tmpfs", "ext4"])
def disk(request, tmp_path):
    if os.geteuid():
        pytest.skip("mounting a filesystem needs root")
    folder, image = tmp_path / "disk", tmp_path / "image"
    folder.mkdir()
    source = ["-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs"]
    if request.param == "ext4":
        if not shutil.which("mkfs.ext4"):
            pytest.skip("needs mkfs.ext4 on the PATH")
        subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", image, f"{DISK_MB}M"], check=True)
        source = ["-o", "loop", image]
    mount = subprocess.run(["mount", *source, folder], capture_output=True, text=True)
    if mount.returncode:
        pytest.skip(f"cannot mount {request.param}: {mount.stderr.strip()}")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
    image.unlink(missing_ok=True)


def fill(disk):
    """Takes every free block for another file."""
    with open(disk / "ballast", "ab", buffering=0) as ballast:
        for size in (2**20, 2**12):
            with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
                while True:
                    ballast.write(bytes(size))
            os.fsync(ballast.fileno())
    return disk / "ballast"


def create_until_refused(client):
    paths = []
    for _ in range(WRITES_MAX):
        reply = client.call(protocol.create("/large", LARGE, protocol.SEQUENTIAL))
        if reply.err:
            assert reply.err == NOT_READ_ONLY
            return paths
        paths.append(reply.value)
    raise AssertionError("the disk never filled")


def assert_serves_while_full(server, paths):
    """Deletes the last of the paths."""
    with server.client() as client:
        assert all(client.ok(protocol.get_data(path))[0] == LARGE for path in paths)
        client.ok(protocol.sync("/"))
        refused = [
            protocol.create("/refused"),
            protocol.set_data(paths[0], b""),
            protocol.multi([protocol.delete(paths[0]), protocol.create("/refused")]),
        ]
        replies = client.pipeline([*refused, protocol.delete(paths.pop()), protocol.exists("/refused")])
        assert [reply.err for reply in replies] == [*[NOT_READ_ONLY] * 3, 0, protocol.NO_NODE]
        with client.reattach(server.address) as again:
            again.ok(protocol.CLOSE_SESSION)
    assert figure(server, "disk_full")


def await_recovery(client):
    wait_for(lambda: not client.call(protocol.create("/after", "/after")).err, "writes to be taken again")


def test_a_standalone_server_outlasts_another_file_that_fills_the_disk(disk, make_cluster):
    cluster = make_cluster(config={"dataDir": disk / "data"})
    (server,) = cluster.servers
    kept = create_all(server, ["/before"])
    with server.client() as client:
        paths = [f"/early{number}" for number in range(4)]
        for path in paths:
            client.ok(protocol.create(path, LARGE))
        ballast = fill(disk)
        paths += create_until_refused(client)
    assert_serves_while_full(server, paths)
    for halt in (server.kill, server.stop):
        halt()
        fill(disk)
        cluster.start()
        assert_serves_while_full(server, paths)
    with server.client() as client:
        ballast.unlink()
        await_recovery(client)
    server.kill()
    cluster.start()
    assert_kept([server], [*kept, "/after"])


def test_a_standalone_server_that_filled_the_disk_itself_recovers_after_deletes(disk, make_cluster):
    cluster = make_cluster(config={"dataDir": disk / "data"})
    (server,) = cluster.servers
    kept = create_all(server, ["/before"])
    paths = []
    # A refusal may be due only to a snapshot in progress, which a restart removes.
    while not figure(server, "disk_full"):
        with server.client() as client:
            paths += create_until_refused(client)
        server.kill()
        cluster.start()
    assert_serves_while_full(server, paths)
    with server.client() as client:
        for path in paths:
            client.ok(protocol.delete(path))
        await_recovery(client)
    server.kill()
    cluster.start()
    assert_kept([server], [*kept, "/after"])


def test_the_log_of_a_small_tree_does_not_fill_the_disk_for_good(disk, make_cluster):
    cluster = make_cluster(config={"dataDir": disk / "data"})
    (server,) = cluster.servers
    with server.client() as client:
        client.ok(protocol.create("/a"))
        for version in range(WRITES_MAX):
            request = protocol.set_data("/a", LARGE, version)
            wait_for(lambda request=request: not client.call(request).err, "a purge to make room")
    server.kill()
    cluster.start()
    with server.client() as client:
        assert client.ok(protocol.exists("/a")).version == WRITES_MAX


def test_a_full_leader_hands_over_and_the_others_carry_on(disk, make_cluster):
    cluster = make_cluster(3, start=False)
    small = cluster.servers[-1]
    small.config["dataDir"] = disk / "data"
    start_with_last_leading(cluster)
    ballast = fill(disk)
    with cluster.servers[0].client() as client:
        client.ok(protocol.create("/a"))
        for version in range(WRITES_MAX // 3):  # More than the reserve holds.
            assert not client.call(protocol.set_data("/a", LARGE, version)).err
    assert cluster.leader() is not small and small.running
    assert "its disk is full" in small.log()
    paths = create_all(cluster.leader(), ["/meanwhile"])
    ballast.unlink()

    def healed():
        with suppress(OSError):
            return small.mode() and not figure(small, "disk_full")

    wait_for(healed, "the full server to rejoin")
    assert_kept(cluster.servers, paths)
