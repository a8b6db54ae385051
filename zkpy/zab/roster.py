"""Who votes, and whom this server may talk to, as the membership changes.

A new membership takes effect as soon as it is in the log: until it is committed, a quorum must be one of
both the old voters and the new. So no two leaders can be chosen by quorums that do not meet.
"""

from collections.abc import Iterable, Set

from zkpy.config.membership import Member, Membership
from zkpy.config.model import Config


class Roster:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.committed = config.membership
        self.revision = 0  # Raised by every change, for the shell to notice.
        self._logged: list[Membership] = []
        self._guests: dict[int, Member] = {}
        self._refresh()

    @property
    def latest(self) -> Membership:
        return self._in_force[-1]

    @property
    def committed_version(self) -> int:
        """It can be above that of `committed`: a change in the log proves the commit of the one before."""
        return self._in_force[0].version

    @property
    def changing(self) -> bool:
        return bool(self._logged)

    def is_quorum(self, ids: Set[int]) -> bool:
        key = frozenset(ids)
        known = self._quorums.get(key)
        if known is None:
            known = self._quorums[key] = all(membership.is_quorum(key) for membership in self._in_force)
        return known

    def _is_news(self, membership: Membership) -> bool:
        """The config file may be ahead of the log. With reconfig off, it alone decides."""
        return self._config.reconfig_enabled and membership.version > self.committed.version

    def on_logged(self, membership: Membership) -> None:
        if self._is_news(membership):
            self._logged.append(membership)
            self._refresh()

    def on_cut(self, zxid: int) -> None:
        if self._logged:
            self._logged = [membership for membership in self._logged if membership.version <= zxid]
            self._refresh()

    def on_committed(self, membership: Membership) -> bool:
        """Returns whether it changed anything."""
        if not self._is_news(membership):
            return False
        self.committed = membership
        self._logged = [later for later in self._logged if later.version > membership.version]
        self._guests = {}
        self._refresh()
        return True

    def invite(self, members: Iterable[Member]) -> None:
        """Allows links to servers that a reconfig names, or that a member says have joined."""
        guests = self._guests | {member.id: member for member in members}
        if self._config.reconfig_enabled and guests != self._guests:
            self._guests = guests
            self._refresh()

    def _refresh(self) -> None:
        # A membership is proposed only once the one before is committed, so only the last can be in doubt.
        self._in_force = [self.committed, *self._logged][-2:]
        self._quorums: dict[frozenset[int], bool] = {}
        self.voters = frozenset[int]().union(*(membership.voters for membership in self._in_force))
        known = self._in_force
        if self.committed.member(self._config.server_id) is None:
            # A joiner replays memberships from before its time, which may name nobody who still runs.
            known = [*known, self._config.membership]
        self.contacts = {member.id: member for each in known for member in each.members} | self._guests
        self.revision += 1
