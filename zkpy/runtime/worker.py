"""A thread that does disk work, so that the loop never waits for a disk."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

_Then = Callable[[Any], None]
_STOP = b"\1"


class Worker:
    """Each side wakes the other through a pipe. Unlike a lock's release, writing to one lets go of the GIL
    first, so the woken thread does not block again at once."""

    def __init__(self, name: str, on_error: Callable[[BaseException], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_error = on_error
        self._tasks: deque[tuple[Callable[[Any], Any], Any, _Then]] = deque()
        self.results: deque[tuple[_Then, Any]] = deque()
        self._task_bell, self._ring_task = os.pipe()
        self._result_bell, self._ring_result = os.pipe()
        self._loop.add_reader(self._result_bell, self._on_bell)
        # A daemon, so that a disk that never answers cannot keep the process from exiting.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[Any], Any], argument: Any, then: _Then) -> None:
        """Runs `work(argument)` on the thread, and then `then(result)` on the loop."""
        self._tasks.append((work, argument, then))
        os.write(self._ring_task, b"\0")

    def stop(self, timeout_s: float) -> bool:
        """Returns whether the thread has ended."""
        self._loop.remove_reader(self._result_bell)
        os.write(self._ring_task, _STOP)  # Closing is not heard while a forked child has the pipe.
        os.close(self._ring_task)
        self._thread.join(timeout_s)
        if self._thread.is_alive():
            return False
        for descriptor in (self._task_bell, self._result_bell, self._ring_result):
            os.close(descriptor)
        return True

    def _run(self) -> None:
        while os.read(self._task_bell, 1) != _STOP:
            work, argument, then = self._tasks.popleft()
            try:
                self.results.append((then, work(argument)))
            except Exception as error:
                self.results.append((self._on_error, error))
            os.write(self._ring_result, b"\0")

    def _on_bell(self) -> None:
        os.read(self._result_bell, 64)
        self.deliver()

    def deliver(self) -> None:
        """Calls back for all that is done. The bell does so too, but a busy loop hears it late."""
        while self.results:
            then, result = self.results.popleft()
            then(result)
