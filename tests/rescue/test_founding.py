import gzip
import os
import time
from io import BytesIO

import pytest

from tests.apache import data
from tests.apache.data import Home
from tests.apache.dying import deaths
from zkpy.apache.exporting import export
from zkpy.apache.layout import MigrationError
from zkpy.apache.snapshot import dump, read_snapshot
from zkpy.cli.initializing import initialize_folders
from zkpy.errors import MalformedError
from zkpy.replica.replay import replay
from zkpy.rescue.backup import back_up
from zkpy.rescue.errors import RescueError
from zkpy.rescue.founding import read_backup, stopped_site
from zkpy.state.records import CONFIG_PATH, EPHEMERAL, PERSISTENT, Session, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.storage.errors import StorageError
from zkpy.storage.onlooker import Onlooker
from zkpy.storage.osdisk import OsDisk
from zkpy.wire.jute import EMPTY
from zkpy.wire.stat import of_new_znode
from zkpy.zab.lineage import EPOCH_MAX, epoch_at


def snapshot_of(*paths, zxid=1, ephemeral=None):
    state = State(Rules())
    state.zxid = zxid
    state.put_session(Session(7, 1000, bytes(16), 0, 0, ""))
    for path in paths:
        owner, kind = (7, EPHEMERAL) if path == ephemeral else (0, PERSISTENT)
        state.insert(path, Znode(EMPTY, of_new_znode(zxid, 0, owner, 0), state.acls.open, kind))
    return b"".join(dump(state))


def imported(root):
    home = Home(root)
    home.start()
    return home


def restore(disk, config, file, wall_s=None, epoch=None):
    with stopped_site(disk, config) as site:
        source = read_backup(config, str(file))
        site.found(source, site.lineage_for(source, wall_s or time.time(), epoch))


def held(config):
    with Onlooker(OsDisk(), config.data_dir, config.data_log_dir) as onlooker:
        return replay(*onlooker.state_at(onlooker.last_zxid))


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "backup").write_bytes(snapshot_of(b"/restored"))
    return path


def test_a_crash_at_any_step_leaves_the_old_data_or_the_new_or_a_refusal(tmp_path, file):
    endings = set()
    for home in deaths(lambda n: imported(tmp_path / str(n)), lambda h, disk: restore(disk, h.config, file)):
        try:
            home.start()
        except MigrationError as error:
            assert "was cut short; run it again" in str(error)
            endings.add("refused")
        else:
            state = held(home.config)
            endings.add("new" if b"/restored" in state.znodes else "old")
            assert b"/restored" in state.znodes or data.view(state) == data.EXPECTED
        restore(OsDisk(), home.config, file)
        home.start()
        assert b"/restored" in held(home.config).znodes
        assert list(home.root.rglob("zkpy.replaced-*/snapshot.*.0000000000000043"))
        assert not list(home.root.rglob("zkpy.staged"))
    assert endings == {"old", "refused", "new"}


def test_a_backup_keeps_all_but_sessions_and_ephemerals(tmp_path):
    home, file = imported(tmp_path / "home"), tmp_path / "backup"
    before = held(home.config)
    back_up(OsDisk(), home.config, str(file), None, 0, accepts_doubt=False)
    (packed := tmp_path / "snapshot.43.gz").write_bytes(gzip.compress(file.read_bytes()))
    restore(OsDisk(), home.config, packed)
    after = held(home.config)

    assert before.ephemeral_count and not after.sessions
    for session_id in list(before.sessions):
        before.close_session(session_id, before.zxid)
    assert data.view(after) == data.view(before)


def test_a_backup_that_reads_back_wrong_leaves_the_last_one(tmp_path, file):
    class Rotting(OsDisk):
        def open(self, path, mode):
            opened = super().open(path, mode)
            if path.endswith(".partial"):
                opened.drop_cache = lambda: opened.write(200, b"\xa5")
            return opened

    home, last = imported(tmp_path / "home"), file.read_bytes()
    with pytest.raises(RescueError, match="not written, since the copy that was read back"):
        back_up(Rotting(), home.config, str(file), None, 0, accepts_doubt=False)
    assert file.read_bytes() == last and sorted(os.listdir(tmp_path)) == ["backup", "home"]


def test_each_epoch_is_above_the_clock_the_backup_and_the_folders(tmp_path, file):
    config, now_s = imported(tmp_path / "home").config, time.time()
    for expected in (epoch_at(now_s), epoch_at(now_s) + 1):
        restore(OsDisk(), config, file, now_s)
        assert held(config).zxid == expected << 32
    file.write_bytes(snapshot_of(zxid=(EPOCH_MAX - 1) << 32))
    restore(OsDisk(), config, file)
    assert held(config).zxid == EPOCH_MAX << 32 < 2**63
    with pytest.raises(RescueError, match="could turn negative"):
        restore(OsDisk(), config, file)


@pytest.mark.parametrize("wall_s", [1, 2**33])
def test_a_wild_clock_is_refused_unless_an_epoch_is_given(tmp_path, file, wall_s):
    config = imported(tmp_path / "home").config
    with pytest.raises(RescueError, match="Set the clock"):
        restore(OsDisk(), config, file, wall_s)
    restore(OsDisk(), config, file, wall_s, epoch=50)
    assert held(config).zxid == 50 << 32


def test_apaches_own_folder_is_not_restored_over(tmp_path, file):
    with pytest.raises(MigrationError, match="holds Apache ZooKeeper's data"):
        restore(OsDisk(), Home(tmp_path / "home").config, file)


def test_stale_data_is_not_copied_once_zookeeper_has_its_folder_back(tmp_path, file):
    home, last = imported(tmp_path / "home"), file.read_bytes()
    home.snapshot_folder.unlink()
    (home.data / "version-2.imported-43").rename(home.snapshot_folder)
    with pytest.raises(MigrationError, match="holds Apache ZooKeeper's data"):
        back_up(OsDisk(), home.config, str(file), None, 0, accepts_doubt=False)
    with pytest.raises(MigrationError, match="holds Apache ZooKeeper's data"):
        export(OsDisk(), home.config, str(tmp_path / "out"))
    assert file.read_bytes() == last


def test_a_restore_is_not_left_for_an_unfinished_import_to_overwrite(tmp_path, file):
    home = imported(tmp_path / "home")
    home.snapshot_folder.rename(home.data / "version-2.imported-43.note")
    with pytest.raises(MigrationError, match="an import was cut short"):
        restore(OsDisk(), home.config, file)


@pytest.mark.parametrize(
    ("snapshot", "cause"),
    [
        (b"", "cut short"),
        (snapshot_of(b"/a")[:-60], "cut short"),
        (snapshot_of(b"/a").replace(b"/a", b"/b"), "fails its checksum"),
        (snapshot_of(b"/.."), "invalid path"),
        (snapshot_of(b"/a", b"/a/b", ephemeral=b"/a"), "the parent of '/a/b' is missing"),
        (snapshot_of(CONFIG_PATH, ephemeral=CONFIG_PATH), "not persistent"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_tree_that_no_server_could_hold_is_refused(snapshot, cause):
    with pytest.raises(MalformedError, match=cause):
        read_snapshot(BytesIO(snapshot)).into_restored(Rules())


def test_initialize_does_not_overlook_a_restore_that_was_cut_short(tmp_path):
    (zoo_cfg := tmp_path / "zoo.cfg").write_text(f"dataDir={tmp_path}\nclientPort=2181\n")
    (marker := tmp_path / "zkpy.restoring").write_text("zkpy.replaced-1\n")
    with pytest.raises(StorageError, match="restoring: already exists"):
        list(initialize_folders(str(zoo_cfg), None, force=False))
    list(initialize_folders(str(zoo_cfg), None, force=True))
    assert not marker.exists()
