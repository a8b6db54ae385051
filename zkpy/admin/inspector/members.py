"""The ensemble as a whole, put together from what each member says of itself."""

from collections.abc import Iterable

from msgspec.structs import asdict

from zkpy.admin.call import Access, Call, Fields
from zkpy.admin.inspector.questions import AskHealth, Health, PastElection, ask, member_ids
from zkpy.text import hex_id

_LIMIT_S = 1.5
_ELECTIONS_SHOWN = 20


async def ensemble(call: Call) -> Fields:
    view = call.view
    peer, ids = view.replica.peer, member_ids(view)
    answers, silent = await ask(view, ids, AskHealth(), Health, _LIMIT_S)
    # What an unlisted observer says shows in its own row and nowhere else.
    listed = {i: each for i, each in answers.items() if i == peer.id or i in peer.roster.contacts}
    leaders = [(each.zxid, i) for i, each in listed.items() if each.role == "leader"]
    leader_id = max(leaders)[1] if leaders else view.leader_id
    lags = listed[leader_id].lags if leader_id in listed else {}
    members = []
    for server_id in ids:
        line = None if view.config.standalone else peer.roster.contacts.get(server_id)
        member: Fields = {
            "id": server_id,
            "voter": server_id in peer.voters,
            "silent": silent.get(server_id),
            "lag": lags.get(server_id),
        }
        if line and call.access >= Access.LOCAL:
            member["address"] = "|".join(address.text() for address in line.addresses)
        if health := answers.get(server_id):
            member |= asdict(health) | {"zxid": hex_id(health.zxid)}
            del member["lags"], member["elections"]
        members.append(member)
    return {
        "standalone": view.config.standalone,
        "leader_id": leader_id,
        "members": members,
        "elections": _elections(listed.items()),
    }


def _elections(answers: Iterable[tuple[int, Health]]) -> list[Fields]:
    """One for each epoch, newest first. The winner's account is preferred, as others may join later."""
    accounts: dict[int, list[tuple[int, PastElection]]] = {}
    for server_id, health in answers:
        for election in health.elections:
            accounts.setdefault(election.epoch, []).append((server_id, election))
    elections: list[Fields] = []
    for epoch in sorted(accounts, reverse=True)[:_ELECTIONS_SHOWN]:
        teller, best = min(accounts[epoch], key=lambda each: (each[0] != each[1].leader_id, each[1].time_ms))
        elections.append(asdict(best) | {"duration_ms": round(best.duration_ms, 1), "told_by": teller})
    return elections
