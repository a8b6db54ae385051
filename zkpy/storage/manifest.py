"""The promise, and how far the log is known to reach.

Two copies lie beside the log. They are overwritten in place, which needs no free space, and one after the
other, so that a crash spares one. A third, the witness, lies beside the snapshots and shows a dataLogDir
that has been swapped or rolled back. It is written only at a start or an install, so that the log does not
wait for the snapshots' disk.
"""

import logging
from contextlib import closing
from posixpath import dirname

import msgspec
from msgspec.structs import replace

from zkpy.storage.disk import File, Mode
from zkpy.storage.errors import DamageError, needing_space
from zkpy.storage.folders import Folders
from zkpy.storage.header import pack_header, read_header
from zkpy.zab.records import NO_ZXID, Promise

logger = logging.getLogger(__name__)

_KIND = b"zkpy-man"
_FILE_BYTES = 512  # One sector.
STORE_ID_BYTES = 8


class Manifest(msgspec.Struct, frozen=True, array_like=True):
    store_id: bytes  # Random, and never shown to clients, so that no znode's data can pass for a record.
    # Rises at each start, truncation and install. Records from `synced_offset` on count only if they bear it.
    generation: int = 0
    sequence: int = 0  # Rises at each save.
    promise: Promise = msgspec.field(default_factory=Promise)
    history: int = 0
    segment: int = 0  # The number of the newest log file.
    synced_offset: int = 0
    synced_zxid: int = NO_ZXID
    committed: int = NO_ZXID

    @property
    def revision(self) -> tuple[int, int, int]:
        return self.history, self.generation, self.sequence

    def voids(self, offset: int, generation: int) -> bool:
        """Whether a record in the newest log file has been dropped, though not yet erased."""
        return offset >= self.synced_offset and generation != self.generation


class ManifestFiles:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._disk = folders.disk
        self._paths = [f"{folders.log}/manifest.1", f"{folders.log}/manifest.2"]
        self._witness = f"{folders.data}/manifest.3"
        self._files: dict[str, File] = {}  # Held open, so that running out of descriptors cannot stop a save.
        self._missing: set[str] = set()
        self._faults: list[str] = []

    def load(self) -> tuple[Manifest | None, str | None]:
        """Returns the newest copy, and the fault if even that one cannot be trusted to be the last saved."""
        copies = {path: copy for path in self._paths if (copy := self._read(path))}
        faults = "; ".join(self._faults)
        witness = self._read(self._witness)
        newest = max(copies.values(), key=lambda copy: copy.revision, default=None)
        if newest is None:
            return witness, faults + ("" if witness is None else " (is dataLogDir right, and mounted?)")
        for fault in self._faults:
            logger.warning("%s; another copy is used", fault)
        if witness and witness.store_id != newest.store_id:
            raise DamageError(
                f"{self._witness}: belongs to another server than the log in {self._folders.log}; "
                "check dataDir and dataLogDir"
            )
        if witness and witness.revision > newest.revision:
            return witness, f"{self._paths[0]}: older than {self._witness} (is dataLogDir an old copy?)"
        # Overwrite last the copy that is surest to be on the device: the newer one's sync may have failed.
        self._paths.sort(key=lambda path: (path in copies, copies.get(path) != newest))
        return newest, None

    @property
    def never_written(self) -> bool:
        return self._missing == {*self._paths, self._witness}

    def save(self, manifest: Manifest, witness: bool = False) -> Manifest:
        manifest = replace(manifest, sequence=manifest.sequence + 1)
        data = pack_header(_KIND, msgspec.msgpack.encode(manifest)).ljust(_FILE_BYTES, b"\0")
        for path in [*self._paths, self._witness] if witness else self._paths:
            if path in self._missing:
                self._create(path, data)
            else:
                self._open(path).write(0, data)
        return manifest

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def _open(self, path: str) -> File:
        if path not in self._files:
            self._files[path] = self._disk.open(path, Mode.DURABLE)
        return self._files[path]

    def _read(self, path: str) -> Manifest | None:
        try:
            with closing(self._disk.open(path, Mode.READ)) as file:
                return msgspec.msgpack.decode(read_header(file, path, _KIND), type=Manifest)
        except FileNotFoundError:
            self._missing.add(path)
            self._faults.append(f"{path}: missing")
        except DamageError as error:
            self._faults.append(str(error))
        except msgspec.DecodeError as error:
            self._faults.append(f"{path}: {error}")
        return None

    def _create(self, path: str, data: bytes) -> None:
        # By a rename, so that an empty manifest is always damage and never a first start cut short.
        temporary = self._folders.temporary(path)
        with needing_space(path), closing(self._disk.open(temporary, Mode.CREATE)) as file:
            file.write(0, data)
            file.sync()
            self._disk.rename(temporary, path)
        self._disk.sync_folder(dirname(path))
        self._missing.remove(path)
        self._open(path)
