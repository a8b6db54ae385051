"""A thread that does disk work, so that the loop never waits for a disk."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_Then = Callable[[Any], None]
_STOP = b"\1"


class Worker:
    """Each time that the thread needs the GIL, a busy loop loses time too, so a task needs it only twice.

    It is woken through a pipe: unlike a lock's release, writing to one lets go of the GIL first.
    """

    def __init__(self, name: str, on_error: Callable[[BaseException], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_error = on_error
        self._tasks: deque[tuple[Callable[[Any], Any], Any, _Then]] = deque()
        self._results: deque[tuple[_Then, Any]] = deque()
        self._stopped = False
        self._bell, self._ring = os.pipe()
        # A daemon, so that a disk that never answers cannot keep the process from exiting.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[Any], Any], argument: Any, then: _Then) -> None:
        """Runs `work(argument)` on the thread, and then `then(result)` on the loop."""
        self._tasks.append((work, argument, then))
        os.write(self._ring, b"\0")

    def deliver(self) -> None:
        """Calls back for all that is done. The thread asks for this too, but a busy loop hears it late."""
        while self._results and not self._stopped:
            then, result = self._results.popleft()
            try:
                then(result)
            except Exception as error:
                self._on_error(error)

    def stop(self, timeout_s: float) -> bool:
        """Returns whether the thread has ended."""
        self._stopped = True
        os.write(self._ring, _STOP)  # Closing is not heard while a forked child has the pipe.
        os.close(self._ring)
        self._thread.join(timeout_s)
        if self._thread.is_alive():
            return False
        os.close(self._bell)
        return True

    def _run(self) -> None:
        while os.read(self._bell, 1) != _STOP:
            work, argument, then = self._tasks.popleft()
            try:
                self._results.append((then, work(argument)))
            except Exception as error:
                self._results.append((self._on_error, error))
            with suppress(RuntimeError):  # The loop has closed without waiting for a slow disk.
                self._loop.call_soon_threadsafe(self.deliver)
