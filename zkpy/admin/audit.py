"""The audit log: who made each write that came through this server, in ZooKeeper's fields."""

import getpass
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from zkpy.config.values import HASHLIB_NAMES
from zkpy.replica.connection import Connection
from zkpy.replica.submissions import Submission
from zkpy.state import acl
from zkpy.state.identities import Identities, digest_id, ip_identity
from zkpy.state.records import CONFIG_PATH
from zkpy.state.txns import Created, Failed, MultiDone, MultiFailed, Txn
from zkpy.state.writes import Multi, Reconfig, Write
from zkpy.state.znode_writes import Create, Delete, SetAcl, SetData
from zkpy.text import hex_id, permission_letters, printable

log = logging.getLogger(__name__)

# Each line of a multi repeats the names, so long ones would multiply a request's size.
USER_CHARACTERS_MAX = 1024

_OPERATIONS: dict[type, str] = {Create: "create", Delete: "delete", SetData: "setData", SetAcl: "setAcl"}
_ZNODE_TYPES = {
    0: "persistent",
    1: "ephemeral",
    2: "persistent_sequential",
    3: "ephemeral_sequential",
    4: "container",
    5: "persistent_with_ttl",
    6: "persistent_sequential_with_ttl",
}

Fields = dict[str, str | None]


class AuditLog:
    def __init__(self) -> None:
        try:
            self._user = getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            self._user = str(os.getuid())

    def server(self, operation: str, result: str) -> None:
        _write({"user": self._user, "operation": operation, "result": result})

    def writes(self, connection: Connection, submission: Submission, txns: list[Txn]) -> None:
        caller = submission.caller
        who: Fields = {
            "session": hex_id(caller.session_id),
            "user": _users(caller.identities),
            "ip": ip_identity(connection.address).id,
        }
        for write, txn in zip(submission.writes, txns, strict=False):
            result = "failure" if isinstance(txn, Failed | MultiFailed) else "success"
            for what in _describe(write, txn):
                _write({**who, **what, "result": result})

    def ephemerals(self, session_id: int, paths: list[bytes]) -> None:
        who: Fields = {"session": hex_id(session_id), "user": self._user}
        operation = "ephemeralZNodeDeletionOnSessionCloseOrExpire"
        for path in paths:
            _write({**who, "operation": operation, "znode": path.decode(), "result": "success"})


def _users(identities: Identities) -> str:
    # Digest names are the client's to choose, so they come last, where they cannot push out the others.
    proven = [held.id for held in identities if held.scheme not in ("digest", "super")]
    chosen = [_digest_user(held.id) for held in identities if held.scheme == "digest"]
    users = ",".join(filter(None, proven + chosen))
    return users if len(users) <= USER_CHARACTERS_MAX else f"{users[:USER_CHARACTERS_MAX]}..."


def _acl_text(encoded: bytes) -> str:
    """As ZooKeeper spells a list, with nothing between entries, but without password hashes."""
    return "".join(
        f"{held.scheme}:{f'{_digest_user(held.id)}:x' if held.scheme == 'digest' else held.id}:"
        + permission_letters(permissions)
        for permissions, held in acl.stored_entries(encoded)
    )


def _digest_user(identity: str) -> str:
    """A credential with no colon becomes the name whole, though it may well be a password."""
    name, _, hashed = identity.partition(":")
    alone = any(digest_id(name, algorithm) == identity for algorithm in _algorithms(len(hashed)))
    return "(hidden)" if alone else name


@lru_cache(maxsize=16)
def _algorithms(hash_characters: int) -> list[str]:
    """Those that give a hash of this length. OpenSSL may have turned some off."""
    found = []
    for algorithm in HASHLIB_NAMES.values():
        with suppress(ValueError):
            if len(digest_id("", algorithm).removeprefix(":")) == hash_characters:
                found.append(algorithm)
    return found


def _describe(write: Write, txn: Txn) -> Iterator[Fields]:
    if isinstance(write, Multi) and isinstance(txn, MultiDone):
        for op, result in zip(write.ops, txn.ops, strict=False):
            yield from _describe(op, result)
    elif isinstance(write, Multi):
        yield {"operation": "multiOperation"}
    elif isinstance(write, Reconfig):
        yield {"operation": "reconfig", "znode": CONFIG_PATH.decode()}
    elif isinstance(write, Create | Delete | SetData | SetAcl):
        path = txn.path if isinstance(txn, Created) else write.path
        yield {
            "operation": _OPERATIONS[type(write)],
            "znode": None if path is None else path.decode(errors="replace"),
            "znode_type": _ZNODE_TYPES.get(write.flags) if isinstance(write, Create) else None,
            "acl": _acl_text(write.acl) if isinstance(write, SetAcl) else None,
        }


def _write(fields: Fields) -> None:
    line = "\t".join(f"{key}={printable(value)}" for key, value in fields.items() if value is not None)
    log.log(logging.ERROR if fields["result"] == "failure" else logging.INFO, "audit: %s", line)
