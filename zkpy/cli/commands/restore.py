import time

import click

from zkpy.cli.exits import errors_explained
from zkpy.cli.loading import load_quietly
from zkpy.cli.rescuing import epoch_option, show_kept


@click.command()
@click.argument("zoo_cfg")
@click.argument("file")
@epoch_option
def restore(zoo_cfg: str, file: str, epoch: int | None) -> None:
    """Replace a stopped server's data with a backup.

    FILE comes from `zkpy backup`, or is a snapshot of Apache ZooKeeper's. All sessions expire. The data that
    is replaced is kept beside the new.
    """
    from zkpy.rescue.founding import read_backup, stopped_site
    from zkpy.storage.osdisk import OsDisk

    config = load_quietly(zoo_cfg)
    with errors_explained(), stopped_site(OsDisk(), config) as site:
        source = read_backup(config, file)
        zxid, lineage = source.state.zxid, site.lineage_for(source, time.time(), epoch)
        site.found(source, lineage)
    click.echo(
        f"Restored {source.state.znode_count} znodes, as of zxid {zxid:#x}. "
        f"Zxids go on from {source.state.zxid:#x}, and all sessions have expired."
    )
    show_kept(site.kept)
    if config.standalone:
        click.echo("Now start the server.")
        return
    click.echo(
        "Now stop every other member, and run one of these on each. Observers need the second.\n"
        "    zkpy restore ZOO_CFG FILE    (with the same file)\n"
        f"    zkpy rebuild ZOO_CFG --join {lineage.ensemble_id.hex()}\n"
        "Then start them all. Service resumes once every voter is up."
    )
