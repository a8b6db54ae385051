"""The quota commands. A quota is two ordinary znodes under /zookeeper/quota, which the client writes."""

import re

from zkpy.shell import requests
from zkpy.shell.command import Call, Command
from zkpy.shell.errors import CommandError, KeeperError, checked
from zkpy.shell.syntax import check_path, integer, parser_error
from zkpy.shell.walk import walk
from zkpy.wire import codes

_ROOT = "/zookeeper/quota"
_LIMITS, _STATS = "/zookeeper_limits", "/zookeeper_stats"
_FIELDS = {"n": "count", "b": "bytes", "N": "countHardLimit", "B": "byteHardLimit"}
_NONE = -1

Figures = dict[str, int]


def _set_quota(call: Call) -> None:
    if not call.options:
        choices = "-n num soft quota, -b bytes soft quota, -N num hard quota, -B bytes hard quota"
        raise parser_error("MissingOption", f"Missing required option: [{choices}]")
    if not call.words:
        raise call.command.misused()
    ((letter, text),) = call.options.items()
    is_count = letter in "nN"
    limit = integer(text, 32 if is_count else 64)
    # zkCli counts none of these as a failure.
    if call.path.startswith(_ROOT):
        call.err.line(f"cannot set a quota under the path: {_ROOT}")
    elif limit is None:
        call.err.line("NumberFormatException happens when parsing the option value")
    elif is_count and limit <= 0:
        call.err.line("the num quota must be greater than zero")
    elif limit < 0:
        call.err.line("the bytes quota must be greater than or equal to zero")
    else:
        _check_alone(call)
        _write_limit(call, _FIELDS[letter], limit)


def _check_alone(call: Call) -> None:
    """Quotas do not nest."""
    if not _exists(call, call.path):
        raise CommandError(f"{call.path} does not exist.")
    folder = _ROOT + call.path
    if _exists(call, folder):
        for path in walk(call.client, folder).siblings_first():
            if path.endswith(_LIMITS) and path != folder + _LIMITS:
                child = path.removeprefix(_ROOT).removesuffix(_LIMITS)
                raise CommandError(f"{call.path} has a child {child} which has a quota")
    for parent in _lineage(call.path)[:-1]:
        if _exists(call, _ROOT + parent + _LIMITS):
            raise CommandError(f"{call.path} has a parent {parent} which has a quota")


def _write_limit(call: Call, field: str, limit: int) -> None:
    folder = _ROOT + call.path
    if _exists(call, folder + _LIMITS):
        limits = _read(call, folder + _LIMITS) | {field: limit}
        call.ask(requests.set_data(call.locate(folder + _LIMITS), _text(limits).encode()), folder + _LIMITS)
    else:
        for path in _lineage(folder):
            if not _exists(call, path):
                _create(call, path, None)
        limits = dict.fromkeys(_FIELDS.values(), _NONE) | {field: limit}
        _create(call, folder + _LIMITS, _text(limits).encode())
        _create(call, folder + _STATS, _text({"count": 0, "bytes": 0}).encode())
    usage = _read(call, folder + _STATS)
    for soft, hard in (("count", "countHardLimit"), ("bytes", "byteHardLimit")):
        used = usage.get(soft, _NONE)
        if any(_NONE < limits.get(name, _NONE) < used for name in (soft, hard)):
            call.out.line(f"[Warning]: the {soft} quota you create is less than the existing {soft}:{used}")


def _list_quota(call: Call) -> None:
    folder = _ROOT + call.path
    call.err.line(f"absolute path is {folder}{_LIMITS}")
    try:
        limits, usage = _read(call, folder + _LIMITS), _read(call, folder + _STATS)
    except KeeperError as error:
        if error.code != codes.NO_NODE:
            raise
        call.err.line(f"quota for {call.path} does not exist.")
    else:
        call.out.line(f"Output quota for {call.path} {_text(limits)}")
        call.out.line(f"Output stat for {call.path} {_text(usage)}")


def _delete_quota(call: Call) -> None:
    folder = _ROOT + call.path
    if not _exists(call, folder + _LIMITS):
        call.out.line(f"Quota does not exist for {call.path}")
    elif call.options:
        limits = _read(call, folder + _LIMITS) | {_FIELDS[letter]: _NONE for letter in call.options}
        call.ask(requests.set_data(call.locate(folder + _LIMITS), _text(limits).encode()), folder + _LIMITS)
    else:
        for name in call.ask(requests.get_children(call.locate(folder)), folder).read_texts():
            call.ask(requests.delete(call.locate(f"{folder}/{name}")), f"{folder}/{name}")
        for path in reversed(_lineage(call.path)):
            reply = call.client.ask(requests.delete(call.locate(_ROOT + path)))
            if reply.code == codes.NOT_EMPTY:
                break
            checked(reply, _ROOT + path)


def _lineage(path: str) -> list[str]:
    """/a and /a/b, for /a/b."""
    return [path[: match.end()] for match in re.finditer("/[^/]+", check_path(path))]


def _exists(call: Call, path: str) -> bool:
    reply = call.client.ask(requests.exists(call.locate(path)))
    return reply.code != codes.NO_NODE and checked(reply, path).code == codes.OK


def _create(call: Call, path: str, data: bytes | None) -> None:
    reply = call.client.ask(requests.create(call.locate(path), data))
    if reply.code != codes.NODE_EXISTS:
        checked(reply, path)


def _read(call: Call, path: str) -> Figures:
    text = call.ask(requests.get_data(call.locate(path)), path).read_text()
    return {name: int(value) for name, value in re.findall(r"(\w+)=(-?\d{1,19})", text)}


def _text(figures: Figures) -> str:
    """The stray = hides the later fields from old servers."""
    later = "".join(f";{name}={figures[name]}" for name in sorted(figures.keys() - {"count", "bytes"}))
    return f"count={figures.get('count', _NONE)},bytes={figures.get('bytes', _NONE)}{later and '=' + later}"


COMMANDS = (
    Command("setquota", "-n|-b|-N|-B val path", _set_quota, "n: b: N: B:", words_min=0, exclusive=True),
    Command("listquota", "path", _list_quota),
    Command("delquota", "[-n|-b|-N|-B] path", _delete_quota, "n b N B", exclusive=True),
)
