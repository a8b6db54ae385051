"""Ending a command that cannot go on."""

import sys
from typing import NoReturn

import click

from zkpy.config.entry import printable
from zkpy.runtime.failures import EXIT_FAILED


def fail(cause: object, status: int = EXIT_FAILED) -> NoReturn:
    click.echo(f"error: {printable(str(cause))}", err=True)
    sys.exit(status)
