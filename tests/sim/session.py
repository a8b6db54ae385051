"""What one session has been told, and the checks that ZooKeeper's guarantees put on it."""

from bisect import bisect_right

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.timeline import Violation

_ROUNDING_S = 1e-6
_DATA, _CHILD = "data", "child"
_FIRED = {
    model.CREATED: (_DATA,),
    model.DATA_CHANGED: (_DATA,),
    model.DELETED: (_DATA, _CHILD),
    model.CHILDREN_CHANGED: (_CHILD,),
}


class Call:
    """One request. `done` once it is answered or its connection is lost; `err` is None if lost."""

    def __init__(self, session, op, xid, opcode, sent_s, floor_zxid):
        self.session, self.op, self.xid, self.opcode = session, op, xid, opcode
        self.sent_s = sent_s
        self.floor_zxid = floor_zxid  # Committed before it was sent.
        self.done = False
        self.err = self.value = self.zxid = None
        self.committed = {}  # The zxid of each of its values that is in the history.
        self.void = None  # Says why it can no longer take effect.

    def __repr__(self):
        return f"{self.op} (xid {self.xid} of session {self.session.id:#x})"

    def on_committed(self, value, zxid):
        session = self.session
        if value in self.committed:
            raise Violation("exactly once", f"{self} at {self.committed[value]:#x} and at {zxid:#x}")
        if self.void:
            raise Violation("session order", f"{self} takes effect at {zxid:#x}, after {self.void}")
        if self.xid < session.committed_xid:
            raise Violation("session order", f"{self} takes effect after xid {session.committed_xid}")
        self.committed[value], session.committed_xid = zxid, self.xid


class Contact:
    """When a server that is answering last had a leader's word.

    A server that is cut off answers for a little longer, and the leader cannot know of those requests. So a
    session's timeout counts from its last request or from that contact, whichever is earlier.
    """

    def __init__(self, peer, now_s):
        self._peer, self._role = peer, peer.role
        self._then_s = self._read_s(now_s)

    def _read_s(self, now_s):
        return now_s - (self._peer.clock.monotonic_s() - self._peer.contact_s)

    def latest_s(self, now_s):
        return self._read_s(now_s) if self._role.current else self._then_s


def _stamp(tree, kind, path):
    """Changes whenever a watch of this kind must fire."""
    node = tree.get(path)
    return node and (node.mzxid if kind == _DATA else node.pzxid)


class Session:
    def __init__(self, ledger, session_id, password, timeout_s, local, read_only):
        self.began_local, self.read_only = local or read_only, read_only
        if local and not read_only:
            ledger.local_sessions.add(session_id)
        self.id, self.password, self.timeout_s = session_id, password, timeout_s
        self.connected = False
        self.zxid = 0  # Of the last reply.
        self.committed_xid = 0
        self.touched_s = 0.0  # When the last request that has been answered was sent.
        self.contact = None  # Of the server that answered it.
        self.heard = []  # Watch events.
        self._ledger = ledger
        self._watches = {}  # The stamp that each kind and path had when it was set.
        self._restoring = False
        self._event_zxid = 0
        self._next_event = None  # With a recursive watch on the root: its place in the ledger's events.
        self._in_doubt = []

    def check_expiry(self, now_s):
        if self.connected:
            raise Violation("the holder hears first", f"{self.id:#x} expires while its client is connected")
        touched_s = min(self.touched_s, self.contact.latest_s(now_s))
        if now_s < touched_s + self.timeout_s - _ROUNDING_S:
            idle = f"{now_s - touched_s:.3f} s of {self.timeout_s:g}"
            raise Violation("no early expiry", f"{self.id:#x} expires after {idle}")

    def on_attached(self, sent_s, contact):
        """Returns the request that restores its watches, if it has any."""
        local = self.read_only or self.id in self._ledger.local_sessions
        # A restore gives no notice, so it can end a session whose grant is still on its way.
        restored = self._ledger.closed.get(self.id) in self._ledger.restores
        if not (local or restored or self.id in self._ledger.sessions or self._in_doubt):
            raise Violation("the holder hears first", f"{self.id:#x} is granted, but is not open")
        self.connected, self.touched_s, self.contact = True, sent_s, contact
        for call in self._in_doubt:
            call.void = "its session had moved"
        self._in_doubt, self._event_zxid = [], 0
        self._restoring = bool(self._watches)
        if not self._restoring:
            return None
        data, exist, child = [], [], []
        for (kind, path), stamp in self._watches.items():
            (child if kind == _CHILD else exist if stamp is None else data).append(path)
        return model.Raw(wire.set_watches(self.zxid, data, exist, child))

    def on_disconnected(self, unanswered):
        self.connected, self._next_event = False, None
        self._in_doubt += unanswered

    def on_event(self, event):
        ledger = self._ledger
        ledger.coverage["watch events"] += 1
        self.heard.append(event)
        fired = [key for kind in _FIRED[event.type] if (key := (kind, event.path)) in self._watches]
        stamps = [(*key, self._watches.pop(key)) for key in fired]
        if self._restoring:
            return  # It tells of some change since the last connection, and has no zxid.
        if event.zxid <= self.zxid or event.zxid < self._event_zxid:
            raise Violation("watch order", f"{event} follows {max(self.zxid, self._event_zxid):#x}")
        self._event_zxid = event.zxid
        if self._next_event is not None and event.type != model.CHILDREN_CHANGED:
            due = ledger.events[self._next_event : self._next_event + 1]
            if due != [(event.zxid, event.type, event.path)]:
                raise Violation("watch order", f"{event} comes when {due} is due")
            self._next_event += 1
        elif not fired:
            raise Violation("watch order", f"{event} was not asked for")
        for kind, path, stamp in stamps:
            if _stamp(self._tree_at(event.zxid - 1), kind, path) != stamp:
                raise Violation("no lost watch", f"{event} is not the first change since the watch was set")

    def _tree_at(self, zxid):
        if (tree := self._ledger.trees.get(zxid)) is None:
            raise Violation("one history", f"session {self.id:#x} is shown {zxid:#x}, never committed")
        return tree

    def on_reply(self, call, contact):
        op, zxid, kind = call.op, call.zxid, type(call.op)
        self.touched_s, self.contact = call.sent_s, contact
        if call.err == model.UNIMPLEMENTED and kind is model.Raw:
            return  # It bears no zxid.
        tree = self._tree_at(zxid)
        if zxid < max(self.zxid, self._event_zxid):
            raise Violation("session order", f"{call} is answered at {zxid:#x}, after {self.zxid:#x}")
        self._restoring = False
        if kind is not model.CloseSession:
            self._check_watches(tree, zxid)
        if kind in model.READS:
            self._compare("reads", call, lambda: op.run(tree))
            if op.watch and (not call.err or kind is model.Exists):
                key = _CHILD if kind is model.GetChildren else _DATA, op.path
                self._watches[key] = _stamp(tree, *key)
        elif kind is model.CloseSession and self.began_local and self.id not in self._ledger.closed:
            if self.id in self._ledger.sessions:
                raise Violation("linearizable writes", f"{call} has left its upgraded session open")
        elif self.read_only and (kind in (*model.WRITES, model.Reconfig) or op is model.SYNC):
            call.void = "it was refused"
            self._ledger.coverage["writes refused in read-only mode"] += 1
            if call.err != model.NOT_READ_ONLY or call.committed:
                raise Violation("read-only mode", f"{call} ends with {call.err}")
        elif kind is model.Reconfig:
            self._check_reconfig(call)
        elif kind in model.WRITES:
            self._check_write(call, tree)
        elif op is model.SYNC:
            self._ledger.coverage["syncs"] += 1
            if zxid < call.floor_zxid:
                raise Violation("linearizable sync", f"{call} ends at {zxid:#x}, not {call.floor_zxid:#x}")
        elif op is model.WATCH_ALL:
            self._next_event = bisect_right(self._ledger.events, (zxid + 1,))
        self.zxid = zxid

    def _check_watches(self, tree, zxid):
        for (kind, path), stamp in self._watches.items():
            if _stamp(tree, kind, path) != stamp:
                raise Violation("no lost watch", f"{self.id:#x} sees {zxid:#x}, unaware of {kind} of {path}")
        if self._next_event is not None:
            for event in self._ledger.events[self._next_event : self._next_event + 1]:
                if event[0] <= zxid:
                    raise Violation("no lost watch", f"{self.id:#x} sees {zxid:#x}, unaware of {event}")

    def _check_reconfig(self, call):
        ledger, op = self._ledger, call.op
        old, new = ledger.replaced.get(call.zxid, (None, None))
        if ledger.writers.get(call.zxid) != self.id or bool(call.err) == bool(new):
            raise Violation("linearizable reconfig", f"{call} ends with {call.err} at {call.zxid:#x}")
        if call.err:
            ledger.coverage[f"reconfigs refused with {call.err}"] += 1
        elif (
            op.from_config not in (-1, old.version)
            or new.lines() != op.applied_to(old).lines()
            or call.value[0].decode() != new.text()
        ):
            raise Violation("linearizable reconfig", f"{call} made {new} of {old}, and shows {call.value}")

    def _check_write(self, call, tree):
        ledger, zxid = self._ledger, call.zxid
        call.void = "it was answered"
        if call.err == model.NOT_READ_ONLY and ledger.disk_was_full and not call.committed:
            ledger.coverage["writes refused for space"] += 1
            return
        if zxid <= max(call.floor_zxid, self.zxid) or ledger.writers.get(zxid) != self.id:
            raise Violation("linearizable writes", f"{call} is answered with {zxid:#x}, which is not its own")
        before = self._tree_at(zxid - 1)
        after = dict(before)
        succeeded = self._compare("writes", call, lambda: call.op.run(after, zxid, self.id, []))
        if tree != (after if succeeded else before) or set(call.committed.values()) - {zxid}:
            raise Violation("linearizable writes", f"{zxid:#x} is not the effect of {call}")
        ledger.coverage["writes acknowledged"] += 1

    @staticmethod
    def _compare(what, call, predict):
        """Returns whether the call succeeded."""
        try:
            expected = True, predict()
        except model.Refusal as refusal:
            expected = False, refusal.args
        try:
            actual = (False, (call.err,)) if call.err else (True, model.plain(call.opcode, call.value))
        except model.Refusal as refusal:
            actual = False, refusal.args
        if actual != expected:
            raise Violation(f"linearizable {what}", f"{call} at {call.zxid:#x} got {actual}, not {expected}")
        return actual[0]
