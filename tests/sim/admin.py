"""Somebody who changes the membership at the worst of times, but by the manual."""

import logging

from msgspec.structs import replace

from tests.sim import model
from zkpy.config.membership import Membership

log = logging.getLogger(__name__)

_SERVERS_MAX = 6
_RESCUE_INTERVAL_S = 15.0


def grouped(members, random):
    """These members, with the voters in random groups and of random weights."""
    voters = [member.id for member in members if not member.observer]
    random.shuffle(voters)
    count = random.randint(1, min(3, len(voters)))
    groups = tuple((index + 1, tuple(sorted(voters[index::count]))) for index in range(count))
    weights = {voter: random.choice((0, 1, 1, 1, 2, 3)) for voter in voters} | {voters[0]: 1}
    return Membership(tuple(members), groups, tuple(sorted(weights.items())))


class Admin:
    def __init__(self, cluster):
        self._cluster = cluster
        self._random = cluster.timeline.random

    def act(self, through=None):
        """Asks for one change, or for several back to back, and does not wait."""
        cluster, random = self._cluster, self._random
        clients = [c for c in cluster.clients if c.connected and through in (None, c.socket.server)]
        # An audit is a vote, and other voters might be too few to outvote a corrupt one.
        if not clients or any(server.suspect for server in cluster.others()):
            return
        if random.random() < 0.3:
            self._scrap_leavers()
        for _ in range(random.choice((1, 1, 2, 3))):
            request = self._request()
            log.info("Asking for %s", request)
            random.choice(clients).send(request)

    def _request(self):
        cluster, random = self._cluster, self._random
        current = cluster.ledger.membership
        ids = [member.id for member in current.members]
        joining, leaving = [], []
        for _ in range(random.choice((1, 1, 2, 3))):
            roll = random.random()
            if roll < 0.45 or len(current.voters) == 1:
                joining += self._recruit(observer=random.random() < 0.25)
            elif roll < 0.6:
                member = random.choice(current.members)
                joining.append(replace(member, observer=not member.observer))
            else:
                leaving.append(cluster.leader.id if roll < 0.8 and cluster.leader else random.choice(ids))
        version = random.choice((-1, -1, current.version))
        request = model.Reconfig(tuple(joining), tuple(leaving), from_config=version)
        whole = request.applied_to(current)
        if whole.voters and (current.groups or random.random() < 0.3):
            whole = grouped(whole.members, random) if random.random() < 0.5 else whole
            return model.Reconfig(whole=whole, from_config=version)
        return request

    def _recruit(self, observer):
        """A new server, or one that was removed or turned down and still has its files."""
        cluster = self._cluster
        spare = [server for server in cluster.others(*cluster.members) if not server.scrapped]
        if len(cluster.servers) < _SERVERS_MAX and (not spare or self._random.random() < 0.6):
            server = cluster.add_joiner(observer)
            server.supervised, server.rewrites_config = True, self._random.random() < 0.7
            server.start()
            spare = [server]
        return [cluster.line_of(self._random.choice(spare).id, observer)] if spare else []

    def _scrap_leavers(self):
        cluster = self._cluster
        if not cluster.may_reconfigure() and all(server.knows_membership for server in cluster.members):
            for server in cluster.others(*cluster.members):
                server.scrap()

    def keep_rescuing(self):
        self._cluster.timeline.after(_RESCUE_INTERVAL_S, self._rescue)

    def _rescue(self):
        """A server links only to those that it has heard of. If all have left, it needs a new file."""
        cluster = self._cluster
        membership = cluster.ledger.membership
        running = [server for server in cluster.members if server.process]
        informed = {
            server.id for server in running if server.peer.roster.latest.version >= membership.version
        }
        for server in running if informed and running == cluster.members else ():
            if not server.serving and informed.isdisjoint(server.peer.roster.contacts):
                cluster.ledger.coverage["stranded servers given a new file"] += 1
                server.kill()
                server.config = replace(server.config, membership=membership)
                server.start()
        self.keep_rescuing()
