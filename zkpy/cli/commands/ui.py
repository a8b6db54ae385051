import click

from zkpy.cli.exits import warn
from zkpy.cli.inspector_client import no_token_text, own_admin
from zkpy.cli.loading import find_config
from zkpy.cli.options import config_option


@click.command()
@config_option
def ui(zoo_cfg: str | None) -> None:
    """Print the address of a running server's web page.

    The address holds the token that unlocks all of the page, so keep it as you would a password.
    """
    admin = own_admin(config := find_config(zoo_cfg))
    if admin.token is None:
        warn(no_token_text(config))
    # A browser sends a fragment to no server, so the token reaches no log.
    click.echo(f"{admin.url}/ui/" + (f"#token={admin.token}" if admin.token else ""))
