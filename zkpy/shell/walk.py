"""Reading a whole subtree, a level at a time, with each level's requests pipelined."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from zkpy.shell import requests
from zkpy.shell.client import Client
from zkpy.shell.errors import KeeperError, checked
from zkpy.wire import codes


class Subtree(NamedTuple):
    """A znode that vanished during the walk is in none of these. One that denied it is a leaf of no size."""

    root: str
    data_bytes: dict[str, int]  # every znode, parents first
    children: dict[str, list[str]]  # sorted paths, for those that have any
    denied: list[str]

    def children_of(self, path: str) -> list[str]:
        return [child for child in self.children.get(path, ()) if child in self.data_bytes]

    def siblings_first(self) -> Iterator[str]:
        """zkCli's order: all of a znode's children, and then what lies below each."""
        yield self.root
        parents = [self.root]
        while parents:
            children = self.children_of(parents.pop())
            yield from children
            parents += [child for child in reversed(children) if child in self.children]

    def depth_first(self) -> Iterator[tuple[str, int, bool]]:
        """Each path with its depth, and whether it is the last of its siblings."""
        waiting = [(self.root, 0, True)]
        while waiting:
            yield (visited := waiting.pop())
            path, depth, _ = visited
            if path in self.children:
                children = self.children_of(path)
                waiting += [(child, depth + 1, child is children[-1]) for child in reversed(children)]


def walk(
    client: Client,
    root: str,
    *,
    watch: bool = False,
    depth_max: int | None = None,
    before_listing: Callable[[list[str]], None] = lambda _: None,
) -> Subtree:
    """Raises KeeperError if the root is missing or the connection is lost."""
    subtree = Subtree(root, {}, {}, [])
    level, depth = [root], 0
    while level:
        before_listing(level)
        below: list[str] = []
        replies = client.ask_all(requests.get_children(client.server_path(path), watch) for path in level)
        for path, reply in zip(level, replies, strict=True):
            if reply.code == codes.NO_AUTH:
                subtree.denied.append(path)
                subtree.data_bytes[path] = 0
            elif reply.code != codes.NO_NODE or path == root:
                if (names := checked(reply, path).read_texts()) and depth != depth_max:
                    prefix = path.rstrip("/") + "/"
                    subtree.children[path] = children = [prefix + name for name in sorted(names)]
                    below += children
                subtree.data_bytes[path] = reply.read_stat().data_length
        level, depth = below, depth + 1
    return subtree


def denials(subtree: Subtree) -> str:
    return "\n".join(str(KeeperError(codes.NO_AUTH, path)) for path in subtree.denied)
