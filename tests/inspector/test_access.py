import base64
import json
import re

import pytest

from tests.harness import protocol
from tests.harness.certificates import Holder, Pki
from tests.inspector.asking import NO_WHITELIST, STRANGER, ask, hex_id, invoke, request, run
from zkpy.admin.inspector.web import ROUTES
from zkpy.state.identities import digest_id

OWNER = digest_id("ann:pw", "sha1")
STATUSES = {  # For a stranger, on loopback, and with the token.
    "server": (200, 200, 200),
    "ensemble": (200, 200, 200),
    **dict.fromkeys(["znode", "children", "find", "locks", "sessions", "session", "ended"], (403, 200, 200)),
    "find-data": (401, 401, 200),
    "end-session": (401, 401, 200),
}
LOCK = "/vault/lock-0000000000"


@pytest.fixture(scope="module")
def client(server):
    with server.client() as client:
        client.ok(protocol.create("/vault"))
        client.ok(protocol.create(LOCK, b"s3cret", protocol.EPHEMERAL, [(31, "digest", OWNER)]))
        yield client


def test_each_route_has_its_level_and_shows_no_secret_below_it(server, client):
    assert {route.path.removeprefix("/ui/api/") for route in ROUTES if "api" in route.path} == set(STATUSES)
    callers = {"trusted": False, "headers": STRANGER}, {"trusted": False}, {"headers": STRANGER}
    with server.client() as victim:
        for name, statuses in STATUSES.items():
            method, who = ("POST", victim) if name == "end-session" else ("GET", client)
            path = LOCK if name == "znode" else "/vault"
            got = [request(server, name, method, path=path, text="0", id=hex_id(who), **c) for c in callers]
            assert tuple(each.status for each in got) == statuses, name
            assert not re.search("vault|127.0.0.1", got[0].text)
            assert not any(each in got[1].text for each in ("s3cret", "czNjcmV0", OWNER))
            for secret in (client.password.hex(), base64.b64encode(client.password).decode(), server.token):
                assert secret not in got[2].text
    assert server.token not in server.log()


def test_the_token_unlocks_data_and_hashes(server, client):
    local, trusted = ask(server, "znode", path=LOCK, trusted=False), ask(server, "znode", path=LOCK)
    assert local["acl"] == [{"scheme": "digest", "id": "ann:x", "permissions": "cdrwa"}]
    assert (trusted["acl"][0]["id"], base64.b64decode(trusted["data_base64"])) == (OWNER, b"s3cret")
    assert ask(server, "server", trusted=False, token=server.token)["access"] == "local"
    assert request(server, "end-session", id=hex_id(client)).status == 405


def test_the_page_is_open_and_serves_only_its_own_files(server):
    page = server.http("/ui/", headers=STRANGER)
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert page.headers["Referrer-Policy"] == "no-referrer"
    assert server.http("/ui").headers["Location"] == "ui/"
    assert server.http("/ui/main.js").headers.get_content_type() == "text/javascript"
    assert {server.http(f"/ui/{name}").status for name in ("web.py", "..%2Fweb.py", "../web.py")} == {404}


def test_ways_to_log_in(server, client):
    address = run(server, "ui").strip()
    base = f"http://127.0.0.1:{server.admin_port}"
    assert address == f"{base}/ui/#token={server.token}"

    def access(*arguments, **options):
        result = invoke("inspect", "locks", "--json", *arguments, **options)
        return json.loads(result.stdout.splitlines()[-1])["access"]

    assert (
        access("--url", base.removeprefix("http://")) == access("--url", base, "--login", "root:x") == "local"
    )
    assert access("--url", address) == access("--url", base, "--login", "root:pä:ss") == "trusted"
    assert access("--url", base, env={"ZKPY_ADMIN_TOKEN": f"{server.token}\r\n"}) == "trusted"
    assert access("--url", base, "--login", "root", input="pä:ss\n") == "trusted"
    refused = invoke("inspect", "end-session", hex_id(client), "--url", base)
    assert (refused.exit_code, "--token or --login" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tree", "/nothing"], "there is no znode /nothing"),
        (["tree", "relative"], "not the path of a znode"),
        (["tree", "/" + "x" * 8000], "too long for HTTP"),
        (["find", ""], "text is empty"),
        (["find", "a/b"], "a name holds no slash"),
        (["sessions", "zz"], "hexadecimal"),
        (["end-session", "0xffffffffffffffff"], "there is no session 0xffffffffffffffff"),
        (["locks", "--token", "a\nb"], "control character"),
        (["locks", "--ca-file", __file__], "need an https address"),
        (["locks", "--cert-file", __file__], "need an https address"),
    ],
)
def test_bad_input_gets_its_cause(server, arguments, cause):
    result = invoke("inspect", *arguments, "--config", server.zoo_cfg)
    assert result.exit_code and cause in result.stderr


def test_find_takes_any_limit_as_the_other_lists_do(server, client):
    for limit in (0, 10**6):
        assert "/vault" in run(server, "inspect", "find", "vault", "--limit", limit)


def test_bad_queries(server):
    for query in (
        {"limit": 0},
        {"limit": 10**6},
        {"limit": "²"},
        {"sort": "x"},
        {"after": "x"},
        {"match": "x" * 501},
    ):
        assert request(server, "sessions", **query).status == 400


def test_https_and_a_server_that_is_down(make_cluster, tmp_path):
    pki = Pki(tmp_path)
    config = {key.replace("ssl.", "ssl.quorum."): value for key, value in pki.config.items()}
    config |= {"X509AuthenticationProvider.superUser": "CN=root"}
    config |= NO_WHITELIST | {"admin.forceHttps": "true", "admin.needClientAuth": "true"}
    server = make_cluster(config=config).leader()
    assert "standalone" in run(server, "inspect", "ensemble")
    unchecked = invoke("inspect", "ensemble", "--url", run(server, "ui").strip())
    assert "certificate verify failed" in unchecked.stderr

    def visit(*more):
        url = f"https://127.0.0.1:{server.admin_port}"
        return invoke("inspect", "locks", "--json", "--url", url, "--ca-file", pki.trust_file, *more)

    for subject, access in (("CN=root", "trusted"), ("CN=alice", "local")):
        pem = Holder(subject, pki.authority).write_pem(tmp_path / "client.pem")
        assert json.loads(visit("--cert-file", pem).stdout)["access"] == access
    assert "no answer from" in visit().stderr
    assert "cannot set up TLS" in visit("--cert-file", pki.trust_file).stderr
    server.stop()
    down = invoke("inspect", "ensemble", "--config", server.zoo_cfg)
    assert down.exit_code == 1 and "cannot be read" in down.stderr and "no answer from" in down.stderr
