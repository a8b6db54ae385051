"""One run of an embedded server, from start to stop, on a thread of its own."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from typing import Any, TypeVar

from zkpy.testing.core import Core
from zkpy.testing.loop import Loop

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_LOAD_POLL_S = 0.0005


class ServerError(Exception):
    """An embedded server could not start, has failed, or cannot do what was asked."""


class _Witness(logging.Handler):
    """Keeps the first exception that the server logged and outlived.

    Having a handler also keeps logging from printing warnings to stderr in a program that set up none.
    """

    def __init__(self, thread: threading.Thread) -> None:
        super().__init__(logging.ERROR)
        self._thread = thread
        self.error: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and threading.current_thread() is self._thread:
            self.error = self.error or record.exc_info[1]


class Run:
    def __init__(
        self, name: str, make_core: Callable[[], Core], is_cut_off: Callable[[int], bool], strict: bool
    ) -> None:
        """With `strict`, an error that the server outlives is reported too, when it stops."""
        self._name = name
        self._make_core = make_core
        self._is_cut_off = is_cut_off
        self._strict = strict
        self._loaded: Future[Any] = Future()
        self._ended: Future[Any] = Future()
        self._stop_asked: Future[None] = Future()
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._main, name="zkpy-server", daemon=True)
        self._witness = _Witness(self._thread)

    # For any thread but the server's.

    def start(self) -> None:
        """Returns once the server listens and has loaded its data."""
        self._thread.start()
        self._await(self._loaded)

    @property
    def alive(self) -> bool:
        return not self._ended.done()

    def call(self, action: Callable[[Core], Result]) -> Result:
        """Runs it on the server's loop."""
        outcome: Future[Result] = Future()

        def act() -> None:
            try:
                outcome.set_result(action(self._core))
            except Exception as error:
                outcome.set_exception(error)

        with suppress(RuntimeError):  # The loop has closed, and the wait says why.
            self._loop.call_soon_threadsafe(act)
        self._await(outcome)
        return outcome.result()

    def cut(self) -> None:
        self.call(lambda _: self._loop.cut())

    def stop(self) -> None:
        """Raises ServerError if the server failed after its start."""
        with suppress(InvalidStateError):  # A server that has failed has cancelled it.
            self._stop_asked.set_result(None)
        if self._thread.ident is not None:
            self._thread.join()
        error = self._failure or (self._witness.error if self._strict else None)
        if error and self._loaded.done():
            raise self._report(error) from error

    def _await(self, future: Future[Any]) -> None:
        wait([future, self._ended], return_when=FIRST_COMPLETED)
        if not future.done():
            raise self._report(self._failure) from self._failure

    def _report(self, error: BaseException | None) -> ServerError:
        if error is None:
            return ServerError(f"{self._name} has stopped")
        what = "has failed" if self._loaded.done() else "cannot start"
        return ServerError(f"{self._name} {what}: {str(error) or repr(error)}")

    # On the server's thread.

    def _main(self) -> None:
        logger = logging.getLogger("zkpy")
        logger.addHandler(self._witness)
        try:
            self._loop = Loop(self._is_cut_off)
            self._loop.set_exception_handler(_log_loop_error)
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except BaseException as error:
            self._failure = error
        logger.removeHandler(self._witness)
        if self._failure and self._loaded.done():
            # Nobody may be about to call, and a server must not die in silence.
            log.error("%s", self._report(self._failure))
        self._ended.set_result(None)

    async def _serve(self) -> None:
        core = self._core = self._make_core()
        chores = asyncio.gather(self._attend(), core.spare_held_sessions())
        chores.add_done_callback(self._on_chores_ended)
        try:
            await core.run()
        finally:
            chores.cancel()
            await self._loop.stop_accepting()
            core.drop_connections()

    def _on_chores_ended(self, chores: asyncio.Future[Any]) -> None:
        if isinstance(error := chores.exception(), Exception):  # A cancellation is none.
            self._core.fail(error)

    async def _attend(self) -> None:
        while not (self._core.view.loaded or self._stop_asked.done()):
            await asyncio.sleep(_LOAD_POLL_S)
        self._loaded.set_result(None)
        await asyncio.wrap_future(self._stop_asked)
        await self._loop.stop_accepting()
        self._core.stop()


def _log_loop_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    log.error("%s", context["message"], exc_info=context.get("exception"))
