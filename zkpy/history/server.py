"""The server whose folders were read: reaching it, and making sure that it is that one."""

import hashlib
import time
from collections.abc import Iterable

from kazoo.exceptions import KazooException  # type: ignore[import-untyped]

from zkpy.config.model import Config
from zkpy.history.archive import Archive, HistoryError
from zkpy.history.events import Tracker
from zkpy.history.plan import WORKER
from zkpy.shell import requests
from zkpy.shell.client import Client
from zkpy.state import acl
from zkpy.state.identities import digest_id
from zkpy.storage.onlooker import look
from zkpy.wire import opcodes
from zkpy.wire.jute import pack_int
from zkpy.wire.paths import ROOT
from zkpy.wire.stat import ANY_VERSION

PATIENCE_S = 3.0  # For a follower to log what the leader has committed.
_POLL_S = 0.05


def log_in(client: Client, logins: Iterable[tuple[str, str]]) -> None:
    for scheme, credential in logins:
        try:
            client.add_auth(scheme, credential)
        except KazooException as error:
            raise HistoryError(f"the server refused the {scheme} login") from error


def become_worker(client: Client, config: Config, store_id: bytes) -> requests.Acl:
    """An identity that each run on these folders has, and nobody who cannot read them."""
    if not config.digest_enabled:
        return requests.Acl(acl.ALL, "auth", "")
    credential = f"{WORKER}:{hashlib.sha256(WORKER.encode() + store_id).hexdigest()}"
    try:
        log_in(client, [("digest", credential)])
    except HistoryError as error:
        raise HistoryError(f"{error}; if a -D flag turns those off, give it in SERVER_JVMFLAGS") from error
    return requests.Acl(acl.ALL, "digest", digest_id(credential, config.digest_algorithm))


def catch_up(client: Client, config: Config, after_zxid: int, path: bytes) -> set[bytes]:
    """Returns the paths written since `after_zxid`, which ends a batch, at, below or above `path`.

    A write that changes nothing must turn up in the folder's log, or this is another server.
    """
    reply = client.ask(requests.multi([requests.about(opcodes.CHECK, "/", pack_int(ANY_VERSION))]))
    if reply.code:
        raise HistoryError(f"the server takes no writes (code {reply.code})")
    mark = client.last_zxid
    deadline_s = time.monotonic() + PATIENCE_S
    while True:
        with look(config.data_dir, config.data_log_dir) as onlooker:
            if after_zxid < mark <= onlooker.last_zxid:
                archive = Archive(onlooker)
                if any(
                    zxid == mark and outcome.session_id == client.client_id[0]
                    for zxid, outcome in archive.outcomes(after_zxid, mark)
                ):
                    events = Tracker(b"/" + path.split(b"/")[1]).follow(archive.outcomes(after_zxid, mark))
                    return {event.path for event in events}
            if mark <= onlooker.committed or time.monotonic() > deadline_s:
                raise HistoryError(
                    f"this server does not write to {onlooker.folders.log}, or that member is down or behind"
                )
        time.sleep(_POLL_S)


def check_server(client: Client, config: Config) -> None:
    with look(config.data_dir, config.data_log_dir) as onlooker:
        committed = onlooker.committed
    catch_up(client, config, committed, ROOT)
