import click

from zkpy.cli.inspecting import no_token_text, own_admin, warn
from zkpy.cli.looking import config_option, find_config


@click.command()
@config_option
def ui(zoo_cfg: str | None) -> None:
    """Print the address of the inspector's page, with the token that unlocks all of it."""
    admin = own_admin(config := find_config(zoo_cfg))
    if admin.token is None:
        warn(no_token_text(config))
    # A browser sends a fragment to no server, so the token reaches no log.
    click.echo(f"{admin.url}/ui/" + (f"#token={admin.token}" if admin.token else ""))
