"""The `zkpy` command."""

from zkpy.cli.commands import main

__all__ = ["main"]
