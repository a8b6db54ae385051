import os
import shutil

import pytest

from tests.apache import data
from tests.apache.data import Home
from tests.apache.dying import deaths
from zkpy.apache.exporting import export, export_in_place
from zkpy.apache.layout import MigrationError
from zkpy.apache.loading import load
from zkpy.config.model import Config
from zkpy.storage.osdisk import OsDisk
from zkpy.zab.decree import Decree
from zkpy.zab.records import Batch, Promise, Standing

OPENING = 3 << 32


def served(root, **options):
    """With a last batch that is logged, but not marked as committed."""
    home = Home(root, **options)
    home.start()
    with home.storage() as storage:
        storage.recover(has_peers=True)
        storage.save_promise(Promise(5, Standing.WHOLE))
        storage.append([Batch(0x43, OPENING, Decree(b"ensemble").encode())], 0x43)
    return home


def check(snapshot_folder, log_folder):
    loaded = load(OsDisk(), str(snapshot_folder), str(log_folder), Config(data_dir="unused"))
    assert (data.view(loaded.state), loaded.logged_zxid, loaded.accepted_epoch) == (data.EXPECTED, OPENING, 5)
    assert (snapshot_folder / "currentEpoch").read_text() == "3"


def test_an_export_holds_the_whole_log_and_changes_nothing(tmp_path):
    home, out = served(tmp_path / "home", member=True), tmp_path / "new" / "out"
    before = data.files(home.root)
    with home.storage():
        done = export(OsDisk(), home.config, str(out))
    check(out / "version-2", out / "version-2")
    assert (done.zxid, done.has_ttls, done.doomed_session_count, done.was_running) == (OPENING, True, 0, True)
    assert data.files(home.root) == before
    assert os.listdir(out) == ["version-2"]


def test_an_export_overwrites_nothing(tmp_path):
    home = served(tmp_path / "home")
    with pytest.raises(MigrationError, match="use --in-place"):
        export(OsDisk(), home.config, f"{home.data}/.")
    other = Home(tmp_path / "other")
    with pytest.raises(MigrationError, match="version-2: exists"):
        export(OsDisk(), home.config, str(other.data))
    with pytest.raises(MigrationError, match="version-2: holds Apache"):
        export_in_place(OsDisk(), other.config)
    with home.storage(), pytest.raises(MigrationError, match="stop it first"):
        export_in_place(OsDisk(), home.config)


@pytest.mark.parametrize("standing", [Standing.DAMAGED, Standing.EMPTY])
def test_a_member_that_may_lack_writes_is_not_exported(tmp_path, standing):
    home = served(tmp_path, member=True)
    with home.storage() as storage:
        storage.recover(has_peers=True)
        storage.save_promise(Promise(5, standing))
    with pytest.raises(MigrationError, match="export another member"):
        export_in_place(OsDisk(), home.config)


def test_a_member_that_never_served_gets_its_own_files_back(tmp_path):
    home = Home(tmp_path, separate=True, member=True)
    before = data.files(home.snapshot_folder), data.files(home.log_folder)
    home.start()
    with home.storage() as storage:
        storage.recover(has_peers=True)
        storage.save_promise(Promise(5, Standing.WHOLE))
    export_in_place(OsDisk(), home.config)
    assert data.files(home.snapshot_folder) == before[0] | {"acceptedEpoch": b"5"}
    assert data.files(home.log_folder) == before[1]


def test_kept_files_that_have_been_deleted_are_not_given_back(tmp_path):
    home = Home(tmp_path, member=True)
    home.start()
    for path in (home.data / "version-2.imported-43").iterdir():
        path.unlink()
    export_in_place(OsDisk(), home.config)
    assert data.view(home.start()) == data.EXPECTED


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_gives_the_files_to_the_servers_user(tmp_path):
    home = served(tmp_path)
    os.chown(home.data / "zkpy", 1234, 1234)
    export_in_place(OsDisk(), home.config)
    assert {path.stat().st_uid for path in (home.snapshot_folder, *home.snapshot_folder.iterdir())} == {1234}


@pytest.mark.parametrize("separate", [False, True])
def test_a_crash_at_every_step_of_in_place(tmp_path, separate, can_exchange):
    def act(home, disk):
        export_in_place(disk, home.config)

    for home in deaths(lambda step: served(tmp_path / str(step), separate=separate), act):
        assert not can_exchange or (home.snapshot_folder.exists() and home.log_folder.exists())
        if home.snapshot_folder.is_dir() and home.log_folder.is_dir():  # ZooKeeper could start.
            check(home.snapshot_folder, home.log_folder)
        if (home.data / "version-2.exporting").exists():
            with pytest.raises(MigrationError, match="run `zkpy export --in-place` again"):
                home.start()
            act(home, OsDisk())
        elif home.snapshot_folder.is_file():
            assert home.start().zxid == OPENING
            act(home, OsDisk())
        check(home.snapshot_folder, home.log_folder)
        assert (home.data / "zkpy.exported-300000000").is_dir()
        assert not list(home.root.rglob("*.staged"))
        state = home.start()
        assert (data.view(state), state.zxid) == (data.EXPECTED, OPENING)
        shutil.rmtree(home.root)
