"""What ZooKeeper's operations mean on one tree, written without the product's code.

A tree is a dict of nodes by path. A write's `run` changes the tree that it is given, adds the events that a
recursive watch would hear to `events`, and returns the reply's value. A read's `run` only returns it.
"""

from typing import NamedTuple

from tests.harness import protocol as wire
from zkpy.config.membership import Membership

CREATED, DELETED, DATA_CHANGED, CHILDREN_CHANGED = 1, 2, 3, 4
NO_NODE, BAD_VERSION, EPHEMERAL_PARENT, NODE_EXISTS, NOT_EMPTY = -101, -103, -108, -110, -111
UNIMPLEMENTED, RECONFIG_IN_PROGRESS, NOT_READ_ONLY = -6, -14, -119


class Refusal(Exception):
    """Its arguments are the error code and, in a multi, the index of the op."""


class Node(NamedTuple):
    data: bytes
    czxid: int
    mzxid: int
    version: int
    owner: int
    pzxid: int
    cversion: int
    children: int

    @classmethod
    def of(cls, data, stat):
        return cls(
            data,
            stat.czxid,
            stat.mzxid,
            stat.version,
            stat.ephemeral_owner,
            stat.pzxid,
            stat.cversion,
            stat.num_children,
        )


def empty_tree():
    """Leaves out /zookeeper, though the root counts it."""
    return {"/": Node(b"", 0, 0, 0, 0, 0, -1, 1)}


def parent_of(path):
    return path.rpartition("/")[0] or "/"


def _find(tree, path, version=-1):
    node = tree.get(path)
    if node is None:
        raise Refusal(NO_NODE)
    if version not in (-1, node.version):
        raise Refusal(BAD_VERSION)
    return node


def _count_child(tree, path, zxid, change):
    parent = tree[path := parent_of(path)]
    tree[path] = Node(*parent[:5], zxid, parent.cversion + 1, parent.children + change)


class Create(NamedTuple):
    path: str
    data: bytes
    flags: int = wire.PERSISTENT
    acl: tuple = wire.OPEN_ACL

    def request(self):
        return wire.create(*self)

    def run(self, tree, zxid, session_id, events):
        path, parent = self.path, _find(tree, parent_of(self.path))
        if self.flags & wire.SEQUENTIAL:
            path += f"{(parent.cversion + parent.children) // 2:010d}"  # Creates so far.
        if path in tree:
            raise Refusal(NODE_EXISTS)
        if parent.owner:
            raise Refusal(EPHEMERAL_PARENT)
        owner = session_id if self.flags & wire.EPHEMERAL else 0
        tree[path] = Node(self.data, zxid, zxid, 0, owner, zxid, 0, 0)
        _count_child(tree, path, zxid, 1)
        events.append((zxid, CREATED, path))
        return path


class SetData(NamedTuple):
    path: str
    data: bytes
    version: int = -1

    def request(self):
        return wire.set_data(*self)

    def run(self, tree, zxid, session_id, events):
        old = _find(tree, self.path, self.version)
        tree[self.path] = node = Node(self.data, old.czxid, zxid, old.version + 1, *old[4:])
        events.append((zxid, DATA_CHANGED, self.path))
        return node[1:]


class Delete(NamedTuple):
    path: str
    version: int = -1

    def request(self):
        return wire.delete(*self)

    def run(self, tree, zxid, session_id, events):
        if _find(tree, self.path, self.version).children:
            raise Refusal(NOT_EMPTY)
        del tree[self.path]
        _count_child(tree, self.path, zxid, -1)
        events.append((zxid, DELETED, self.path))


class Check(NamedTuple):
    path: str
    version: int = -1

    def request(self):
        return wire.check(*self)

    def run(self, tree, zxid, session_id, events):
        _find(tree, self.path, self.version)


class Multi(NamedTuple):
    ops: list

    def request(self):
        return wire.multi([op.request() for op in self.ops])

    def run(self, tree, zxid, session_id, events):
        results = []
        for index, op in enumerate(self.ops):
            try:
                results.append(op.run(tree, zxid, session_id, events))
            except Refusal as refusal:
                raise Refusal(*refusal.args, index) from None
        return results


class CloseSession:
    def request(self):
        return wire.CLOSE_SESSION

    def run(self, tree, zxid, session_id, events):
        for path in [path for path, node in tree.items() if node.owner == session_id]:
            Delete(path).run(tree, zxid, session_id, events)


class GetData(NamedTuple):
    path: str
    watch: bool = False

    def request(self):
        return wire.get_data(*self)

    def run(self, tree):
        return _find(tree, self.path)


class Exists(NamedTuple):
    path: str
    watch: bool = False

    def request(self):
        return wire.exists(*self)

    def run(self, tree):
        return _find(tree, self.path)[1:]


class GetChildren(NamedTuple):
    path: str
    watch: bool = False

    def request(self):
        return wire.get_children(*self)

    def run(self, tree):
        _find(tree, self.path)
        names = [path.rpartition("/")[2] for path in tree if path != "/" and parent_of(path) == self.path]
        return sorted([*names, "zookeeper"] if self.path == "/" else names)


class Reconfig(NamedTuple):
    joining: tuple = ()
    leaving: tuple = ()
    whole: Membership | None = None
    from_config: int = -1

    def request(self):
        joining = ",".join(member.text() for member in self.joining)
        whole = ",".join(self.whole.lines()) if self.whole else None
        return wire.reconfig(joining, ",".join(map(str, self.leaving)), whole, self.from_config)

    def applied_to(self, membership):
        members = {member.id: member for member in membership.members if member.id not in self.leaving}
        members |= {member.id: member for member in self.joining}
        return self.whole or Membership(tuple(members[i] for i in sorted(members)))


class Raw(NamedTuple):
    """A request whose reply the model does not predict."""

    raw: wire.Request

    def request(self):
        return self.raw


SYNC, PING = Raw(wire.sync("/")), Raw(wire.PING)
WATCH_ALL = Raw(wire.add_watch("/"))
WRITES = (Create, SetData, Delete, Multi, CloseSession)
READS = (GetData, Exists, GetChildren)


def plain(opcode, value):
    """A reply's value, in the form that `run` gives it."""
    if opcode in (wire.Op.SET_DATA, wire.Op.EXISTS):
        return Node.of(b"", value)[1:]
    if opcode == wire.Op.GET_DATA:
        return Node.of(*value)
    if opcode == wire.Op.GET_CHILDREN:
        return sorted(value)
    if opcode == wire.Op.MULTI:
        for index, result in enumerate(value):
            if result.err:
                raise Refusal(result.err, index)
        return [plain(result.op, result.value) for result in value]
    return value


def values_of(op):
    """The values that an op writes."""
    if type(op) is Multi:
        return [value for part in op.ops for value in values_of(part)]
    return [op.data] if type(op) in (Create, SetData) else []
