"""The four-letter words, in ZooKeeper's layouts: monitoring tools parse them by position."""

import os
import platform
from collections.abc import Callable, Iterable
from typing import NamedTuple

from zkpy.admin.monitor import figures
from zkpy.admin.view import ServerView
from zkpy.config.entry import printable
from zkpy.replica.connection import Connection
from zkpy.version import FULL_VERSION

NOT_SERVING = "This ZooKeeper instance is not currently serving requests\n"


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _settings(pairs: dict[str, object]) -> str:
    return _lines(f"{key}={printable(str(value))}" for key, value in pairs.items())


def _summary(view: ServerView, clients: list[str]) -> str:
    replica = view.replica
    stats = replica.stats
    lines = [
        f"Zookeeper version: {FULL_VERSION}",
        *(["READ-ONLY mode; serving only read-only clients"] if replica.read_only else []),
        *clients,
        "Latency min/avg/max: {}/{}/{}".format(*stats.latency_ms()),
        f"Received: {stats.received}",
        f"Sent: {stats.sent}",
        f"Connections: {len(replica.connections.all)}",
        f"Outstanding: {stats.outstanding}",
        f"Zxid: {replica.state.zxid:#x}",
        f"Mode: {view.mode}",
        f"Node count: {replica.state.znode_count}",
    ]
    if view.leader:
        sizes = f"{stats.last_proposal_bytes}/{stats.min_proposal_bytes}/{stats.max_proposal_bytes}"
        lines.append(f"Proposal sizes last/min/max: {sizes}")
    return _lines(lines)


def _client(connection: Connection) -> str:
    counts = f"queued={len(connection.queue)},recved={connection.received},sent={connection.sent}"
    return f" /{connection.endpoint}[{int(connection.held is None)}]({counts})"


def _stat(view: ServerView) -> str:
    return _summary(view, ["Clients:", *map(_client, view.replica.connections.all), ""])


def _conf(view: ServerView) -> str:
    config = view.config
    snapshot_bytes, log_bytes = view.sizes()
    text = _settings(
        {
            "clientPort": view.client_port,
            "secureClientPort": view.secure_client_port,
            "dataDir": f"{config.data_dir}/zkpy",
            "dataDirSize": snapshot_bytes,
            "dataLogDir": f"{config.data_log_dir}/zkpy",
            "dataLogSize": log_bytes,
            "tickTime": config.tick_time_ms,
            "maxClientCnxns": config.max_client_cnxns,
            "minSessionTimeout": config.min_session_timeout_ms,
            "maxSessionTimeout": config.max_session_timeout_ms,
            "clientPortListenBacklog": config.listen_backlog,
            "serverId": 0 if config.standalone else config.server_id,
        }
    )
    membership = view.replica.peer.membership
    own = membership.member(config.server_id) or config.membership.member(config.server_id)
    if config.standalone or own is None:
        return text
    ensemble: dict[str, object] = {
        "initLimit": config.init_limit,
        "syncLimit": config.sync_limit,
        "electionAlg": 3,
        "electionPort": own.addresses[0].election_port,
        "quorumPort": own.addresses[0].quorum_port,
        "peerType": int(own.observer),
    }
    return f"{text}{_settings(ensemble)}membership: \n{membership.text()}"


def _envi(view: ServerView) -> str:
    found: dict[str, object] = {"zookeeper.version": FULL_VERSION}
    if view.config.four_letter_words is not None:
        system = os.uname()
        found |= {
            "host.name": system.nodename,
            "python.version": platform.python_version(),
            "os.name": system.sysname,
            "os.arch": system.machine,
            "os.version": system.release,
        }
    return f"Environment:\n{_settings(found)}"


def _isro(view: ServerView) -> str:
    return "null" if not view.serving else "ro" if view.replica.read_only else "rw"


def _mntr(view: ServerView) -> str:
    return _lines(f"zk_{name}\t{value}" for name, value in figures(view).items())


class Word(NamedTuple):
    answer: Callable[[ServerView], str]
    needs_quorum: bool = True
    by_default: bool = False  # Allowed with no whitelist: it shows no path, session, address or setting.


WORDS = {
    "ruok": Word(lambda view: "imok", needs_quorum=False, by_default=True),
    "isro": Word(_isro, needs_quorum=False, by_default=True),
    "envi": Word(_envi, needs_quorum=False, by_default=True),
    "srvr": Word(lambda view: _summary(view, []), by_default=True),
    "mntr": Word(_mntr, by_default=True),
    "stat": Word(_stat),
    "conf": Word(_conf),
}


def answer(view: ServerView, name: str) -> str:
    word, whitelist = WORDS[name], view.config.four_letter_words
    always = name == "srvr" or (name == "isro" and view.config.read_only_mode_enabled)
    if not (word.by_default if whitelist is None else always or whitelist & {name, "*"}):
        return f"{name} is not executed because it is not in the whitelist.\n"
    return NOT_SERVING if word.needs_quorum and not view.serving else word.answer(view)
