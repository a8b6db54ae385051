import os
from contextlib import ExitStack
from datetime import datetime
from typing import TYPE_CHECKING

import click

from zkpy.cli.exits import errors_explained, fail, warn
from zkpy.cli.loading import find_config
from zkpy.cli.options import config_option, yes_option, znode_path
from zkpy.cli.screen import Screen, open_archive
from zkpy.config.entry import ConfigError
from zkpy.config.membership import is_wildcard
from zkpy.config.model import Config
from zkpy.runtime.failures import EXIT_BAD_CONFIG
from zkpy.text import host_and_port, printable_path

if TYPE_CHECKING:
    from zkpy.history.moments import Moment
    from zkpy.history.plan import Plan
    from zkpy.shell.client import Client

_LINES_MAX = 40
_AUTH_VARIABLE = "ZKPY_AUTH"
_TIMEOUT_MS = 30_000


@click.command()
@click.argument("path", callback=znode_path)
@click.option("--at", metavar="TIME_OR_ZXID", help="Such as 2026-03-01T14:05:00, 14:05, 10m (ago) or 0x2a.")
@click.option("--before", metavar="TIME_OR_ZXID", help="Just before that, in place of --at.")
@click.option("--dry-run", is_flag=True, help="Show the whole plan, and talk to no server.")
@yes_option
@config_option
@click.option("--server", metavar="HOST:PORT", help="Default: the client port in the config.")
@click.option(
    "--auth",
    multiple=True,
    metavar="SCHEME:CREDENTIAL",
    help=f"Such as digest:user:password. Also one to a line in {_AUTH_VARIABLE}, which ps does not show.",
)
@click.option("--client-configuration", metavar="FILE", help="TLS and SASL settings, as for zkCli.")
def recover(
    path: bytes,
    at: str | None,
    before: str | None,
    dry_run: bool,
    yes: bool,
    zoo_cfg: str | None,
    server: str | None,
    auth: tuple[str, ...],
    client_configuration: str | None,
) -> None:
    """Put a running server's subtree back as it was.

    Shows the plan and asks. It then makes ordinary writes, and leaves alone whatever has changed meanwhile.
    Ephemerals do not come back.
    It is safe to run again. `zkpy history PATH` shows the times and zxids to choose from.
    """
    from zkpy.history import show
    from zkpy.history.moments import zxid_of
    from zkpy.history.plan import make_plan
    from zkpy.history.server import check_server, log_in

    moment, logins, config = _moment(at, before), _logins(auth), find_config(zoo_cfg)
    with errors_explained(), Screen() as screen, ExitStack() as stack:
        client = None
        if not dry_run:
            client = stack.enter_context(_connect(config, server, client_configuration))
            log_in(client, logins)
            check_server(client, config)
        with open_archive(config, screen) as archive:
            plan = make_plan(archive, path, zxid_of(archive, moment))
            store_id = archive.onlooker.manifest.store_id
        screen.write(show.plan_lines(plan, None if dry_run else _LINES_MAX))
        if config.skip_acl and any(change.counter for change in plan.changes):
            screen.write(["With skipACL, nothing keeps clients out while a counter is raised: stop them."])
        screen.clear()
        if client and not plan.is_empty:
            if not yes and not click.confirm("Go ahead?", err=True):
                fail("nothing was changed")
            _carry_out(plan, client, config, store_id, screen)


def _carry_out(plan: "Plan", client: "Client", config: Config, store_id: bytes, screen: Screen) -> None:
    from zkpy.history import show
    from zkpy.history.archive import HistoryError
    from zkpy.history.plan import WORKER
    from zkpy.history.restore import Restorer
    from zkpy.history.server import become_worker, catch_up

    again = f"to finish, run it again with --at {plan.zxid:#x}"
    worker = become_worker(client, config, store_id)
    touched = catch_up(client, config, plan.now_zxid, plan.path)
    restorer = Restorer(plan, client, worker, config.max_frame_bytes, screen.meter)
    try:
        failures = restorer.run(touched)
    except (HistoryError, KeyboardInterrupt) as error:
        if restorer.has_working_acls:
            again += f". Until then, ACLs may have the user {WORKER} and let nobody else create"
        raise HistoryError(f"{str(error) or 'interrupted'}; {again}") from error
    if failures:
        lines = (f"{printable_path(path)}: {reason}" for path, reason in failures.items())
        screen.write(["Not put back:", *show.cut(lines, len(failures), _LINES_MAX)])
        raise HistoryError(f"the rest is done; {again}")
    screen.write(["Done."])


def _moment(at: str | None, before: str | None) -> "Moment":
    from zkpy.history.moments import Moment, parse_moment

    if (at is None) == (before is None):
        raise click.UsageError("give either --at or --before")
    try:
        moment = parse_moment(at or before or "", datetime.now())
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    return moment if before is None else Moment(*(None if each is None else each - 1 for each in moment))


def _logins(auth: tuple[str, ...]) -> list[tuple[str, str]]:
    given = [*auth, *filter(str.strip, os.environ.get(_AUTH_VARIABLE, "").splitlines())]
    if not all(":" in login for login in given):
        raise click.UsageError("a login is SCHEME:CREDENTIAL, such as digest:user:password")
    return [(scheme.strip(), credential) for scheme, _, credential in (each.partition(":") for each in given)]


def _connect(config: Config, server: str | None, client_configuration: str | None) -> "Client":
    from zkpy.cli.probe import client_endpoints
    from zkpy.shell.client import ConnectError, connect
    from zkpy.shell.security import read_security

    if server and "/" in server:
        raise click.UsageError("--server takes no chroot; give the whole PATH")
    try:
        security = read_security(client_configuration, os.environ)
    except ConfigError as error:
        fail(error, EXIT_BAD_CONFIG)
    for warning in security.warnings:
        warn(warning)
    host, port = client_endpoints(config)[-1 if security.secure else 0]
    host = "localhost" if is_wildcard(host) else host
    try:
        return connect(server or host_and_port(host, port), _TIMEOUT_MS, security=security)
    except ConnectError as error:
        fail(error)
