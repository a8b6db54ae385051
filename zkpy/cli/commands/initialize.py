import click

from zkpy.cli.exits import errors_explained
from zkpy.config.values import read_id
from zkpy.text import printable


@click.command()
@click.option("--configfile", metavar="ZOO_CFG", help="The file that names the folders.")
@click.option("--myid", type=read_id, metavar="ID", help="Write this id to the myid file.")
@click.option("--force", is_flag=True, help="Erase the data that is there, Apache ZooKeeper's too.")
def initialize(configfile: str | None, myid: int | None, force: bool) -> None:
    """Make the folders of a new server.

    It also leaves the marker that lets a majority of empty members start a new ensemble.
    Exits 1 for a bad config, if there is data already, or if a server is running on the folders.
    """
    from zkpy.cli.initializing import initialize_folders

    with errors_explained():
        for line in initialize_folders(configfile, myid, force):
            click.echo(printable(line))
