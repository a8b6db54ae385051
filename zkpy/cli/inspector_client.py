"""Reaching a server's inspector: by its config on this machine, or by a URL and a login."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

import click

from zkpy.admin.endpoint import AdminEndpoint, find_admin, token_path
from zkpy.cli.exits import fail, warn
from zkpy.cli.loading import find_config
from zkpy.cli.options import config_option
from zkpy.config.entry import ConfigError
from zkpy.config.model import Config

if TYPE_CHECKING:
    from ssl import SSLContext

Answer = dict[str, Any]

_PATIENCE_S = 120
_QUERY_BYTES_MAX = 8000  # aiohttp takes a request line of 8190.
_FILE = click.Path(exists=True, dir_okay=False)


def own_admin(config: Config) -> AdminEndpoint:
    try:
        return find_admin(config)
    except ConfigError as error:
        fail(error)


def no_token_text(config: Config) -> str:
    return f"{token_path(config)} cannot be read: the server is down, lacks its port, or is another user's"


class Inspector(NamedTuple):
    url: str  # Of the admin port, or of where a proxy has put it.
    authorization: str | None
    tls: "SSLContext | None"

    def ask(self, name: str, method: str = "GET", /, **arguments: object) -> Answer:
        """Uses no proxy and follows no redirect, so the login goes to the named server alone."""
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        url = urlsplit(self.url)
        query = urlencode(
            {key: value for key, value in arguments.items() if value is not None}, errors="replace"
        )
        if len(query) > _QUERY_BYTES_MAX:
            fail(f"a path or name is too long for HTTP, which takes {_QUERY_BYTES_MAX} bytes once encoded")
        headers = {"Authorization": os.fsencode(self.authorization)} if self.authorization else {}
        try:
            connection = (
                HTTPSConnection(url.netloc, timeout=_PATIENCE_S, context=self.tls)
                if self.tls
                else HTTPConnection(url.netloc, timeout=_PATIENCE_S)
            )
            with closing(connection):
                connection.request(method, f"{url.path}/ui/api/{name}?{query}", headers=headers)
                response = connection.getresponse()
                body = response.read()
        except (OSError, HTTPException, UnicodeError) as error:
            fail(f"no answer from {self.url}: {error}")
        try:
            answer = json.loads(body)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or not ("error" in answer or "access" in answer):
            fail(f"{self.url} does not answer as zkpy's inspector does: status {response.status}")
        if response.status in (401, 403):
            fail(f"refused: {answer['error']}; use --config on the server's machine, --token or --login")
        if response.status != 200:
            fail(answer.get("error"))
        return answer

    def pages(
        self, name: str, key: str, page_max: int, limit: int | None, **arguments: object
    ) -> Iterator[Answer]:
        """Follows `next` until `limit` items of the list `key` have come."""
        after = None
        while True:
            page = self.ask(name, limit=min(page_max, limit or page_max), after=after, **arguments)
            yield page
            limit = limit and limit - len(page[key])
            if (after := page["next"]) is None or limit == 0:
                return


def _split(url: str) -> tuple[str, str | None]:
    """The base and the token, also of an address that `zkpy ui` has printed."""
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        good = False
    if not good:
        fail("--url is not like http://zk1.example.com:8080; a login goes in --login")
    base = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/ui')}"
    return base, parse_qs(parts.fragment).get("token", [None])[0]


def _tls(config: Config | None, ca_file: str | None, cert_file: str | None) -> "SSLContext":
    import ssl

    try:
        if (
            config
            and config.admin_tls
            and config.admin_tls.trust_store.location
            and not (ca_file or cert_file)
        ):
            from zkpy.auth.tls import make_context

            # The config's own trust store vouches for it. Its certificate need not name loopback.
            return make_context(config.admin_tls, "ssl.quorum.", [], dialling=True).context
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file)
        return context
    except (ConfigError, OSError) as error:
        fail(f"cannot set up TLS: {error}")


def _reach(
    zoo_cfg: str | None,
    url: str | None,
    token: str | None,
    login: str | None,
    ca_file: str | None,
    cert_file: str | None,
) -> Inspector:
    config = None
    if url and zoo_cfg:
        raise click.UsageError("give either --config or --url")
    if url:
        url, found_token = _split(url)
    else:
        admin = own_admin(config := find_config(zoo_cfg))
        url, found_token = admin.url, admin.token
        if not (found_token or token or login or cert_file):
            warn(no_token_text(config))
    if (ca_file or cert_file) and not url.startswith("https:"):
        raise click.UsageError(f"--ca-file and --cert-file need an https address, which {url} is not")
    if login:
        login = login if ":" in login else f"{login}:{click.prompt('Password', hide_input=True, err=True)}"
        authorization: str | None = f"digest {login}"
    elif token := (token or found_token or "").strip():
        authorization = f"Bearer {token}"
    else:
        authorization = "x509" if cert_file else None
    if authorization and not authorization.isprintable():
        fail("the token or login holds a control character")
    return Inspector(
        url, authorization, _tls(config, ca_file, cert_file) if url.startswith("https") else None
    )


_OPTIONS = (
    click.option("--json", "as_json", is_flag=True, help="Print one JSON document."),
    config_option,
    click.option(
        "--url", metavar="URL", help="An admin port, in place of a config. It may end in #token=..."
    ),
    click.option(
        "--token", envvar="ZKPY_ADMIN_TOKEN", show_envvar=True, help="That server's zkpy-admin.token."
    ),
    click.option(
        "--login",
        metavar="USER[:PASSWORD]",
        envvar="ZKPY_ADMIN_LOGIN",
        show_envvar=True,
        help="The super user. With no password, it is asked for.",
    ),
    click.option("--ca-file", type=_FILE, help="For https: the issuers to trust, in PEM."),
    click.option("--cert-file", type=_FILE, help="For https: a client's certificate and key, in PEM."),
)


def with_inspector(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that all of `zkpy inspect` has. The command gets an Inspector, and `as_json`."""

    @wraps(command)
    def reaching(**options: Any) -> None:
        where = [options.pop(name) for name in ("zoo_cfg", "url", "token", "login", "ca_file", "cert_file")]
        command(_reach(*where), **options)

    decorated: Callable[..., None] = reaching
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
