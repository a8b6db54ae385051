"""Filling a replica from its folders at the start."""

import os
from contextlib import suppress

from zkpy.config.model import Config
from zkpy.storage.store import Storage
from zkpy.zab.peer import QuorumPeer

_FOUNDER_MARKER = "initialize"


def recover(config: Config, storage: Storage, peer: QuorumPeer) -> None:
    peer.recover(*storage.recover(has_peers=peer.voters != {peer.id}))
    for folder in (config.data_dir, config.data_log_dir):
        with suppress(FileNotFoundError):
            os.remove(os.path.join(folder, _FOUNDER_MARKER))
            peer.founder = True
