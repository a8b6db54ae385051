from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from zkpy.cli.exits import errors_explained, warn
from zkpy.cli.loading import load_quietly

if TYPE_CHECKING:
    from zkpy.apache.exporting import Exported


@click.command()
@click.argument("zoo_cfg")
@click.argument("out_dir", required=False)
@click.option("--in-place", is_flag=True, help="Make a stopped server's own folders ZooKeeper's again.")
def export(zoo_cfg: str, out_dir: str | None, in_place: bool) -> None:
    """Write data from which Apache ZooKeeper starts.

    Writes OUT_DIR/version-2, with all that the server has logged. The server may be running.
    """
    from zkpy.apache import exporting
    from zkpy.apache.layout import FOLDER
    from zkpy.storage.osdisk import OsDisk

    if in_place == bool(out_dir):
        raise click.UsageError("Give either OUT_DIR or --in-place.")
    config, disk = load_quietly(zoo_cfg), OsDisk()
    with errors_explained():
        done = exporting.export(disk, config, out_dir) if out_dir else exporting.export_in_place(disk, config)
    target = click.format_filename(f"{out_dir or config.data_dir}/{FOLDER}")
    if done is None:
        click.echo(f"Finished the export to {target} that was cut short.")
        return
    click.echo(
        f"Exported {done.znode_count} znodes and {done.session_count} sessions, "
        f"at zxid {done.zxid:#x}, to {target}."
    )
    if not config.standalone:
        click.echo(
            "This member may lack the ensemble's last writes. Give each member its own export, and ZooKeeper "
            "elects the right one.\nTo use a single export, stop all members and take the highest zxid."
        )
    for warning in _warnings(done):
        warn(warning)


def _warnings(done: "Exported") -> Iterator[str]:
    if done.was_running:
        yield "the server is running, and the export lacks whatever it has acknowledged since"
    if done.doomed_session_count:
        yield (
            f"ZooKeeper will tell the clients of {done.doomed_session_count} of these sessions that they "
            "have expired, as they were opened without zkpy.apacheSessionPasswords=true"
        )
    if done.has_ttls:
        yield "start ZooKeeper with extendedTypesEnabled=true, or it deletes the TTL znodes"
    if done.max_buffer:
        yield f"start ZooKeeper with -Djute.maxbuffer={done.max_buffer} or more, for the largest znode"
