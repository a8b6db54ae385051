"""The options and arguments that several commands have."""

import os

import click

from zkpy.wire.paths import is_valid

config_option = click.option(
    "--config",
    "zoo_cfg",
    metavar="ZOO_CFG",
    help="The server's config. Default: by ZOOCFGDIR and ZOOCFG, else that of a plain `zkpy server`.",
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


def znode_path(context: click.Context, parameter: click.Parameter, text: str) -> bytes:
    path = os.fsencode(text.rstrip("/") or text[:1])
    if not is_valid(path):
        raise click.BadParameter(f"{text!r} is not the path of a znode, such as /app/config")
    return path
