"""Showing a long read of a server's folders, for `history` and `recover`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Self

import click

from zkpy.config.model import Config

if TYPE_CHECKING:
    from zkpy.history.archive import Archive

_COMMIT_PATIENCE_S = 2.0  # An idle server marks what is committed within two heartbeats.
_LINES_PER_WRITE = 5000


class Screen:
    """Lines on stdout, and a progress bar on stderr if that is a terminal."""

    def __init__(self) -> None:
        self._progress = None
        self._stage = ""
        self._sharing = False  # Lines are being written where the bar would be.
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            self._progress = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._task = self._progress.add_task("")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def meter(self, stage: str, done: int, total: int) -> None:
        if self._progress and total and not self._sharing:
            if stage != self._stage:
                self._stage = stage
                self._progress.reset(self._task, description=stage)
            self._progress.update(self._task, completed=done, total=total)
            self._progress.start()

    def clear(self) -> None:
        if self._progress and self._progress.live.is_started:
            self._progress.stop()

    def write(self, lines: Iterable[str]) -> None:
        lines = iter(lines)
        while some := list(islice(lines, _LINES_PER_WRITE)):
            if sys.stdout.isatty():
                self._sharing = True
                self.clear()
            click.echo("\n".join(some))
        self._sharing = False


@contextmanager
def open_archive(config: Config, screen: Screen) -> Iterator["Archive"]:
    from zkpy.history.archive import Archive
    from zkpy.storage.onlooker import look

    with look(config.data_dir, config.data_log_dir, _COMMIT_PATIENCE_S) as onlooker:
        yield Archive(onlooker, screen.meter)
