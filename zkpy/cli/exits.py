"""A command's warnings, and its end when it cannot go on. Each is one line on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from zkpy.runtime.failures import EXIT_FAILED
from zkpy.text import printable


def warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def fail(cause: object, status: int = EXIT_FAILED) -> NoReturn:
    click.echo(f"error: {printable(str(cause))}", err=True)
    sys.exit(status)


@contextmanager
def errors_explained() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly.
    except _self_explaining() as error:
        fail(error)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error)


def _self_explaining() -> tuple[type[Exception], ...]:
    """Only a command that fails pays for these imports."""
    from zkpy.apache.layout import MigrationError
    from zkpy.config.entry import ConfigError
    from zkpy.errors import MalformedError
    from zkpy.history.archive import HistoryError
    from zkpy.rescue.errors import RescueError
    from zkpy.storage.errors import StorageError

    return ConfigError, HistoryError, MalformedError, MigrationError, RescueError, StorageError
