"""The admin port of a server that is still loading, with routes of each access level."""

import asyncio
import subprocess
import sys
import time
from random import Random

import pytest
import uvloop
from aiohttp import web

from tests.harness.cluster import http_request
from zkpy.admin import http
from zkpy.admin.call import Access
from zkpy.admin.endpoint import find_admin, token_path
from zkpy.admin.routes import Route
from zkpy.admin.view import NOT_SERVING, ServerView
from zkpy.config.entry import ConfigError
from zkpy.config.load import load_config
from zkpy.config.model import Config
from zkpy.replica.replica import Replica
from zkpy.runtime.admin_ports import AdminPorts
from zkpy.zab.machine import Clock


def while_loading(config, visit):
    async def main():
        replica = Replica(config, Clock(time.monotonic, time.time), Random(0))
        view = ServerView(config, replica, print, lambda: (0, 0), (), time.monotonic())
        ports = AdminPorts(view)
        await ports.listen()
        try:
            await asyncio.to_thread(visit, ("127.0.0.1", view.admin_port))
        finally:
            await ports.close()

    uvloop.run(main())


def test_a_loading_server_is_live_and_not_ready(tmp_path):
    def visit(address):
        assert http_request(address, "/livez").status == 200
        assert http_request(address, "/readyz")[::2] == (503, b"loading its data\n")
        assert "\nready 0.0\n" in http_request(address, "/metrics").text
        assert http_request(address, "/commands/mntr").json()["error"] == NOT_SERVING

    while_loading(Config(data_dir=str(tmp_path), admin_port=0), visit)


def test_a_trusted_route_needs_the_token_even_on_loopback_with_every_word_listed(tmp_path, monkeypatch):
    async def count(request, call):
        return web.Response(text=str(sum([len(chunk) async for chunk in request.content.iter_any()])))

    def visit(address):
        def post(headers, body=b""):
            return http_request(address, "/commands/upload", "POST", headers, body)

        assert token_path(config).stat().st_mode & 0o777 == 0o600
        assert post({}).status == 401
        assert post({"Authorization": "digest made:up"}).status == 403
        login = {"Authorization": f"Bearer {token_path(config).read_text().strip()}"}
        assert post(login, bytes(20 << 20)).text == str(20 << 20)

    monkeypatch.setattr(http, "ROUTES", [Route("POST", "upload", Access.TRUSTED, count, needs_data=False)])
    config = Config(data_dir=str(tmp_path), admin_port=0, four_letter_words=frozenset("*"))
    while_loading(config, visit)
    assert not token_path(config).exists()


def load(tmp_path, text):
    (tmp_path / "zoo.cfg").write_text(f"dataDir={tmp_path}\nclientPort=2181\n" + text.replace(" ", "\n"))
    return load_config(tmp_path / "zoo.cfg", {}).config


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("", "http://127.0.0.1:8080"),
        ("clientPortAddress=192.0.2.1", "http://192.0.2.1:8080"),
        ("clientPortAddress=192.0.2.1 admin.serverAddress=::1 admin.serverPort=9", "http://[::1]:9"),
        ("admin.forceHttps=true ssl.quorum.keyStore.location=k", "https://127.0.0.1:8080"),
    ],
)
def test_finding_the_admin_port(tmp_path, text, url):
    assert find_admin(load(tmp_path, text)).url == url


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("admin.enableServer=false", "no admin port"),
        ("admin.forceHttps=ture", "not true or false"),
        ("admin.forceHttps=true", "ssl.quorum.keyStore.location: not set"),
        ("admin.needClientAuth=true", "takes no TLS"),
        ("admin.needClientAuth=true admin.forceHttps=true", "trustStore.location: not set"),
        ("admin.commandURL=/{x}", "not a path"),
        ("metricsProvider.className=com.example.Mine", "cannot run the Java class"),
        ("metricsProvider.httpsPort=7443", "TLS on the metrics port"),
    ],
)
def test_settings_that_cannot_work(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        find_admin(load(tmp_path, text))


def test_a_server_starts_without_the_http_libraries():
    code = "import sys, zkpy.runtime.main; print({'aiohttp', 'prometheus_client'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
