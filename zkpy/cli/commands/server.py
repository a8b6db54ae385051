import logging
import os
import sys

import click
from msgspec.structs import replace

from zkpy.cli import pidfile
from zkpy.cli.exits import fail
from zkpy.cli.loading import load_as_server
from zkpy.cli.logs import log_to_stderr
from zkpy.config.load import ARGUMENT_KEYS, image_in_force


@click.command()
@click.option("--pid-file", metavar="PATH", help="Keep the process id here, for zkServer.sh stop.")
@click.argument("arguments", nargs=-1, metavar="[ZOO_CFG | PORT DATA_DIR [TICK_TIME [MAX_CLIENT_CNXNS]]]")
def server(pid_file: str | None, arguments: tuple[str, ...]) -> None:
    """Run a server in the foreground.

    With no arguments it listens on 127.0.0.1:2181 and keeps its data in ~/.local/share/zkpy,
    unless the ZOO_* variables of ZooKeeper's container image are set.
    It reads -D flags from SERVER_JVMFLAGS and JVMFLAGS, and logs to stderr.
    """
    if len(arguments) > len(ARGUMENT_KEYS):
        raise click.UsageError("too many arguments")
    config, warnings = load_as_server(arguments)
    image = image_in_force(next(iter(arguments), None), os.environ) if len(arguments) <= 1 else None
    if image and image.save(config, warnings) and config.reconfig_enabled:
        config = replace(config, zoo_cfg=os.path.abspath(image.zoo_cfg))
    log_to_stderr(config.server_id)
    for warning in warnings:
        logging.getLogger("zkpy.config").warning("%s", warning)
    if pid_file:
        try:
            pidfile.claim(pid_file)
        except (pidfile.AlreadyRunning, OSError) as error:
            fail(error)

    from zkpy.runtime.main import serve

    sys.exit(serve(config))
