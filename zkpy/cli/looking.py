"""What `history` and `recover` share: finding a server's folders, and showing a long read of them."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from zkpy.cli.exits import fail
from zkpy.cli.loading import load_quietly
from zkpy.config.load import image_in_force
from zkpy.config.model import Config
from zkpy.errors import MalformedError
from zkpy.wire.paths import is_valid

if TYPE_CHECKING:
    from zkpy.history.archive import Archive

_HOME = Path(__file__).resolve().parents[2]
_CONFIG_FOLDERS = (_HOME / "conf", _HOME / "etc/zookeeper", "/etc/zookeeper", "/etc/zookeeper/conf")
_COMMIT_PATIENCE_S = 2.0  # An idle server marks what is committed within two heartbeats.
_LINES_PER_WRITE = 5000

config_option = click.option(
    "--config",
    "zoo_cfg",
    metavar="ZOO_CFG",
    help="The server's config. Default: by ZOOCFGDIR and ZOOCFG, else that of a plain `zkpy server`.",
)


def znode_path(context: click.Context, parameter: click.Parameter, text: str) -> bytes:
    path = os.fsencode(text.rstrip("/") or text[:1])
    if not is_valid(path):
        raise click.BadParameter(f"{text!r} is not the path of a znode, such as /app/config")
    return path


def find_config(zoo_cfg: str | None) -> Config:
    # A script may have found the file already, and the container image has its own rules.
    if zoo_cfg is not None or "ZKPY_ZOO_CFG" in os.environ or image_in_force(None, os.environ):
        return load_quietly(zoo_cfg)
    name, folder = os.environ.get("ZOOCFG"), os.environ.get("ZOOCFGDIR")
    if name and "/" in name:
        return load_quietly(name)
    files = [os.path.join(each, name or "zoo.cfg") for each in ([folder] if folder else _CONFIG_FOLDERS)]
    found = next(filter(os.path.exists, files), files[0])
    if name or folder:
        return load_quietly(found)
    plain = load_quietly(None)
    if _has_data(plain):
        return plain
    if os.path.exists(found) and _has_data(scripted := load_quietly(found)):
        return scripted
    fail(f"{plain.data_dir} holds no data; name the server's zoo.cfg with --config")


def _has_data(config: Config) -> bool:
    return os.path.exists(f"{config.data_dir}/zkpy")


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
def screen_and_errors() -> Iterator[Screen]:
    from zkpy.history.archive import HistoryError
    from zkpy.storage.errors import StorageError

    screen = Screen()
    try:
        try:
            yield screen
        finally:
            screen.clear()
    except BrokenPipeError:
        raise  # click ends quietly.
    except (HistoryError, StorageError, MalformedError, OSError) as error:
        fail(error)


@contextmanager
def open_archive(config: Config, screen: Screen) -> Iterator["Archive"]:
    from zkpy.history.archive import Archive
    from zkpy.storage.onlooker import look

    with look(config.data_dir, config.data_log_dir, _COMMIT_PATIENCE_S) as onlooker:
        yield Archive(onlooker, screen.meter)
