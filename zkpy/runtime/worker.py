"""A thread that does disk work, so that the loop never waits for a disk."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any


class Worker:
    def __init__(self, name: str, on_error: Callable[[BaseException], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_error = on_error
        self._tasks: SimpleQueue[tuple[Callable[[Any], Any], Any, Callable[[Any], None]] | None] = (
            SimpleQueue()
        )
        # A daemon, so that a disk that never answers cannot keep the process from exiting.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[Any], Any], argument: Any, then: Callable[[Any], None]) -> None:
        """Runs `work(argument)` on the thread, and then `then(result)` on the loop."""
        self._tasks.put((work, argument, then))

    def stop(self, timeout_s: float) -> bool:
        """Returns whether the thread has ended."""
        self._tasks.put(None)
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run(self) -> None:
        with suppress(RuntimeError):  # The loop was closed while the disk was busy.
            while (task := self._tasks.get()) is not None:
                work, argument, then = task
                try:
                    result = work(argument)
                except Exception as error:
                    self._loop.call_soon_threadsafe(self._on_error, error)
                else:
                    self._loop.call_soon_threadsafe(then, result)
