import sys
import time

import click

from zkpy.cli.exits import errors_explained, fail, warn
from zkpy.cli.loading import load_quietly
from zkpy.cli.options import yes_option
from zkpy.cli.rescuing import epoch_option, show_kept
from zkpy.zab.lineage import Lineage


def _lineage(context: click.Context, parameter: click.Parameter, text: str | None) -> Lineage | None:
    if text is None:
        return None
    try:
        if lineage := Lineage.of(bytes.fromhex(text)):
            return lineage
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r} is not an id that `zkpy restore` or `zkpy rebuild` has printed")


@click.command()
@click.argument("zoo_cfg")
@click.option(
    "--join",
    metavar="ID",
    callback=_lineage,
    help="On the other members: set this one's data aside, so that it copies the ensemble with that id.",
)
@epoch_option
@yes_option
def rebuild(zoo_cfg: str, join: Lineage | None, epoch: int | None, yes: bool) -> None:
    """Make an ensemble anew from its one survivor.

    Run it on the survivor, once that is stopped. Writes that only the lost members held are gone, and all
    sessions expire. The new ensemble has the members that ZOO_CFG lists.
    """
    from zkpy.rescue.founding import stopped_site
    from zkpy.storage.osdisk import OsDisk

    if join and epoch:
        raise click.UsageError("--join takes its epoch from the id.")
    config = load_quietly(zoo_cfg)
    with errors_explained(), stopped_site(OsDisk(), config) as site:
        if join:
            changed = site.join(join)
            show_kept(site.kept)
            click.echo(
                "Now start this member, and it will copy the others."
                if changed
                else "This member belongs to that ensemble already, so nothing was changed."
            )
            return
        source = site.read_own()
        lineage = site.lineage_for(source, time.time(), epoch)
        click.echo(f"This server has {source.state.znode_count} znodes, as of zxid {source.state.zxid:#x}.")
        if source.lost_zxid > 0:
            warn(f"it is damaged, and once had writes up to {source.lost_zxid:#x}")
        click.echo(
            f"It is to found a new ensemble of the voters {sorted(config.membership.voters)}. "
            "Later writes will be lost, and all sessions will expire."
        )
        if not yes:
            if not sys.stdin.isatty():
                fail("nothing was changed; confirm with --yes")
            if not click.confirm("Are the other members' data gone for good?", err=True):
                fail("nothing was changed")
        site.found(source, lineage)
    click.echo(f"Rebuilt. Zxids go on from {source.state.zxid:#x}.")
    show_kept(site.kept)
    if len(config.membership.members) == 1:
        click.echo("Now start the server.")
        return
    click.echo(
        "Now run this on every other member, old or new, while it is stopped:\n"
        f"    zkpy rebuild ZOO_CFG --join {lineage.ensemble_id.hex()}\n"
        "Then start them all. Service resumes once every voter is up."
    )
