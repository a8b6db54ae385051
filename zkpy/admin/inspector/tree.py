"""A znode, a page of its children, and a search below it."""

from base64 import b64encode
from collections.abc import Iterable, Iterator

from zkpy.admin.call import Access, Call, Fields
from zkpy.admin.inspector import arguments
from zkpy.admin.inspector.arguments import RequestError
from zkpy.admin.inspector.pacing import Work, keep_least, paced, path_chunks
from zkpy.admin.view import ServerView
from zkpy.state import acl
from zkpy.state.records import EPHEMERAL, KIND_NAMES, Znode
from zkpy.text import hex_id, permission_letters
from zkpy.wire.stat import Stat

CHILDREN_MAX = 5000
MATCHES_MAX = 10_000
DATA_BYTES_MAX = 1 << 20
_SEARCHED_BYTES_PER_STEP = 256 << 10

_IDS = ("czxid", "mzxid", "pzxid", "ephemeral_owner")  # As text, since JavaScript would round them.


def data_of(znode: Znode, bytes_max: int) -> bytes | None:
    return None if znode.data[0] & 0x80 else znode.data[4 : 4 + bytes_max]


def _rows(view: ServerView, paths: Iterable[bytes]) -> Iterator[Fields]:
    for path in paths:
        if znode := view.replica.state.znodes.get(path):
            stat = Stat.unpack(znode.stat)
            yield {
                "path": path.decode(errors="replace"),
                "kind": KIND_NAMES.get(znode.kind, "ttl"),
                "children": stat.num_children,
                "data_bytes": stat.data_length,
                "mtime": stat.mtime,
            }


async def znode(call: Call) -> Fields:
    state, path = call.view.replica.state, arguments.existing_path(call)
    trusted = call.access is Access.TRUSTED
    found = state.znodes[path]
    stat = Stat.unpack(found.stat)
    owner = state.sessions.get(stat.ephemeral_owner) if found.kind == EPHEMERAL else None
    fields: Fields = {
        "path": path.decode(),
        "kind": KIND_NAMES.get(found.kind, "ttl"),
        "ttl_ms": found.kind if found.kind > 0 else None,
        "owner_address": owner and owner.address,
        "stat": {name: hex_id(value) if name in _IDS else value for name, value in stat._asdict().items()},
        "acl": (
            {
                "scheme": who.scheme,
                "id": who.id,
                "permissions": permission_letters(permissions),
            }
            for permissions, who in acl.stored_entries(found.acl.encoded if trusted else found.acl.masked())
        ),
    }
    if trusted:
        data = data_of(found, DATA_BYTES_MAX)
        fields["data_base64"] = None if data is None else b64encode(data).decode()
    return fields


def _first_children(
    view: ServerView, path: bytes, start: bytes, after: bytes, count: int
) -> Work[list[bytes]]:
    prefix = path.rstrip(b"/") + b"/"
    start, after = prefix + start, prefix + after
    least: list[bytes] = []
    for chunk in path_chunks(list(view.replica.state.children.get(path, ()))):
        keep_least(least, [each for each in chunk if each > after and each.startswith(start)], count)
        yield
    return least


async def children(call: Call) -> Fields:
    """In the order of their names. A page begins after a name, so changes meanwhile shift nothing."""
    view, path = call.view, arguments.existing_path(call)
    limit = arguments.count(call, "limit", 100, CHILDREN_MAX)
    total = len(view.replica.state.children.get(path, ()))
    start, after = arguments.raw_text(call, "prefix"), arguments.raw_text(call, "after")
    paths = await paced(_first_children(view, path, start, after, limit + 1), view.listings)
    return {
        "path": path.decode(),
        "total": total,
        "children": _rows(view, paths[:limit]),
        "next": paths[limit - 1].rpartition(b"/")[2].decode(errors="replace") if len(paths) > limit else None,
    }


def _search(
    view: ServerView, top: bytes, needle: bytes, in_data: bool, count: int
) -> Work[tuple[list[bytes], int]]:
    """The first matches that it meets, and how many znodes it looked at. It copies a directory at a time."""
    matches: list[bytes] = []
    searched, unvisited = 0, [[top]]
    while unvisited:
        for chunk in path_chunks(unvisited.pop()):
            searched += len(chunk)
            if in_data:
                yield from _match_data(view, chunk, needle, matches)
            else:
                matches += [path for path in chunk if needle in path[path.rfind(b"/") + 1 :].lower()]
            if len(matches) >= count:
                return matches[:count], searched
            below = view.replica.state.children
            for parent in [path for path in chunk if path in below]:
                unvisited.append(list(below.get(parent, ())))
                yield
            yield
    return matches, searched


def _match_data(view: ServerView, paths: Iterable[bytes], needle: bytes, matches: list[bytes]) -> Work[None]:
    znodes, size = view.replica.state.znodes, 0
    for path in paths:
        if found := znodes.get(path):
            if found.data.lower().find(needle, 4) >= 0:
                matches.append(path)
            size += len(found.data)
            if size > _SEARCHED_BYTES_PER_STEP:
                size = 0
                yield


async def _find(call: Call, in_data: bool) -> Fields:
    view, top = call.view, arguments.existing_path(call)
    limit = arguments.count(call, "limit", 100, MATCHES_MAX)
    if not (needle := arguments.text(call, "text").encode().lower()):
        raise RequestError(400, "text is empty")
    if not in_data and b"/" in needle:
        raise RequestError(400, "a name holds no slash; give the znode to search below as the path")
    matches, searched = await paced(_search(view, top, needle, in_data, limit + 1), view.listings)
    return {
        "matches": _rows(view, sorted(matches[:limit])),
        "more": len(matches) > limit,
        "searched": searched,
    }


async def find_by_name(call: Call) -> Fields:
    return await _find(call, in_data=False)


async def find_by_data(call: Call) -> Fields:
    return await _find(call, in_data=True)
