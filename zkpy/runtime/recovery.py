"""Filling a replica from its folders at the start."""

import os
from contextlib import suppress

from zkpy.apache.importing import take_over
from zkpy.apache.layout import FOUNDER_MARKER, MigrationError
from zkpy.config.model import Config
from zkpy.runtime.failures import EXIT_BAD_DATA_DIR, StartError
from zkpy.storage.osdisk import OsDisk
from zkpy.storage.store import Storage
from zkpy.zab.peer import QuorumPeer


def recover(config: Config, storage: Storage, peer: QuorumPeer) -> None:
    try:
        take_over(OsDisk(), config, storage)
    except MigrationError as error:
        raise StartError(str(error), EXIT_BAD_DATA_DIR) from error
    except OSError as error:
        message = f"{error.filename}: {error.strerror}, so Apache ZooKeeper's data cannot be imported"
        raise StartError(message, EXIT_BAD_DATA_DIR) from error
    peer.recover(*storage.recover(has_peers=peer.voters != {peer.id}))
    for folder in (config.data_dir, config.data_log_dir):
        with suppress(FileNotFoundError):
            os.remove(os.path.join(folder, FOUNDER_MARKER))
            peer.founder = True
