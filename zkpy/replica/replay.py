"""The state that a snapshot and a log hold, for tools that run no server."""

from collections.abc import Iterable, Iterator
from itertools import chain

from zkpy.config.membership import Membership
from zkpy.replica.submissions import Outcome, decode_outcomes
from zkpy.state.rules import Rules
from zkpy.state.snapshot import Loader
from zkpy.state.tree import State
from zkpy.zab.decree import Decree, decree_in, for_machine
from zkpy.zab.records import Batch

_END_ZXID = 2**63


def outcomes_in(batch: Batch) -> list[Outcome]:
    """Their transactions have the zxids from `batch.previous + 1` on."""
    return [] if batch.opens_epoch else decode_outcomes(for_machine(batch, decree_in(batch)).payload)


class Replay:
    """Starts from a snapshot's chunks, or with none from the empty tree. Raises MalformedError.

    /zookeeper/config is left as it is found, since each server fills that itself.
    """

    def __init__(self, chunks: Iterable[bytes] = (), rules: Rules | None = None) -> None:
        rules = rules or Rules()
        self.ensemble_id = b""
        self.membership: Membership | None = None  # None if there has been no reconfig.
        self._unfinished: list[Batch] = []
        self.state = self._load(iter(chunks), rules) or State(rules)

    def run(self, batches: Iterable[Batch], until_zxid: int = _END_ZXID) -> State:
        """Applies the transactions past the state's zxid. It can stop inside a batch, and go on there."""
        state = self.state
        unfinished, self._unfinished = self._unfinished, []
        for batch in chain(unfinished, batches):
            if batch.zxid <= until_zxid and (decree := decree_in(batch)):
                self._enact(decree)
            zxid = batch.previous
            for outcome in outcomes_in(batch):
                for txn in outcome.txns:
                    zxid += 1
                    if state.zxid < zxid <= until_zxid:
                        txn.apply(state, zxid)
                        state.zxid = zxid
            state.news.clear()
            if batch.zxid > until_zxid:
                self._unfinished = [batch]
                break
            state.zxid = max(state.zxid, batch.zxid)
        return state

    def _load(self, chunks: Iterator[bytes], rules: Rules) -> State | None:
        head = next(chunks, None)
        if head is None:
            return None
        self._enact(Decree.decode(head))
        loader = Loader(rules)
        for chunk in chunks:
            loader.feed(chunk)
        return loader.finish()

    def _enact(self, decree: Decree) -> None:
        self.ensemble_id = self.ensemble_id or decree.ensemble_id
        self.membership = decree.membership or self.membership


def replay(chunks: Iterable[bytes], batches: Iterable[Batch], until_zxid: int = _END_ZXID) -> State:
    """As in `replay(*onlooker.state_at(zxid), zxid)`."""
    return Replay(chunks).run(batches, until_zxid)
