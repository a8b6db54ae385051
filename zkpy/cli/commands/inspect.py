from collections.abc import Iterable
from functools import partial

import click

from zkpy.cli import inspector_lines as lines
from zkpy.cli.inspector_client import Answer, Inspector, with_inspector
from zkpy.cli.inspector_lines import show
from zkpy.cli.options import znode_path

path_argument = click.argument("path", default="/", callback=znode_path)
limit_option = click.option(
    "--limit", type=click.IntRange(0), default=100, show_default=True, help="How many to list; 0 is all."
)


def _joined(pages: Iterable[Answer], key: str, unique: str) -> Answer:
    """An item whose rank changes between two pages is listed once."""
    items: dict[str, Answer] = {}
    for page in pages:
        items |= {item[unique]: item for item in page[key]}
    return page | {key: list(items.values())}


@click.group()
def inspect() -> None:
    """Show a running ensemble's members, tree, locks and sessions."""


@inspect.command()
@with_inspector
def ensemble(inspector: Inspector, as_json: bool) -> None:
    """Show each member's role, lag and load, and the elections."""
    show(inspector.ask("ensemble"), as_json, lines.ensemble)


@inspect.command()
@path_argument
@click.option("--prefix", help="List only the children whose names start so.")
@click.option("--hex", "as_hex", is_flag=True, help="Show the data in hexadecimal.")
@limit_option
@with_inspector
def tree(
    inspector: Inspector, as_json: bool, path: bytes, prefix: str | None, as_hex: bool, limit: int
) -> None:
    """Show a znode's Stat, ACL, data and children."""
    znode = inspector.ask("znode", path=path)
    pages = inspector.pages("children", "children", 5000, limit or None, path=path, prefix=prefix)
    show(
        znode | _joined(pages, "children", "path"),
        as_json,
        partial(lines.tree, form="hex" if as_hex else "text"),
    )


@inspect.command()
@click.argument("text")
@path_argument
@click.option("--data", is_flag=True, help="Search the data in place of the names.")
@limit_option
@with_inspector
def find(inspector: Inspector, as_json: bool, text: str, path: bytes, data: bool, limit: int) -> None:
    """List the znodes whose name holds TEXT.

    It looks at and below PATH, and ignores the case of ASCII letters.
    """
    limit = min(limit or lines.MATCHES_MAX, lines.MATCHES_MAX)
    answer = inspector.ask("find-data" if data else "find", text=text, path=path, limit=limit)
    show(answer, as_json, lines.matches)


@inspect.command()
@path_argument
@limit_option
@click.option(
    "--contenders",
    type=click.IntRange(1, 10_000),
    default=20,
    show_default=True,
    help="How many holders, and how many waiters, to list for each.",
)
@with_inspector
def locks(inspector: Inspector, as_json: bool, path: bytes, limit: int, contenders: int) -> None:
    """Show who holds and who awaits locks and elections.

    It looks at and below PATH.
    """
    pages = inspector.pages("locks", "locks", 1000, limit or None, path=path, contenders=contenders)
    show(_joined(pages, "locks", "path"), as_json, lines.locks)


@inspect.command()
@click.argument("session", required=False)
@click.option("--match", metavar="TEXT", help="List only those whose address or id holds this.")
@click.option(
    "--sort",
    type=click.Choice(["id", "ephemerals", "watches", "rate"]),
    default="id",
    show_default=True,
    help="Figures sort with the greatest first.",
)
@click.option("--ended", is_flag=True, help="List those that have ended lately, and why they did.")
@limit_option
@with_inspector
def sessions(
    inspector: Inspector,
    as_json: bool,
    session: str | None,
    match: str | None,
    sort: str,
    ended: bool,
    limit: int,
) -> None:
    """List the ensemble's sessions, or show one.

    SESSION is an id from the list. It is shown with its ephemerals and watches.
    """
    if session and (ended or match):
        raise click.UsageError("SESSION goes with neither --ended nor --match")
    if ended:
        answer = inspector.ask("ended")
        text = (match or "").lower()
        kept = [each for each in answer["ended"] if text in each["id"] or text in each["address"]]
        show(answer | {"ended": kept[: limit or None]}, as_json, lines.ended)
    elif session:
        show(inspector.ask("session", id=session), as_json, lines.session)
    else:
        pages = inspector.pages("sessions", "sessions", 2000, limit or None, match=match, sort=sort)
        show(_joined(pages, "sessions", "id"), as_json, lines.sessions)


@inspect.command("end-session")
@click.argument("session")
@with_inspector
def end_session(inspector: Inspector, as_json: bool, session: str) -> None:
    """Expire a session now.

    That deletes its ephemerals, and so frees its locks.
    """
    show(inspector.ask("end-session", "POST", id=session), as_json, lines.end_session)
