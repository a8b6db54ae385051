"""The commands that show how a server is set up. None shows a secret."""

import os
import platform

from zkpy.admin.call import Access, Call, Fields, lines
from zkpy.config.keys import UNPREFIXED_FLAGS
from zkpy.config.settings import PREFIX
from zkpy.config.show import settings_in_force
from zkpy.storage.folders import OWN_FOLDER
from zkpy.text import printable
from zkpy.version import FULL_VERSION


def _assignments(pairs: Fields) -> str:
    return lines(f"{key}={printable(str(value))}" for key, value in pairs.items())


def conf_fields(call: Call) -> Fields:
    config = call.view.config
    return {
        "client_port": call.view.client_port,
        "data_dir": f"{config.data_dir}/{OWN_FOLDER}",
        "data_log_dir": f"{config.data_log_dir}/{OWN_FOLDER}",
        "tick_time": config.tick_time_ms,
        "max_client_cnxns": config.max_client_cnxns,
        "min_session_timeout": config.min_session_timeout_ms,
        "max_session_timeout": config.max_session_timeout_ms,
        "server_id": 0 if config.standalone else config.server_id,
        "client_port_listen_backlog": config.listen_backlog,
    }


def conf_text(call: Call) -> str:
    view, config, fields = call.view, call.view.config, conf_fields(call)
    snapshot_bytes, log_bytes = view.sizes()
    text = _assignments(
        {
            "clientPort": fields["client_port"],
            "secureClientPort": view.secure_client_port,
            "dataDir": fields["data_dir"],
            "dataDirSize": snapshot_bytes,
            "dataLogDir": fields["data_log_dir"],
            "dataLogSize": log_bytes,
            "tickTime": fields["tick_time"],
            "maxClientCnxns": fields["max_client_cnxns"],
            "minSessionTimeout": fields["min_session_timeout"],
            "maxSessionTimeout": fields["max_session_timeout"],
            "clientPortListenBacklog": fields["client_port_listen_backlog"],
            "serverId": fields["server_id"],
        }
    )
    if (own := view.own) is None:
        return text
    ensemble: Fields = {
        "initLimit": config.init_limit,
        "syncLimit": config.sync_limit,
        "electionAlg": 3,
        "electionPort": own.addresses[0].election_port,
        "quorumPort": own.addresses[0].quorum_port,
        "peerType": int(own.observer),
    }
    return f"{text}{_assignments(ensemble)}membership: \n{view.replica.peer.membership.text()}"


def envi_fields(call: Call) -> Fields:
    found: Fields = {"zookeeper.version": FULL_VERSION}
    if call.access >= Access.LOCAL:
        system = os.uname()
        found |= {
            "host.name": system.nodename,
            "python.version": platform.python_version(),
            "os.name": system.sysname,
            "os.arch": system.machine,
            "os.version": system.release,
        }
    return found


def envi_text(call: Call) -> str:
    return f"Environment:\n{_assignments(envi_fields(call))}"


def initial_configuration_fields(call: Call) -> Fields:
    """Not the file's own text, which can hold passwords."""
    return {"initial_configuration": lines(settings_in_force(call.view.config))}


def system_properties_fields(call: Call) -> Fields:
    pairs = sorted(line.partition("=") for line in settings_in_force(call.view.config))
    return {key if key.startswith(UNPREFIXED_FLAGS) else PREFIX + key: value for key, _, value in pairs}
