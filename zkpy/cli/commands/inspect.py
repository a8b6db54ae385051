from collections.abc import Iterable
from functools import partial

import click

from zkpy.cli import inspected
from zkpy.cli.inspected import show
from zkpy.cli.inspecting import Answer, Inspector, with_inspector
from zkpy.cli.looking import znode_path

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
    """Look into a running ensemble: its members, tree, locks and sessions."""


@inspect.command()
@with_inspector
def ensemble(inspector: Inspector, as_json: bool) -> None:
    """Show each member's role, lag, load and disk, and recent elections."""
    show(inspector.ask("ensemble"), as_json, inspected.ensemble)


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
        partial(inspected.tree, form="hex" if as_hex else "text"),
    )


@inspect.command()
@click.argument("text")
@path_argument
@click.option("--data", is_flag=True, help="Search the data in place of the names.")
@limit_option
@with_inspector
def find(inspector: Inspector, as_json: bool, text: str, path: bytes, data: bool, limit: int) -> None:
    """List the znodes at or below PATH whose name holds TEXT, in either ASCII case."""
    limit = min(limit or inspected.MATCHES_MAX, inspected.MATCHES_MAX)
    answer = inspector.ask("find-data" if data else "find", text=text, path=path, limit=limit)
    show(answer, as_json, inspected.matches)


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
    """Show who holds and who awaits the locks and elections at or below PATH."""
    pages = inspector.pages("locks", "locks", 1000, limit or None, path=path, contenders=contenders)
    show(_joined(pages, "locks", "path"), as_json, inspected.locks)


@inspect.command()
@click.argument("session", required=False)
@click.option("--match", metavar="TEXT", help="List only those whose address or id holds this.")
@click.option("--sort", type=click.Choice(["id", "ephemerals", "watches", "rate"]), default="id")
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
    """List the ensemble's sessions, or show one with its ephemerals and watches."""
    if session and (ended or match):
        raise click.UsageError("SESSION goes with neither --ended nor --match")
    if ended:
        answer = inspector.ask("ended")
        text = (match or "").lower()
        kept = [each for each in answer["ended"] if text in each["id"] or text in each["address"]]
        show(answer | {"ended": kept[: limit or None]}, as_json, inspected.ended)
    elif session:
        show(inspector.ask("session", id=session), as_json, inspected.session)
    else:
        pages = inspector.pages("sessions", "sessions", 2000, limit or None, match=match, sort=sort)
        show(_joined(pages, "sessions", "id"), as_json, inspected.sessions)


@inspect.command("end-session")
@click.argument("session")
@with_inspector
def end_session(inspector: Inspector, as_json: bool, session: str) -> None:
    """Expire a session now, which deletes its ephemerals and so frees its locks."""
    show(inspector.ask("end-session", "POST", id=session), as_json, inspected.end_session)
