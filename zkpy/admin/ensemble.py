"""The commands about a server's place in its ensemble."""

from zkpy.admin.call import Call, Fields, endpoint_text
from zkpy.admin.monitor import synced_observers
from zkpy.admin.view import ServerView
from zkpy.config.membership import Member, host_text
from zkpy.zab.messages import Phase
from zkpy.zab.records import COUNTER_MASK, epoch_of


def _peer_addresses(member: Member, election: bool) -> list[tuple[str, int]]:
    return [(each.host, each.election_port if election else each.quorum_port) for each in member.addresses]


def _texts(addresses: list[tuple[str, int]]) -> list[str]:
    return [endpoint_text(*address) for address in addresses]


def _client_address(view: ServerView, member: Member) -> str:
    if member.client_port is not None:
        return endpoint_text(member.client_host or "0.0.0.0", member.client_port)
    if member.id == view.config.server_id and view.client_port != -1:
        return endpoint_text(view.config.client_address or "0.0.0.0", view.client_port)
    return ""


def leader_fields(call: Call) -> Fields:
    view = call.view
    if view.config.standalone or view.leader_id is None:
        return {"error": "server is not initialized"}
    member = view.replica.peer.membership.member(view.leader_id)
    hosts = "|".join(host_text(address.host).strip("[]") for address in member.addresses) if member else ""
    return {"is_leader": view.leader is not None, "leader_id": view.leader_id, "leader_ip": hosts}


def voting_view_fields(call: Call) -> Fields:
    members = () if call.view.config.standalone else call.view.replica.peer.membership.members
    return {
        "current_config": {
            member.id: {
                "server_addresses": _texts(_peer_addresses(member, election=False)),
                "election_addresses": _texts(_peer_addresses(member, election=True)),
                "client_address": _client_address(call.view, member),
                "learner_type": "participant",
            }
            for member in members
            if not member.observer
        }
    }


def _described(addresses: list[tuple[str, int]]) -> Fields:
    return {
        "empty": not addresses,
        "all_addresses": _texts(addresses),
        "wildcard_addresses": [f"0.0.0.0:{port}" for _, port in addresses],
        "all_ports": [port for _, port in addresses],
        "all_host_strings": [host_text(host).strip("[]") for host, _ in addresses],
        "one": _texts(addresses)[0],
    }


def zabstate_fields(call: Call) -> Fields:
    view = call.view
    if not view.loaded or (own := view.own) is None:
        return {"voting": False, "zabstate": ""}
    peer, zxid = view.replica.peer, view.replica.state.zxid
    elected = peer.role.phase in (Phase.LEADING, Phase.FOLLOWING)
    return {
        "myid": peer.id,
        "is_leader": view.leader is not None,
        "quorum_address": _described(_peer_addresses(own, election=False)),
        "election_address": _described(_peer_addresses(own, election=True)),
        "client_address": _client_address(view, own),
        "voting": peer.id in peer.voters,
        "last_zxid": f"{zxid:#x}",
        "zab_epoch": epoch_of(zxid),
        "zab_counter": zxid & COUNTER_MASK,
        "zabstate": "broadcast" if peer.role.serving else "synchronization" if elected else "election",
    }


def observers_fields(call: Call) -> Fields:
    leader = call.view.leader
    ids = synced_observers(call.view, leader) if leader else []
    found = [{"sid": i, "last_zxid": leader.learners[i].acked} for i in ids] if leader else []
    return {"synced_observers": len(found), "observers": found}
