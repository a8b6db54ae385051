"""Choosing a leader: at most one for each epoch, and one whose log holds every committed batch.

A vote is a durable promise to take nothing from an older epoch. Nobody asks for votes until the
statuses that all servers exchange show that it would win, so a server that is cut off or slow raises
no epoch and unseats no leader.
"""

import logging
from typing import TYPE_CHECKING

from msgspec.structs import replace

from zkpy.zab.lineage import is_unfounded
from zkpy.zab.messages import Message, Phase, Status, Vote, VoteRequest
from zkpy.zab.records import NO_ZXID, Standing
from zkpy.zab.role import Role

if TYPE_CHECKING:
    from zkpy.zab.peer import QuorumPeer

log = logging.getLogger(__name__)


def _is_seed(status: Status) -> bool:
    return NO_ZXID != status.last_zxid == status.promise.seed_zxid


def _reach(status: Status) -> tuple[int, int]:
    """Seeds compare as in ZooKeeper, where a current epoch can reach the disk ahead of its history."""
    return status.last_zxid, status.promise.seed_logged_zxid if _is_seed(status) else NO_ZXID


def _would_back(voter: Status, candidate: Status) -> bool:
    # A seed cannot show whose data it is, so it never replaces an ensemble's.
    return _reach(voter) <= _reach(candidate) and not (voter.promise.ensemble_id and _is_seed(candidate))


def _rank(server_id: int, status: Status) -> tuple[bool, int, tuple[int, int], bool, int]:
    """Who asks first. A server that gets votes but no followers would otherwise win for ever."""
    whole = status.promise.standing is Standing.WHOLE
    return whole, -status.failed_terms, _reach(status), not status.full, server_id


def _has_data(status: Status) -> bool:
    return status.promise.standing is not Standing.EMPTY or bool(status.promise.ensemble_id)


def _lacks_restore(statuses: dict[int, Status]) -> bool:
    """Whether some were told to join a restored ensemble, and none has any data to give them."""
    return all(status.last_zxid == NO_ZXID for status in statuses.values()) and any(
        is_unfounded(status.promise, status.last_zxid) for status in statuses.values()
    )


def _condition(status: Status) -> str:
    restored = status.last_zxid != NO_ZXID and is_unfounded(status.promise, status.last_zxid)
    return "restored" if restored else status.promise.standing.name.lower()


class Looking(Role):
    def __init__(self, peer: "QuorumPeer") -> None:
        super().__init__(peer)
        self.phase = Phase.LOOKING
        self._since_s = peer.clock.monotonic_s()
        self._campaign_at_s: float | None = None
        self._candidate: int | None = None  # Whom this server backs, while electing.
        self._result_by_s = 0.0
        self._votes: dict[int, Status] = {}
        self._counted_on: dict[int, Status] = {}  # Who was willing when it asked, and is still linked.
        self._logged = ""

    def start(self) -> None:
        self.on_peers_changed()

    def tick(self, now_s: float) -> None:
        if self._candidate is not None and now_s > self._result_by_s:
            self.peer.on_failed_term()
            self._withdraw()
        self.on_peers_changed()
        if self.current and now_s > self._since_s + self.peer.silence_limit_s:
            obstacle = self.obstacle()
            if obstacle != self._logged:
                self._logged = obstacle
                log.warning("No leader: %s", obstacle)

    def obstacle(self) -> str:
        """What an operator should know about why there is no leader."""
        peer = self.peer
        statuses = self._voters({**peer.statuses, peer.id: peer.status()})
        absent = sorted(peer.voters.difference(statuses))
        text = f"waiting for servers {absent}" if absent else "every voter is in reach"
        if ids := sorted(peer.strangers.intersection(absent)):
            text += f"; turned away, as their data is another ensemble's: {ids}"
        for word in ("empty", "damaged", "restored"):
            if ids := sorted(i for i, status in statuses.items() if _condition(status) == word):
                text += f"; {word}, so not counted until every voter is present: {ids}"
        if self._lacks_marker(statuses):
            text += "; db.autocreate is false, and this server has no initialize marker"
        if not absent and _lacks_restore(statuses):
            text += "; no voter holds the restored data that they were told to join"
        if rivals := self._rivals({i: s for i, s in statuses.items() if s.phase is Phase.LOOKING}):
            text += f"; servers {sorted(rivals)} may be serving under other lines"
        founded = [status.last_zxid for status in statuses.values() if status.promise.ensemble_id]
        if founded and (
            ids := [i for i, s in statuses.items() if _is_seed(s) and s.last_zxid >= max(founded)]
        ):
            text += f"; imported data may not replace the ensemble's own: {sorted(ids)}"
        lost = max((status.promise.lost_zxid for status in statuses.values()), default=-1)
        if not absent and lost > max(status.last_zxid for status in statuses.values()):
            text += f"; no intact log reaches {lost:#x}, which a damaged server may have acknowledged"
        return text

    def on_peers_changed(self) -> None:
        peer = self.peer
        if (leader := peer.find_leader()) is not None:
            peer.follow(leader)
            return
        if self._candidate is not None:
            if self._may_yet_win(self._candidate):
                return
            self._withdraw()
        own = peer.status()
        willing = {
            server_id: status
            for server_id, status in {**peer.statuses, peer.id: own}.items()
            if status.phase is Phase.LOOKING and _would_back(status, own)
        }
        if not own.eligible or self._electors(willing) is None:
            self._campaign_at_s = None
            return
        now_s = peer.clock.monotonic_s()
        # Only the best placed asks at once, so votes seldom split. The others ask if it cannot win.
        ahead = sum(
            status.phase is not Phase.LOOKING or (status.eligible and _rank(i, status) > _rank(peer.id, own))
            for i, status in self._voters(peer.statuses).items()
            if status.phase is not Phase.STALLED
        )
        if self._campaign_at_s is None:
            # Time is looked at once a heartbeat, so a random part shorter than that would part nobody.
            self._campaign_at_s = now_s + peer.heartbeat_s * (ahead + 3 * peer.random.random())
        if not ahead or now_s >= self._campaign_at_s:
            self._counted_on = willing
            self._campaign()

    def _may_yet_win(self, candidate: int) -> bool:
        """Servers that link later have not been asked, so waiting for a lost cause would keep them out."""
        peer = self.peer
        if candidate != peer.id:
            return candidate in peer.statuses and peer.statuses[candidate].phase is not Phase.LOOKING
        gone = self._counted_on.keys() - peer.statuses.keys() - {peer.id}
        for server_id in gone:
            del self._counted_on[server_id]
        return not gone or self._electors(self._counted_on) is not None

    def _voters(self, statuses: dict[int, Status]) -> dict[int, Status]:
        voters = self.peer.voters
        return {server_id: status for server_id, status in statuses.items() if server_id in voters}

    def _electors(self, backers: dict[int, Status]) -> dict[int, Status] | None:
        """The backers that count, if they are enough to make this server the leader."""
        peer = self.peer
        backers = self._voters(backers)
        if peer.id not in backers or self._rivals(backers):
            return None
        whole = {i: status for i, status in backers.items() if status.promise.standing is Standing.WHOLE}
        if peer.id in whole and peer.is_quorum(set(whole)):
            return whole
        if len(backers) == len(peer.voters):
            if self._lacks_marker(backers) or _lacks_restore(backers):
                return None
            # A write can be missing from every whole log only if the other voters alone committed it.
            lost = max(status.promise.lost_zxid for status in backers.values())
            if lost <= peer.log.last_zxid or not peer.is_quorum(backers.keys() - whole.keys()):
                return backers
            return None
        # Members that have data get time to show themselves before a new ensemble is founded.
        if peer.clock.monotonic_s() < self._since_s + peer.silence_limit_s:
            return None
        if peer.unproven or any(map(_has_data, [*peer.statuses.values(), *backers.values()])):
            return None
        founders = {i: status for i, status in backers.items() if status.founder}
        return founders if peer.id in founders and peer.is_quorum(set(founders)) else None

    def _lacks_marker(self, statuses: dict[int, Status]) -> bool:
        """Whether leading these would start a new ensemble, which db.autocreate=false forbids."""
        peer = self.peer
        allowed = peer.config.db_autocreate or peer.config.standalone or peer.founder
        return not (allowed or any(map(_has_data, statuses.values())))

    def _rivals(self, backers: dict[int, Status]) -> frozenset[int]:
        """Servers that could go on without these, as a majority under other lines that a backer has known.

        With every voter present there is nobody left to wait for, so dead members can always be dropped.
        """
        if backers.keys() != self.peer.voters:
            for status in backers.values():
                for voters in status.promise.electorates - {self.peer.voters}:
                    if 2 * len(others := voters.difference(backers)) > len(voters):
                        return others
        return frozenset()

    def _campaign(self) -> None:
        peer = self.peer
        seen = [status.promise.accepted_epoch for status in (peer.status(), *peer.statuses.values())]
        epoch = max(max(seen) + 1, peer.first_epoch)
        self._back(peer.id, epoch)
        for voter in self._voters(peer.statuses):
            peer.send(voter, VoteRequest(epoch, peer.log.last_zxid))

    def _back(self, candidate: int, epoch: int) -> None:
        peer = self.peer
        self.phase, self._candidate, self._votes = Phase.ELECTING, candidate, {}
        self._campaign_at_s = None
        self._result_by_s = peer.clock.monotonic_s() + peer.silence_limit_s
        electorates = peer.promise.electorates | peer.electorate_of(candidate)
        peer.save_promise(accepted_epoch=epoch, electorates=electorates)
        peer.announce()

        def vote(_: object) -> None:
            if self.current and peer.promise.accepted_epoch == epoch:
                if candidate == peer.id:
                    self._count(peer.id, peer.status())
                else:
                    peer.send(candidate, Vote(peer.status()))

        peer.log_lane.after_all(vote)

    def _withdraw(self) -> None:
        self.phase, self._candidate = Phase.LOOKING, None
        self.peer.announce()

    def on_message(self, sender: int, message: Message) -> None:
        peer = self.peer
        if type(message) is VoteRequest:
            own, theirs = peer.status(), replace(peer.statuses[sender], last_zxid=message.last_zxid)
            if message.epoch > peer.promise.accepted_epoch and _would_back(own, theirs):
                self._back(sender, message.epoch)
            elif (
                self._candidate == peer.id
                and message.epoch == peer.promise.accepted_epoch
                and (_reach(theirs), sender) < (_reach(own), peer.id)
            ):
                self._campaign()  # The votes may be split, so the better of the two asks again at once.
        elif type(message) is Vote:
            self._count(sender, message.status)

    def _count(self, voter: int, status: Status) -> None:
        peer = self.peer
        if self._candidate == peer.id and status.promise.accepted_epoch == peer.promise.accepted_epoch:
            self._votes[voter] = status
            if (electors := self._electors(self._votes)) is not None:
                peer.lead({status.boot_id for status in electors.values()})
