import os
import sys

import click


@click.command(hidden=True)
@click.argument("verb")
def script(verb: str) -> None:
    """A verb of zkServer.sh, which has prepared the environment."""
    from zkpy.cli.script import VERBS, main

    if verb not in VERBS or "ZKPY_ZOO_CFG" not in os.environ:
        raise click.UsageError("this command is for zkServer.sh to run")
    sys.exit(main(verb, os.environ["ZKPY_ZOO_CFG"] or None))
