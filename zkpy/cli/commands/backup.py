import click

from zkpy.cli.exits import errors_explained, warn
from zkpy.cli.loading import load_quietly


@click.command()
@click.argument("zoo_cfg")
@click.argument("file")
@click.option("--unconfirmed", is_flag=True, help="Go on even if this member may lack acknowledged writes.")
@click.option(
    "--timeout",
    "patience_s",
    type=click.FloatRange(0, 3600),
    default=10,
    metavar="SECONDS",
    help="How long to wait for a quorum. Default: 10.",
)
def backup(zoo_cfg: str, file: str, unconfirmed: bool, patience_s: float) -> None:
    """Back up a server's tree to a file, and verify it.

    Run it on a server's machine. The server may be running. FILE is a snapshot in Apache ZooKeeper's format,
    with every write that was acknowledged before the command began.
    """
    from zkpy.cli.probe import Probe
    from zkpy.rescue.backup import back_up
    from zkpy.storage.osdisk import OsDisk

    config = load_quietly(zoo_cfg)

    def exchange(request: bytes, timeout_s: float) -> bytes:
        return Probe(config).exchange(request, timeout_s)  # A stopped server's key store need not be there.

    with errors_explained():
        done = back_up(OsDisk(), config, file, exchange, patience_s, unconfirmed)
    click.echo(
        f"Backed up {done.znode_count} znodes, at zxid {done.zxid:#x}, to {click.format_filename(file)} "
        f"({done.size_bytes} bytes, verified)."
    )
    if done.doubt:
        warn(f"it may lack acknowledged writes: {done.doubt}")
