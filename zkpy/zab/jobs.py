"""Disk work, as values. Asking for it and hearing that it is done are two events."""

from collections import deque
from collections.abc import Callable
from typing import Any, Final

from msgspec import Struct

from zkpy.structs import Untracked
from zkpy.zab.records import Batch, Promise


class Append(Untracked):
    batches: list[Batch]
    committed: int


class Seal(Struct):
    committed: int


class Truncate(Struct):
    zxid: int


class SavePromise(Struct):
    promise: Promise


class Install(Struct):
    zxid: int


class RegainSpace(Struct):
    pass


class BeginSnapshot(Struct):
    zxid: int


class WriteChunk(Struct):
    chunk: bytes


class FinishSnapshot(Struct):
    received: bool


class AbortSnapshot(Struct):
    pass


class ReadLog(Struct):
    after_zxid: int
    max_bytes: int


class Purge(Struct):
    now_ms: int


LogJob = Append | Seal | Truncate | SavePromise | Install | RegainSpace
BulkJob = BeginSnapshot | WriteChunk | FinishSnapshot | AbortSnapshot | ReadLog | Purge
Job = LogJob | BulkJob

NO_SPACE: Final = object()  # The result of a job that changed nothing because the disk is full.

Callback = Callable[[Any], object]


class Lane:
    """Jobs that run one at a time, in order. The shell takes one, runs it, and reports its result."""

    def __init__(self) -> None:
        self.queue: deque[tuple[Job | None, Callback | None]] = deque()
        self.running = False  # The head of the queue is with the shell.
        self.held = False
        self.finished = 0

    def submit(self, job: Job, then: Callback | None = None) -> None:
        self.queue.append((job, then))

    def after_all(self, then: Callback) -> None:
        """Calls back once all that was submitted so far is done."""
        if self.queue:
            self.queue.append((None, then))
        else:
            then(None)

    def cancel(self, *kinds: type) -> None:
        """Drops the jobs of these kinds that have not begun."""
        for index in reversed(range(self.running, len(self.queue))):
            if isinstance(self.queue[index][0], kinds):
                del self.queue[index]

    def take(self) -> Job | None:
        if self.running or self.held or not self.queue:
            return None
        self.running = True
        return self.queue[0][0]

    def finish(self, result: object) -> None:
        self.running = False
        self.finished += 1
        queue = self.queue
        while True:
            then = queue.popleft()[1]
            if then is not None:
                then(result)
            if not queue or queue[0][0] is not None:
                return
