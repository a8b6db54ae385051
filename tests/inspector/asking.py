"""Asking an inspector over HTTP and through its commands."""

import json
import threading
from contextlib import suppress
from urllib.parse import urlencode

from click.testing import CliRunner

from tests.harness.waiting import wait_for
from zkpy.cli.main import main

NO_WHITELIST = {"4lw.commands.whitelist": None}
STRANGER = {"Host": "zk.example.com"}  # So the caller does not count as local.
HOSTILE_NAME = "<img src=x onerror=alert(1)>&\"'#?%2F+ \u202egnp.é"
HOSTILE_DATA = "</pre><script>alert(1)</script>\x1b[2J\x1b]0;x\x07\r\x9b\u202e".encode()


def request(server, name, method="GET", *, trusted=True, headers=None, **query):
    return server.http(f"/ui/api/{name}?{urlencode(query)}", method, trusted=trusted, headers=headers)


def ask(server, name, method="GET", **options):
    response = request(server, name, method, **options)
    assert response.status == 200, response.text
    return response.json()


def invoke(*arguments, **options):
    # With colour on, click strips no escape sequence by itself.
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, color=True, **options)


def run(server, *arguments):
    result = invoke(*arguments, "--config", server.zoo_cfg)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_json(server, *arguments):
    return json.loads(run(server, "inspect", *arguments, "--json"))


def hex_id(client):
    session_id = client.client_id[0] if hasattr(client, "client_id") else client.session_id
    return f"{session_id % 2**64:#x}"


def contend(server, recipe, act=None):
    """Joins the line of a kazoo recipe on a thread, and returns once the inspector counts it."""

    def count():
        return sum(each["holder_count"] + each["queue_length"] for each in ask(server, "locks")["locks"])

    def join():
        with suppress(Exception):  # Its client stops while it waits.
            (act or recipe.acquire)()

    before = count()
    threading.Thread(target=join, daemon=True).start()
    wait_for(lambda: count() == before + 1, "a contender")
    return recipe
