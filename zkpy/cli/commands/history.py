import click

from zkpy.cli.exits import errors_explained
from zkpy.cli.loading import find_config
from zkpy.cli.options import config_option, znode_path
from zkpy.cli.screen import Screen, open_archive


@click.command()
@click.argument("path", callback=znode_path)
@click.option("--only", is_flag=True, help="Leave out the znodes below PATH.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document, with all of the data.")
@config_option
def history(path: bytes, only: bool, as_json: bool, zoo_cfg: str | None) -> None:
    """List who created, changed or deleted a znode.

    It covers the znodes below PATH too.
    Reads the server's folders, whether it runs or not, and says how far back they go.
    """
    from zkpy.history import show
    from zkpy.history.events import events_of
    from zkpy.history.moments import reach_of

    config = find_config(zoo_cfg)
    with errors_explained(), Screen() as screen, open_archive(config, screen) as archive:
        reach, committed = reach_of(archive), archive.onlooker.committed
        events = events_of(archive, path, subtree=not only)
        if as_json:
            screen.write(show.json_lines(path, reach, events, committed))
        else:
            screen.write(show.history_lines(path, events, committed))
            screen.write(show.reach_lines(reach, archive.onlooker.folders.log))
