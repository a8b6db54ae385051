"""A disk in memory that loses what a real one may lose, and fails on demand."""

import errno
import os
from dataclasses import replace

from zkpy.storage.disk import FileInfo, Mode
from zkpy.storage.settings import StorageSettings

SECTOR_BYTES = 512


def small_settings(**changes):
    """Sizes at which a few dozen batches roll, purge and fill the log."""
    settings = StorageSettings(
        "/data",
        "/logs",
        log_budget_bytes=8192,
        segment_bytes=2048,
        fill_bytes=1024,
        reserve_bytes=2048,
        snapshot_sync_bytes=512,
    )
    return replace(settings, **changes)


class SimCrash(BaseException):
    """The process is dead. Call `crash` or `kill` before starting another."""


def _error(code, path):
    return OSError(code, os.strerror(code), path)


def _resize(content, size):
    if size > len(content):
        content.extend(bytes(size - len(content)))
    else:
        del content[size:]


def _put(content, offset, data):
    if offset > len(content):
        _resize(content, offset)
    content[offset : offset + len(data)] = data


class _Inode:
    __slots__ = ("cached", "durable", "modified_ms", "unsynced")

    def __init__(self, now_ms):
        self.cached = bytearray()
        self.durable = bytearray()
        self.unsynced = []  # (offset, data) for a write, (size, None) for a new size.
        self.modified_ms = now_ms

    def flush(self, pieces=None):
        """`pieces(offset, data)` picks the parts of each write that reach the device."""
        for offset, data in self.unsynced:
            if data is None:
                _resize(self.durable, offset)
            elif pieces is None:
                _put(self.durable, offset, data)
            else:
                for start, piece in pieces(offset, data):
                    _put(self.durable, start, piece)
        self.unsynced.clear()


class _Folder:
    def __init__(self):
        self.cached = {}
        self.durable = {}
        self.unsynced = []  # Each change is atomic, and maps names to an inode or to None.
        self.locked = False

    def change(self, change):
        self.unsynced.append(change)
        self.apply(self.cached, change)

    @staticmethod
    def apply(names, change):
        for name, inode in change.items():
            if inode is None:
                names.pop(name, None)
            else:
                names[name] = inode


class _Lock:
    def __init__(self, disk, folder):
        self._disk, self._folder, self._life = disk, folder, disk.life
        folder.locked = True

    def close(self):
        if self._life == self._disk.life:
            self._folder.locked = False
        self._life = None


class SimFile:
    def __init__(self, disk, path, inode, mode):
        self._disk, self._path, self._inode, self._mode = disk, path, inode, mode
        self._life = disk.life

    def read(self, offset, size):
        self._check()
        self._disk.step(self._path)
        self._disk.bytes_read += max(0, min(size, len(self._inode.cached) - offset))
        return bytes(self._inode.cached[offset : offset + size])

    def write(self, offset, data):
        self._check(writing=True)
        disk, inode = self._disk, self._inode
        disk.step(self._path)
        disk.claim(self._path, offset + len(data) - len(inode.cached))
        _put(inode.cached, offset, data)
        inode.unsynced.append((offset, bytes(data)))
        inode.modified_ms = disk.now_ms
        if self._mode is Mode.DURABLE:
            self.sync()

    def append(self, offset, parts, zeros):
        data = b"".join(parts) + bytes(zeros)
        assert not any(self._inode.cached[offset + len(data) :][:4096]), "a real append would erase these"
        self.write(offset, data)

    def sync(self):
        self._check()
        disk = self._disk
        try:
            disk.step(self._path)
            if disk.sync_fails:
                disk.sync_fails = False
                raise _error(errno.EIO, self._path)
        except OSError:
            # As on Linux: the pages stay readable and count as clean, whether or not they were written.
            self._inode.flush(disk.some_sectors)
            raise
        self._inode.flush()

    def size(self):
        self._check()
        return len(self._inode.cached)

    def allocate(self, offset, size):
        self.truncate(max(offset + size, len(self._inode.cached)))

    def truncate(self, size):
        self._check(writing=True)
        self._disk.step(self._path)
        self._disk.claim(self._path, size - len(self._inode.cached))
        _resize(self._inode.cached, size)
        self._inode.unsynced.append((size, None))

    def drop_cache(self):
        self._check()
        if not self._inode.unsynced:
            self._inode.cached = self._inode.durable.copy()

    def close(self):
        self._mode = None

    def _check(self, writing=False):
        if self._life != self._disk.life:
            raise SimCrash
        if self._mode is None or (writing and self._mode is Mode.READ):
            raise _error(errno.EBADF, self._path)


class SimDisk:
    def __init__(self, random, capacity=None):
        self.random = random
        self.capacity = capacity  # In bytes, or None. Set it to `used_bytes()` to fill the disk.
        self.now_ms = 0  # Given to the files that are written.
        self.sync_fails = False  # Set it to make the next sync of a file fail.
        self.operations = 0
        self.bytes_read = 0
        self.life = 0
        self._folders = {}
        self._dead = False
        self._trigger = None
        self._action = None

    # Faults of the machine.

    def run_at(self, count, action):
        """Calls `action(path)` just before the `count`th operation from now; 1 is the next."""
        self._trigger, self._action = self.operations + count, action

    def crash_at(self, count):
        """That operation, and all after it, raise SimCrash. A durable write counts as a write and a sync."""

        def die(path):
            self._dead = True
            raise SimCrash

        self.run_at(count, die)

    def fail_at(self, count, code=errno.EIO):
        def fail(path):
            raise _error(code, path)

        self.run_at(count, fail)

    def disarm(self):
        self._trigger = None
        self.sync_fails = False

    def kill(self):
        """The process ends: its files and locks close, and the cache stays."""
        self.life += 1
        self._dead = False
        self.disarm()
        for folder in self._folders.values():
            folder.locked = False

    def crash(self):
        """The power fails: each unsynced change is kept, lost or torn, whatever became of earlier ones."""
        self.kill()
        chance = self.random.random
        keep = self.random.choice((0.0, 0.5, 0.5, 0.9))
        for folder in self._folders.values():
            for change in folder.unsynced:
                if chance() < keep:
                    folder.apply(folder.durable, change)
            folder.unsynced.clear()
            folder.cached = folder.durable.copy()
            for inode in folder.durable.values():
                inode.unsynced = [change for change in inode.unsynced if chance() < keep]
                inode.flush(self._torn)
                inode.cached = inode.durable.copy()

    # Faults of files. They reach the device at once, and are not operations.

    def paths(self):
        return sorted(f"{path}/{name}" for path, folder in self._folders.items() for name in folder.cached)

    def content(self, path):
        return bytes(self._inode(path).cached)

    def put(self, path, content):
        """Creates the file, or replaces its content."""
        parent, _, name = path.rpartition("/")
        folder = self._folders.setdefault(parent, _Folder())
        inode = folder.cached.get(name) or _Inode(self.now_ms)
        inode.cached, inode.durable, inode.unsynced = bytearray(content), bytearray(content), []
        self._settle(folder, name, inode)

    def flip(self, path, offset, mask=None):
        content = bytearray(self.content(path))
        content[offset] ^= mask or 1 << self.random.randrange(8)
        self.put(path, content)

    def zero(self, path, offset, size):
        content = bytearray(self.content(path))
        content[offset : offset + size] = bytes(len(content[offset : offset + size]))
        self.put(path, content)

    def shorten(self, path, size):
        self.put(path, self.content(path)[:size])

    def delete(self, path):
        self._settle(*self._locate(path), None)

    def wipe(self, under=""):
        for path in [path for path in self._folders if f"{path}/".startswith(f"{under}/")]:
            del self._folders[path]

    def used_bytes(self):
        return sum(len(inode.cached) for folder in self._folders.values() for inode in folder.cached.values())

    # The Disk protocol.

    def make_folder(self, path):
        self._folders.setdefault(path, _Folder())
        return path

    def lock(self, folder):
        if self._folders[folder].locked:
            raise _error(errno.EWOULDBLOCK, folder)
        return _Lock(self, self._folders[folder])

    def names(self, folder):
        return sorted(self._folders[folder].cached) if folder in self._folders else []

    def open(self, path, mode):
        self.step(path)
        folder, name = self._locate(path)
        if mode is Mode.CREATE and name not in folder.cached:
            folder.change({name: _Inode(self.now_ms)})
        file = SimFile(self, path, self._inode(path), mode)
        if mode is Mode.CREATE and file.size():
            file.truncate(0)
        return file

    def info(self, path):
        inode = self._inode(path)
        return FileInfo(len(inode.cached), inode.modified_ms)

    def rename(self, source, target):
        self.step(source)
        folder, name = self._locate(source)
        folder.change({name: None, target.rpartition("/")[2]: self._inode(source)})

    def remove(self, path):
        self.step(path)
        folder, name = self._locate(path)
        if name in folder.cached:
            folder.change({name: None})

    def sync_folder(self, folder):
        self.step(folder)
        folder = self._folders[folder]
        folder.durable = folder.cached.copy()
        folder.unsynced.clear()

    def free_bytes(self, folder):
        return 1 << 50 if self.capacity is None else max(0, self.capacity - self.used_bytes())

    def random_bytes(self, size):
        return self.random.randbytes(size)

    # What files ask of their disk.

    def step(self, path):
        if self._dead:
            raise SimCrash
        self.operations += 1
        if self.operations == self._trigger:
            self._action(path)

    def claim(self, path, size):
        if self.capacity is not None and size > 0 and size > self.free_bytes(path):
            raise _error(errno.ENOSPC, path)

    def some_sectors(self, offset, data):
        for sector in range(offset - offset % SECTOR_BYTES, offset + len(data), SECTOR_BYTES):
            if self.random.random() < 0.5:
                start = max(sector, offset)
                yield start, data[start - offset : sector + SECTOR_BYTES - offset]

    def _torn(self, offset, data):
        # Harsher than a real device, which tears only between sectors. Trailing zeros would hide most cuts.
        cut = self.random.randint(0, len(data.rstrip(b"\0")))
        whole, head, tail = [(offset, data)], [(offset, data[:cut])], [(offset + cut, data[cut:])]
        return self.random.choice((whole, whole, head, tail, self.some_sectors(offset, data)))

    def _locate(self, path):
        parent, _, name = path.rpartition("/")
        if parent not in self._folders:
            raise _error(errno.ENOENT, path)
        return self._folders[parent], name

    def _inode(self, path):
        folder, name = self._locate(path)
        if name not in folder.cached:
            raise _error(errno.ENOENT, path)
        return folder.cached[name]

    def _settle(self, folder, name, inode):
        for change in folder.unsynced:
            change.pop(name, None)
        folder.apply(folder.cached, {name: inode})
        folder.apply(folder.durable, {name: inode})
