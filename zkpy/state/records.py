"""What the state is made of. Both records are immutable, so a snapshot need only copy references."""

from typing import Final

import msgspec

from zkpy.state.acl import Acl
from zkpy.state.identities import Identities
from zkpy.state.rules import Rules
from zkpy.wire.stat import Stat, create_count

# A znode's kind is one of these, or its time to live in milliseconds. The values are stored on disk.
PERSISTENT: Final = 0
CONTAINER: Final = -1
EPHEMERAL: Final = -2
KIND_NAMES: Final = {PERSISTENT: "persistent", CONTAINER: "container", EPHEMERAL: "ephemeral"}

LOCAL_GENERATION: Final = -1  # Of a session that only its own server knows.

ZOOKEEPER_PATH: Final = b"/zookeeper"
CONFIG_PATH: Final = b"/zookeeper/config"
QUOTA_PATH: Final = b"/zookeeper/quota"
BUILT_IN_PATHS: Final = frozenset({b"/", ZOOKEEPER_PATH, CONFIG_PATH, QUOTA_PATH})


class Znode(msgspec.Struct, frozen=True, gc=False):
    # A jute `buf`: the length is in front, and -1 means null.
    data: bytes
    stat: bytes
    acl: Acl
    kind: int


class Session(msgspec.Struct, frozen=True, array_like=True, gc=False):
    id: int
    timeout_ms: int
    password: bytes
    # 0 when created, and one more each time a client re-attaches.
    generation: int
    # The server that the client last attached to, and where the client was.
    server_id: int
    address: str


class Caller(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Who sent a write, as its connection stood when the write arrived."""

    session_id: int
    generation: int
    identities: Identities


def is_reapable(rules: Rules, kind: int, encoded_stat: bytes, time_ms: int) -> bool:
    """Whether this is a container or TTL znode whose time has come."""
    stat = Stat.unpack(encoded_stat)
    if stat.num_children:
        return False
    idle_ms = time_ms - stat.mtime
    if kind == CONTAINER:
        return create_count(encoded_stat) > 0 or 0 < rules.container_max_never_used_ms < idle_ms
    return 0 < kind < idle_ms
