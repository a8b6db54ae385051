"""Ending a command that cannot go on."""

import sys
from typing import NoReturn

import click

from zkpy.runtime.failures import EXIT_FAILED
from zkpy.text import printable


def fail(cause: object, status: int = EXIT_FAILED) -> NoReturn:
    click.echo(f"error: {printable(str(cause))}", err=True)
    sys.exit(status)
