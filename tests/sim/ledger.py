"""The one true history of a cluster, and the checks that need to see every server at once.

A batch enters the history when the first server applies it. From then on every server must apply that very
batch in that place, for ever, so nothing that a client was told can be lost unseen. The model replays the
history, which gives the tree at each zxid, against which the clients check every reply.
"""

import struct
from collections import Counter, defaultdict

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.timeline import Violation
from zkpy.replica.submissions import decode_outcomes
from zkpy.state import txns
from zkpy.state.records import CONFIG_PATH, EPHEMERAL, QUOTA_PATH
from zkpy.zab import jobs
from zkpy.zab.decree import decree_in
from zkpy.zab.records import NO_ZXID, Standing, epoch_of

# An audit is a vote, so a wrong state can win it if a snapshot has copied it before it was found out.
SPREAD = "wrong states copied before an audit"

_unpack_stat = struct.Struct(">qqqqiiiqiiq").unpack


def is_corrupt(state):
    return len(state.znodes[QUOTA_PATH].data) > 4


def tree_of(state):
    return {
        path.decode(): model.Node.of(znode.data[4:], wire.Stat(*_unpack_stat(znode.stat)))
        for path, znode in state.znodes.items()
        if not path.startswith(b"/zookeeper")
    }


def _memberships_in_tail(peer):
    return [
        decree.membership for batch in peer.log.tail if (decree := decree_in(batch)) and decree.membership
    ]


def _op_of(txn):
    """The write that has this transaction's effect."""
    match txn:
        case txns.DataSet():
            return model.SetData(txn.path.decode(), txn.data[4:])
        case txns.Created():
            flags = wire.EPHEMERAL if txn.kind == EPHEMERAL else wire.PERSISTENT
            return model.Create(txn.path.decode(), txn.data[4:], flags)
        case txns.Deleted():
            return model.Delete(txn.path.decode())
        case txns.MultiDone():
            return model.Multi([op for op in map(_op_of, txn.ops) if op is not None])
        case txns.SessionClosed():
            return model.CloseSession()
    return None


class Ledger:
    def __init__(self, timeline, servers, membership):
        self.membership = membership  # The last to be committed.
        self.replaced = {}  # By the zxid of each change: the memberships before and after it.
        self.proposed = {membership: None}  # Every membership that a leader has logged.
        self.local_sessions = set()  # Those that a server has granted alone, and that have no zxid yet.
        self.coverage = Counter()
        self.last_zxid = NO_ZXID
        self.trees = {0: model.empty_tree()}  # After each zxid.
        self.writers = {}  # The session behind each zxid.
        self.events = []  # Every change: its zxid, type of event and path.
        self.sessions = {}  # For each open session, the zxid that opened it.
        self.closed = {}
        self.holders = {}  # The client that was granted each session.
        self.calls = {}  # By the value that they write, which no other write shares.
        self.offers = {}  # The trees that restores have begun to upload, by their chunks.
        self.restores = []  # Their zxids.
        self.disk_was_full = False
        self._uploaded = []
        self._timeline = timeline
        self._servers = servers
        self._tree = self.trees[0]
        self._batches = {}  # By the zxid before.
        self._synced = defaultdict(set)  # The servers that have ever synced each batch.
        self._leaders = {}
        self._last_serial = {}

    # What servers do.

    def on_leading(self, peer):
        epoch = peer.promise.accepted_epoch
        if (first := self._leaders.get(epoch)) is None:
            self._leaders[epoch], zxid = peer.role, self.last_zxid
            held = [peer.log.committed, *[batch.zxid for batch in peer.log.tail]]
            if epoch > epoch_of(zxid) and zxid not in held:
                raise Violation("a leader holds every commit", f"server {peer.id} leads without {zxid:#x}")
        elif first is not peer.role:
            raise Violation("one leader per epoch", f"servers {first.peer.id} and {peer.id} led {epoch}")

    def _check_cut(self, peer):
        roster = peer.roster
        if roster.changing and roster.latest not in _memberships_in_tail(peer):
            raise Violation("a cut undoes its change", f"server {peer.id} goes by {roster.latest.lines()}")

    def on_roster_changed(self, peer):
        logged = _memberships_in_tail(peer)
        self.proposed |= dict.fromkeys(logged)
        if len(open_ := [each.version for each in logged if each.version > self.last_zxid]) > 1:
            raise Violation("one change at a time", f"server {peer.id} has logged {list(map(hex, open_))}")

    def on_stored(self, server, job, result):
        kind, coverage = type(job), self.coverage
        if kind is jobs.Append:
            self._on_synced(server, job.batches)
        elif kind is jobs.SavePromise:
            if job.promise.standing is Standing.WHOLE and server.promise.standing is Standing.DAMAGED:
                coverage["repairs"] += 1
            server.promise = job.promise
        elif kind in (jobs.Truncate, jobs.Install):
            self._check_cut(server.peer)
            server.last_synced = job.zxid
            coverage["truncations" if kind is jobs.Truncate else "snapshots installed"] += 1
        elif kind is jobs.ReadLog and result:
            coverage["log reads for catch-up"] += 1

    def _on_synced(self, server, batches):
        for batch in batches:
            self._synced[batch.zxid].add(server.id)
            server.last_synced = batch.zxid

    def on_recovered(self, server, promise, snapshot_zxid, batches):
        self.coverage["starts"] += 1
        if server.whole and promise.standing is not Standing.WHOLE and not server.suspect:
            raise Violation("a crash is no damage", f"{server} came back {promise.standing.name}")
        if promise.accepted_epoch < server.promise.accepted_epoch and not server.tampered:
            raise Violation("a promise is kept", f"{server} came back with {promise}, after {server.promise}")
        server.promise, server.last_synced = promise, snapshot_zxid
        self._on_synced(server, batches)

    def on_exit(self, peer):
        counters = peer.counters
        self.coverage["snapshots taken"] += counters.snapshots_taken
        self.coverage["divergences caught"] += counters.digest_mismatches

    def on_applied(self, server, batch, membership):
        """`membership` is the one that the batch brings, if any."""
        known = self._batches.get(batch.previous)
        if known is None and batch.previous == self.last_zxid:
            self._check_safe(server, batch, membership)
            self._record(server, batch)
            if membership:
                self._record_membership(server, membership)
        elif known != batch:
            was = f"{known.zxid:#x} was committed there" if known else "no batch ends there"
            raise Violation(
                "one history", f"{server} applies {batch.zxid:#x} after {batch.previous:#x}, but {was}"
            )

    def _record_membership(self, server, membership):
        old, self.membership = self.membership, membership
        self.replaced[membership.version] = old, membership
        self.events.append((membership.version, model.DATA_CHANGED, CONFIG_PATH.decode()))
        if old.version:
            self.coverage["reconfigs"] += 1
            self.coverage["reconfigs that add a voter"] += bool(membership.voters - old.voters)
            self.coverage["reconfigs that unseat the leader"] += server.id not in membership.voters
            self.coverage["reconfigs to groups"] += bool(membership.groups)
            self.coverage["reconfigs from one voter to several"] += (
                len(old.voters) == 1 < len(membership.voters)
            )
            self.coverage["reconfigs finished by a later leader"] += not server.serving

    def _check_safe(self, server, batch, membership):
        """Finds at once what only an unlucky crash would otherwise turn into a loss."""
        is_quorum = (
            self.membership if server.config.reconfig_enabled else server.config.membership
        ).is_quorum
        holders = self._synced[batch.zxid]
        if not is_quorum(holders) or (membership and not membership.is_quorum(holders)):
            raise Violation("synced by a quorum", f"{server} applies {batch.zxid:#x}, held by {holders}")
        for rival in self._servers.values():
            if rival.id not in holders and rival.last_synced > batch.zxid and rival.whole:
                backers = {
                    voter.id
                    for voter in self._servers.values()
                    if voter.whole and voter.last_synced <= rival.last_synced
                }
                if is_quorum(backers):
                    raise Violation("no later leader lacks it", f"{rival} could win without {batch.zxid:#x}")

    def _record(self, server, batch):
        self._batches[batch.previous], self.last_zxid = batch, batch.zxid
        if batch.opens_epoch:
            self.coverage["elections"] += 1
            self.trees[batch.zxid] = self._tree
            return
        self.coverage["transactions"] += batch.zxid - batch.previous
        zxid = batch.previous
        for outcome in decode_outcomes(batch.payload):
            if outcome.serial:
                if outcome.serial <= self._last_serial.get(outcome.origin, 0):
                    raise Violation("exactly once", f"submission {outcome.serial} again, after {zxid:#x}")
                self._last_serial[outcome.origin] = outcome.serial
            for txn in outcome.txns:
                zxid += 1
                self._record_txn(txn, zxid, outcome.session_id)
                self.trees[zxid], self.writers[zxid] = self._tree, outcome.session_id

    def _record_txn(self, txn, zxid, session_id):
        if type(txn) is txns.SessionOpened:
            if session_id in self.closed:
                raise Violation("a closed session stays closed", f"{session_id:#x} at {zxid:#x}")
            self.coverage["re-attaches"] += session_id in self.sessions
            self.sessions.setdefault(session_id, zxid)
            self.coverage["local sessions upgraded"] += session_id in self.local_sessions
            self.local_sessions.discard(session_id)
        if type(txn) is txns.ChunkUploaded:
            self._uploaded.append(txn.chunk)
        elif type(txn) is txns.UploadDropped:
            self.coverage["uploads dropped"] += 1
            self._uploaded = []
        elif type(txn) is txns.Restored:
            self._record_restore(zxid)
        op = _op_of(txn)
        if op is None:
            return
        if session_id not in self.sessions and session_id not in self.local_sessions:
            raise Violation("a closed session stays closed", f"{session_id:#x} writes at {zxid:#x}")
        self._tree = dict(self._tree)
        try:
            op.run(self._tree, zxid, session_id, self.events)
        except model.Refusal as refusal:
            raise Violation("linearizable writes", f"{op} at {zxid:#x} should fail: {refusal}") from None
        for value in model.values_of(op):
            self.calls[value].on_committed(value, zxid)
        if type(txn) is txns.SessionClosed:
            del self.sessions[session_id]
            self.closed[session_id] = zxid
            # A restore ends, with no notice, the sessions that were being opened meanwhile.
            if txn.expired and not (txn.by_operator and self.restores):
                self.coverage["expiries"] += 1
                if holder := self.holders.get(session_id):
                    holder.check_expiry(self._timeline.now_s)

    def _record_restore(self, zxid):
        offer, self._uploaded = self.offers.get(tuple(self._uploaded)), []
        if offer is None:
            raise Violation("a restore is whole", f"{zxid:#x} swaps in what nobody has uploaded")
        self.coverage["restores"] += 1
        self._tree = offer
        self.restores.append(zxid)
        self.closed |= dict.fromkeys(self.sessions, zxid)
        self.sessions = {}

    def check_state(self, server, state):
        """The real tree and sessions must be the model's, as of the same zxid."""
        tree = tree_of(state)
        zxid, expected = state.zxid, self.trees.get(state.zxid)
        if expected is None:
            raise Violation("one history", f"{server} is at {zxid:#x}, which was never committed")
        if tree != expected:
            difference = sorted(tree.items() ^ expected.items())
            raise Violation("equal replicas", f"{server} at {zxid:#x} differs in {difference}")
        if zxid == self.last_zxid and state.sessions.keys() != self.sessions.keys():
            raise Violation("equal replicas", f"{server} at {zxid:#x} has other sessions")
