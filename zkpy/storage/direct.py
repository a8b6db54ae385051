"""Appending to a log file past the page cache, which the log would only fill with what nobody reads."""

import errno
import mmap
import os

BLOCK_BYTES = 4096
_BUFFER_BYTES = 16 << 20  # More than is ever unsynced, by default. Only the part in use takes memory.


class DirectAppender:
    """Writes whole blocks, as the kernel does from its cache."""

    def __init__(self, path: str, cached_fd: int) -> None:
        self._cached_fd = cached_fd
        self._offset = -1  # The buffer starts with what the file has before this offset, in its block.
        self._size = 0  # Of the file, while that holds.
        self._fd = -1
        if hasattr(os, "O_DIRECT"):
            try:
                self._fd = os.open(path, os.O_WRONLY | os.O_DIRECT | os.O_DSYNC)
            except OSError as error:
                if error.errno != errno.EINVAL:
                    raise
        # O_DIRECT demands alignment, and a private mapping is unsafe if the process forks during a write.
        self._buffer = mmap.mmap(-1, _BUFFER_BYTES, mmap.MAP_SHARED)

    def forget(self) -> None:
        """Call when the file is changed in any other way."""
        self._offset = -1

    def append(self, offset: int, parts: list[bytes], zeros: int) -> bool:
        """Returns False if this write must go through the cache."""
        head = offset % BLOCK_BYTES
        start, end = offset - head, head + sum(map(len, parts))
        size = end + zeros + -(end + zeros) % BLOCK_BYTES
        buffer = self._buffer
        if offset != self._offset:
            self._size = os.fstat(self._cached_fd).st_size
        # Past the file's end there may be no space, though there is for the write itself.
        if self._fd < 0 or size > _BUFFER_BYTES or start + size > self._size:
            return False
        if offset != self._offset:
            buffer[:head] = os.pread(self._cached_fd, head, start)
        self._offset = -1
        buffer.seek(head)
        for part in parts:
            buffer.write(part)
        buffer.write(bytes(size - end))
        try:
            if os.pwrite(self._fd, memoryview(buffer)[:size], start) < size:
                return False
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            self.close()  # The device has larger blocks.
            return False
        buffer.move(0, end - end % BLOCK_BYTES, end % BLOCK_BYTES)
        self._offset = start + end
        return True

    def close(self) -> None:
        fd, self._fd = self._fd, -1
        if fd >= 0:
            os.close(fd)
