"""The one list of ways in which zkpy may differ from Apache ZooKeeper, and the code that allows for them.

1. Zxids start elsewhere (each start of zkpy opens an epoch), and a re-attach takes one. They are compared as
   the count of transactions since the run began, re-attaches left out.
2. Clocks differ. A time is compared as "when transaction N was made", if it was.
3. Session ids and passwords differ. They are compared as "those of the Nth session".
4. ZooKeeper promises no order for children, ephemerals and identities (also where `auth` in an ACL expands to
   them), nor for the deletions of a closing session. These are sorted.

The random workload stays clear of the rest, and test_differences.py pins what zkpy does:

5. A wrong password does not cut off the session's owner.
6. The internal opcodes -10 and 20 are unknown to zkpy.
7. A re-attach closes the old connection at once, on whichever server it is.
8. Pipelining changes no outcome. Apache lets `auth` and unknown opcodes overtake, and overlooks a setACL
   that it has not applied yet.
9. Apache's accidents are not copied: it exits on a negative TTL without a TTL flag, adds a body to the
   error for a multiRead (which is left out of the comparison), and echoes characters above U+FFFF as
   invalid UTF-8.
"""

import bisect
import itertools

from tests.harness.protocol import Event, Op, Reply, Result, Stat


class Normaliser:
    """Rewrites the messages of one run. What fits no mapping is kept, and so shows as a difference."""

    def __init__(self, first_zxid):
        self._first_zxid = first_zxid
        self._reattach_zxids = []
        self._step_zxids = []
        self._step_times_ms = []
        self._times_ms = {}
        self._sessions = {}

    def note_step(self, last_zxid, began_ms, ended_ms):
        self._step_zxids.append(last_zxid)
        self._step_times_ms.append(range(began_ms, ended_ms + 1))

    def note_reattach(self, zxid_before, zxid_after):
        if zxid_after == zxid_before + 1:
            self._reattach_zxids.append(zxid_after)

    def handshake(self, client):
        identity = client.session_id, client.password
        if client.session_id and len(client.password) == 16:
            name = f"session {len(self._sessions) + 1}"
            name, password = self._sessions.setdefault(client.session_id, (name, client.password))
            identity = name, "its password" if password == client.password else client.password
        return "handshake", client.protocol_version, client.timeout_ms, *identity, client.read_only

    def messages(self, messages, session_closed=False):
        messages = [self._message(message) for message in messages]
        if not session_closed:
            return messages
        runs = itertools.groupby(messages, lambda message: isinstance(message, Event))
        return [message for are_events, run in runs for message in (sorted(run) if are_events else run)]

    def _message(self, message):
        if isinstance(message, Event):
            return message._replace(zxid=self._zxid(message.zxid))
        if isinstance(message, Reply) and message.op == Op.MULTI_READ and message.err:
            message = message._replace(value=None)
        if isinstance(message, Reply):
            return message._replace(
                zxid=self._zxid(message.zxid), value=self._value(message.op, message.value)
            )
        return message

    def _value(self, op, value):
        match value:
            case Stat():
                return self._stat(value)
            case tuple():
                return tuple(self._value(op, field) for field in value)
            case list() if op in (Op.MULTI, Op.MULTI_READ):
                return [Result(each.op, each.err, self._value(each.op, each.value)) for each in value]
            case list() if op == Op.GET_ACL:
                runs = itertools.groupby(value, lambda entry: entry[:2])
                return [entry for _, run in runs for entry in sorted(run)]
            case list():
                return sorted(value)
        return value

    def _stat(self, stat):
        owner = stat.ephemeral_owner
        return stat._replace(
            czxid=self._zxid(stat.czxid),
            mzxid=self._zxid(stat.mzxid),
            pzxid=self._zxid(stat.pzxid),
            ctime=self._time(stat.ctime, stat.czxid),
            mtime=self._time(stat.mtime, stat.mzxid),
            ephemeral_owner=self._sessions[owner][0] if owner in self._sessions else owner,
        )

    def _zxid(self, zxid):
        if zxid < self._first_zxid:
            return zxid
        return f"txn {zxid - self._first_zxid + 1 - bisect.bisect_right(self._reattach_zxids, zxid)}"

    def _time(self, time_ms, zxid):
        step = bisect.bisect_left(self._step_zxids, zxid)
        made_then = step < len(self._step_zxids) and time_ms in self._step_times_ms[step]
        if made_then and self._times_ms.setdefault(zxid, time_ms) == time_ms:
            return f"time of {self._zxid(zxid)}"
        return time_ms
