"""Writing a server's committed tree to one file, in Apache ZooKeeper's snapshot format.

A member can lag, or be cut off without knowing. So it is first made to commit a transaction through its
leader: whatever was acknowledged earlier, by any member, lies before that one in its log.
"""

import os
import secrets
import time
from collections.abc import Callable
from struct import Struct
from typing import Final, NamedTuple

from zkpy.apache.layout import is_running, refuse_apaches, refuse_half_restored, write_file
from zkpy.apache.snapshot import dump, read_snapshot
from zkpy.config.model import Config
from zkpy.errors import MalformedError
from zkpy.replica.passwords import PASSWORD_BYTES
from zkpy.replica.replay import outcomes_in, replay
from zkpy.rescue.errors import RescueError
from zkpy.state.tree import State
from zkpy.storage.disk import Disk
from zkpy.storage.folders import OWN_FOLDER
from zkpy.storage.onlooker import Onlooker
from zkpy.wire.frames import connect_reply
from zkpy.wire.jute import pack_buffer
from zkpy.zab.records import NO_ZXID

# Sends bytes to the client port within so many seconds, and returns the frame that answers, or nothing.
Exchange = Callable[[bytes, float], bytes]

_POLL_S: Final = 0.05
_RETRY_S: Final = 0.25
_HANDSHAKE: Final = Struct(">16xq")  # No protocol version, zxid or timeout; then the session.
_EXPIRED: Final = connect_reply(0, 0, bytes(PASSWORD_BYTES), None)


class Backup(NamedTuple):
    zxid: int
    znode_count: int
    size_bytes: int
    doubt: str | None  # Why it may lack acknowledged writes.


def back_up(
    disk: Disk, config: Config, path: str, exchange: Exchange, patience_s: float, accepts_doubt: bool
) -> Backup:
    """Raises RescueError, MigrationError, StorageError, MalformedError or OSError, leaving `path` alone."""
    if os.path.lexists(path) and not os.path.isfile(path):
        raise RescueError(f"{path}: is no regular file")
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise RescueError(f"{folder}: no such folder")
    if folder in (
        os.path.realpath(f"{each}/{OWN_FOLDER}") for each in (config.data_dir, config.data_log_dir)
    ):
        raise RescueError(f"{folder}: is the server's own folder")
    refuse_half_restored(config)
    with _look(disk, config) as onlooker:
        before = onlooker.committed
    if not (running := is_running(disk, config)):
        refuse_apaches(disk, config)
    confirmed = _confirm(disk, config, exchange, before, time.monotonic() + patience_s) if running else None
    onlooker, zxid = confirmed or (_look(disk, config), NO_ZXID)
    with onlooker:
        doubt = None
        if config.standalone and not running:
            zxid = onlooker.last_zxid  # Its next start commits all of that.
        elif not confirmed:
            doubt = (
                f"within {patience_s:g} s the server has not shown, on its client port, that it has a quorum"
                if running
                else "this member is stopped, and the others may have gone on"
            )
            if not accepts_doubt:
                raise RescueError(
                    f"cannot confirm that a backup would hold every acknowledged write: {doubt}. "
                    "Back up another member, or accept that with --unconfirmed"
                )
        if (zxid := max(zxid, onlooker.committed)) == NO_ZXID:
            raise RescueError(f"{onlooker.folders.data}: holds no data yet")
        state = replay(*onlooker.state_at(zxid), zxid)
    return Backup(state.zxid, state.znode_count, _write(disk, path, state), doubt)


def _look(disk: Disk, config: Config) -> Onlooker:
    return Onlooker(disk, config.data_dir, config.data_log_dir)


def _confirm(
    disk: Disk, config: Config, exchange: Exchange, after_zxid: int, deadline_s: float
) -> tuple[Onlooker, int] | None:
    """The folders, and a zxid in them that has been committed since this call began.

    Asking to resume a session that never was takes a transaction, but needs no login and changes nothing.
    Finding it in the log also proves that the port and the folders are one server's.
    """
    while True:
        session_id = secrets.randbits(62) + 1  # Anew, since only one that is answered is surely committed.
        handshake = _HANDSHAKE.pack(session_id) + pack_buffer(bytes(PASSWORD_BYTES))
        if exchange(pack_buffer(handshake), max(deadline_s - time.monotonic(), 1)).startswith(_EXPIRED):
            break
        if time.monotonic() > deadline_s:
            return None
        time.sleep(_RETRY_S)
    while True:  # A follower can answer before its own log has the transaction.
        onlooker = _look(disk, config)
        for batch in onlooker.batches(max(after_zxid, onlooker.first_zxid), onlooker.last_zxid):
            if any(outcome.session_id == session_id for outcome in outcomes_in(batch)):
                return onlooker, batch.zxid
        after_zxid = onlooker.committed
        onlooker.close()
        if time.monotonic() > deadline_s:
            return None
        time.sleep(_POLL_S)


def _write(disk: Disk, path: str, state: State) -> int:
    zxid, count, chunks = state.zxid, len(state.znodes), dump(state)

    def verify(temporary: str) -> None:
        state.znodes.clear()  # So that a large tree is not held twice.
        try:
            with open(temporary, "rb") as file:
                read = read_snapshot(file)
            if (read.last_zxid, len(read.tree.nodes), read.digest) != (zxid, count, read.tree.digest()):
                raise MalformedError("differs from what was written")
        except MalformedError as error:
            raise RescueError(f"{path}: not written, since the copy that was read back {error}") from error

    # Two backups to one folder must not share a temporary file.
    return write_file(disk, path, chunks, f"{path}.{secrets.token_hex(4)}.partial", verify)
