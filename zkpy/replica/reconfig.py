"""Judging a `reconfig` on the leader.

Joiners are strangers until an authorised request names them. So the leader invites them and leaves the
request unanswered; its origin asks again until they have caught up, or its client would give up.
"""

import logging
from typing import TYPE_CHECKING

from zkpy.config.entry import ConfigError
from zkpy.config.membership import Membership
from zkpy.config.reconfig import reconfigured
from zkpy.state.txns import Failed, Txn
from zkpy.state.writes import Reconfig
from zkpy.wire import codes
from zkpy.zab.leader import Leader

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

log = logging.getLogger(__name__)

_LINK_LIMIT_S = 2.0  # A joiner that is running is linked well within this.


def judge(
    replica: "Replica", leader: Leader, request: Reconfig, access: Txn, zxid: int
) -> Membership | Failed | None:
    """`access` is what the session and ACL checks gave. None means that the request must be made again."""
    config, peer = replica.config, replica.peer
    current = peer.roster.committed
    refusal = access if isinstance(access, Failed) else None
    if not config.reconfig_enabled or not all(status.reconfigurable for status in peer.statuses.values()):
        return Failed(codes.RECONFIG_DISABLED)
    if refusal and refusal.code != codes.NO_AUTH:
        return refusal
    if config.standalone:
        return Failed(codes.UNIMPLEMENTED)
    if peer.roster.changing:
        return Failed(codes.RECONFIG_IN_PROGRESS)
    if request.from_config not in (-1, current.version):
        return Failed(codes.BAD_VERSION)
    try:
        membership = reconfigured(
            config, current, request.joining, request.leaving, request.new_members, zxid
        )
    except ConfigError as error:
        log.warning("Refusing a reconfig: %s", error)
        return Failed(codes.BAD_ARGUMENTS)
    synced = leader.synced() - peer.unlisted
    if refusal is None:
        joiners = [member for member in membership.members if current.member(member.id) is None]
        peer.roster.invite(joiners)
        awaited = {member.id for member in joiners if not member.observer} - synced
        if (
            awaited
            and request.patient
            and (request.waited_s < _LINK_LIMIT_S or awaited & peer.statuses.keys())
        ):
            return None
    if not membership.is_quorum(synced):
        log.warning(
            "Refusing a reconfig: servers %s are absent or behind", sorted(membership.voters - synced)
        )
        return Failed(codes.NEW_CONFIG_NO_QUORUM)
    return refusal or membership
