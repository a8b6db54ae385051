"""The commands that cover a subtree."""

import fnmatch
import re
from collections.abc import Iterator
from itertools import islice

from zkpy.shell import requests
from zkpy.shell.batches import batches
from zkpy.shell.client import Client
from zkpy.shell.command import Call, Command
from zkpy.shell.errors import CommandError, KeeperError, bare
from zkpy.shell.requests import Acl, Reply, Request
from zkpy.shell.syntax import check_path, integer
from zkpy.shell.walk import Subtree, denials, walk
from zkpy.wire import codes

_MULTI_BYTES_MAX = 512 << 10  # half of a server's usual jute.maxbuffer
_MULTIS_AT_ONCE = 10


def list_all(call: Call, watch: bool) -> None:
    call.ask(requests.get_data(call.locate(call.path), watch))
    subtree = walk(call.client, call.path, watch=watch)
    call.out.lines(subtree.siblings_first())
    _report_denials(subtree)


def set_all_acls(call: Call, acl: list[Acl], version: int) -> None:
    client = call.client
    failures: dict[str, str] = {}

    def set_level(paths: list[str]) -> None:
        if not acl:
            failures.update(dict.fromkeys(paths, bare(codes.INVALID_ACL, None)))
            return
        replies = client.ask_all(requests.set_acl(client.server_path(path), acl, version) for path in paths)
        for path, reply in zip(paths, replies, strict=True):
            if reply.code:
                failures[path] = bare(reply.code, path)

    call.ask(requests.get_data(call.locate(call.path)))
    subtree = walk(client, call.path, before_listing=set_level)
    end = "\n" if call.out.is_terminal else ""  # zkCli runs them together.
    call.out.write("".join(failures[path] + end for path in subtree.siblings_first() if path in failures))
    _report_denials(subtree)


def _delete_all(call: Call) -> None:
    """A refusal stops it, as it stops zkCli. That is all that saves a tree from `deleteall /`."""
    if (batch_size := integer(call.options.get("b", "1000"), 32)) is None:
        raise CommandError("-b argument must be an int value")
    client = call.client
    subtree = walk(client, check_path(call.path))
    _report_denials(subtree)
    paths = list(reversed(subtree.data_bytes))
    if batch_size <= 0:
        for path in paths:
            if (code := client.ask(requests.delete(client.server_path(path))).code) not in _GONE:
                raise KeeperError(code, path)
        return
    deletes = (requests.delete(client.server_path(path)) for path in paths)
    multis = batches(deletes, lambda op: len(op.body) + 9, _MULTI_BYTES_MAX, batch_size)
    while some := list(islice(multis, _MULTIS_AT_ONCE)):
        replies = list(client.ask_all(map(requests.multi, some)))
        if not all(_finish(client, ops, reply, call.path) for ops, reply in zip(some, replies, strict=True)):
            call.err.line("Failed to delete some node(s) in the subtree!")
            return


_GONE = (codes.OK, codes.NO_NODE)


def _finish(client: Client, deletes: list[Request], reply: Reply, root: str) -> bool:
    """Whether the znodes of this multi are gone, after another try if it only met one that had vanished."""
    if reply.code == requests.CONNECTION_LOSS:
        raise KeeperError(reply.code, root)
    cause = reply.code or next((code for code, _ in reply.read_results() if code), codes.OK)
    # An earlier multi that failed in this way may have left children behind.
    if cause in (codes.NO_NODE, codes.NOT_EMPTY):
        return all(reply.code in _GONE for reply in client.ask_all(deletes))
    return cause == codes.OK


def _tree(call: Call) -> None:
    subtree = _walk(call, _depth(call, None))

    def lines() -> Iterator[str]:
        margins = [""]  # what stands before the children of the latest znode at each depth
        for path, depth, is_last in islice(subtree.depth_first(), 1, None):
            del margins[depth:]
            yield f"{margins[-1]}{'└── ' if is_last else '├── '}{path.rpartition('/')[2]}"
            margins.append(margins[-1] + ("    " if is_last else "│   "))

    call.out.line(subtree.root)
    call.out.lines(lines())
    _report_denials(subtree)


def _find(call: Call) -> None:
    matches = re.compile(fnmatch.translate(call.options.get("name", "*"))).match
    subtree = _walk(call, _depth(call, None))
    call.out.lines(path for path, _, _ in subtree.depth_first() if matches(path.rpartition("/")[2]))
    _report_denials(subtree)


def _du(call: Call) -> None:
    shown_depth = _depth(call, 1) or 0
    subtree = _walk(call, None)
    sizes, counts = dict(subtree.data_bytes), dict.fromkeys(subtree.data_bytes, 1)
    for path in reversed(subtree.children):
        for child in subtree.children_of(path):
            sizes[path] += sizes[child]
            counts[path] += counts[child]
    call.out.line(f"{'bytes':>12} {'znodes':>9}  path")
    shown = (path for path, depth, _ in subtree.depth_first() if depth <= shown_depth)
    call.out.lines(f"{sizes[path]:12} {counts[path]:9}  {path}" for path in shown)
    _report_denials(subtree)


def _walk(call: Call, depth_max: int | None) -> Subtree:
    if len(call.words) > 1:
        raise call.command.misused()
    return walk(call.client, check_path(call.path) if call.words else "/", depth_max=depth_max)


def _depth(call: Call, default: int | None) -> int | None:
    if "d" not in call.options:
        return default
    if (depth := integer(call.options["d"], 32)) is None or depth < 0:
        raise CommandError("-d takes a number of levels, from 0")
    return depth


def _report_denials(subtree: Subtree) -> None:
    if subtree.denied:
        raise CommandError(denials(subtree))


COMMANDS = (Command("deleteall", "path [-b batch size]", _delete_all, "b:"),)
EXTRAS = (
    Command("tree", "[-d depth] [path]", _tree, "d:", words_min=0),
    Command("find", "[path] [-name pattern] [-d depth]", _find, "name: d:", words_min=0),
    Command("du", "[-d depth] [path]", _du, "d:", words_min=0),
)
