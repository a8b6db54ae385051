import os
from contextlib import suppress

import click

from zkpy.cli.exits import errors_explained, fail, warn
from zkpy.cli.loading import load_folders_or_fail
from zkpy.config.entry import ConfigError
from zkpy.config.load import load_config
from zkpy.storage.folders import OWN_FOLDER
from zkpy.text import printable

_COUNT_MIN = 3


@click.command()
@click.option("-n", "count", type=int, required=True, metavar="COUNT", help="Snapshots to keep; at least 3.")
@click.argument("places", nargs=-1, metavar="[ZOO_CFG | DATA_LOG_DIR [DATA_DIR]]")
def cleanup(count: int, places: tuple[str, ...]) -> None:
    """Remove old snapshots and logs.

    The server may be running. Apache ZooKeeper's files are left alone.
    Exits 1 for a bad config too, as zkCleanup.sh does.
    """
    from zkpy.storage.cleanup import clean_up
    from zkpy.storage.folders import Folders
    from zkpy.storage.osdisk import OsDisk

    if len(places) > 2:
        raise click.UsageError("too many arguments")
    if count < _COUNT_MIN:
        fail(f"count should be greater than or equal to {_COUNT_MIN}")
    if len(places) == 2 or (places and os.path.isdir(places[0])):
        data_dir, data_log_dir = places[-1], places[0]
    else:
        zoo_cfg = places[0] if places else None
        data_dir, data_log_dir = load_folders_or_fail(zoo_cfg)
        _warn_if_the_server_keeps_fewer(zoo_cfg, count)
    folders = Folders(
        OsDisk(), *(os.path.realpath(f"{each}/{OWN_FOLDER}") for each in (data_dir, data_log_dir))
    )
    for folder in folders.distinct:
        if not os.path.exists(folder):
            fail(f"{folder}: not found, so there is no data of zkpy's to clean up")
    with errors_explained():
        for path in clean_up(folders, count):
            click.echo(f"Removing file: {printable(path)}")


def _warn_if_the_server_keeps_fewer(zoo_cfg: str | None, count: int) -> None:
    with suppress(ConfigError):  # A mistake elsewhere in the file must not let the disk fill up.
        config = load_config(zoo_cfg, os.environ).config
        if config.purge and config.snap_retain_count < count:
            warn(
                f"the server itself keeps only {config.snap_retain_count} snapshots; "
                f"set autopurge.snapRetainCount={count}, or autopurge.purgeInterval=0"
            )
