"""Observers that no server line here names. They get the data and forward writes, and decide nothing."""

from collections.abc import Iterable

from msgspec.structs import replace

from zkpy.zab.messages import Ack, ChunkAck, Digest, Join, Message, Note, Phase, Pong, Status
from zkpy.zab.peer import QuorumPeer

_FROM_A_LEARNER = (Ack, Note, Pong, ChunkAck, Digest)


def clash(server_id: int, taken: Iterable[int]) -> str:
    """Why an unlisted observer cannot have this id, if it cannot. So there are at most 256 of them."""
    for other in taken:
        if other == server_id:
            return f"it is an unlisted observer, and the id {server_id} is taken"
        if other & 0xFF == server_id & 0xFF:
            return f"its id {server_id} has the low byte of server {other}, so their session ids could clash"
    return ""


def without_a_say(peer: QuorumPeer, message: Message) -> Message | None:
    """The message, less whatever could start, sway or hold up an election or a reconfig."""
    if type(message) is Status:
        return _harmless(peer, message)
    if type(message) is Join and message.status.promise.accepted_epoch <= peer.promise.accepted_epoch:
        return replace(message, status=_harmless(peer, message.status))
    return message if isinstance(message, _FROM_A_LEARNER) else None


def _harmless(peer: QuorumPeer, status: Status) -> Status:
    epoch = min(status.promise.accepted_epoch, peer.promise.accepted_epoch)
    return replace(
        status,
        phase=Phase.FOLLOWING if status.phase is Phase.FOLLOWING else Phase.LOOKING,
        promise=replace(status.promise, accepted_epoch=epoch),
        eligible=False,
        reconfigurable=peer.config.reconfig_enabled,
        voters=peer.voters,
    )
