"""SASL, mandatory logins, super users, the ensemble scheme and the audit log."""

import subprocess
import sys

import pytest
from kazoo.exceptions import NoAuthError
from kazoo.security import make_acl, make_digest_acl

from tests.harness import kdc, protocol
from tests.harness.client import Closed
from zkpy.auth.digest_md5 import DigestInitiator
from zkpy.auth.jaas import read_jaas
from zkpy.auth.sasl import keytab_of
from zkpy.config.entry import ConfigError
from zkpy.wire import codes

ACCOUNTS = 'Server { m required user_app="s3cret" user_ops="s3cret2" user_super="s3cret3"; };'
REQUIRED = codes.SESSION_CLOSED_REQUIRE_SASL_AUTH


@pytest.fixture
def start(make_cluster, tmp_path):
    def start(config, jaas=ACCOUNTS, size=1):
        (tmp_path / "jaas.conf").write_text(jaas)
        flags = [f"-Djava.security.auth.login.config={tmp_path}/jaas.conf"]
        cluster = make_cluster(size, config=config, flags=flags)
        return cluster.followers()[0] if size > 1 else cluster.servers[0]

    return start


def digest(user, password):
    return {"mechanism": "DIGEST-MD5", "username": user, "password": password}


def log_in(client, initiator):
    """The last reply."""
    token = initiator.step(b"")
    while (reply := client.call(protocol.sasl(token))).value and not initiator.complete:
        if (token := initiator.step(reply.value)) is None:
            break
    return reply


def test_acls_and_super_users_through_a_follower(start, connect):
    server = start({"superUser.1": "ops", "SASLAuthenticationProvider.superPassword": "s3cret4"}, size=3)
    app = connect(server, sasl_options=digest("app", "s3cret"))
    app.create("/mine", b"1", [make_acl("auth", "", all=True)])
    app.create("/locked", b"2", [make_digest_acl("x", "y", all=True)])
    assert app.get_acls("/mine")[0] == [make_acl("sasl", "app", all=True)]
    named_super = connect(server, sasl_options=digest("super", "s3cret4"))
    assert named_super.get("/mine")[0] == b"1"
    for client, path in ((connect(server), "/mine"), (app, "/locked"), (named_super, "/locked")):
        with pytest.raises(NoAuthError):
            client.get(path)
    assert connect(server, sasl_options=digest("ops", "s3cret2")).set("/locked", b"3").version == 1
    assert "s3cret" not in server.log() + server.word("conf") + server.word("envi")


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({}, codes.AUTH_FAILED),
        ({"allowSaslFailedClients": "true"}, codes.OK),
        ({"allowSaslFailedClients": "true", "sessionRequireClientSASLAuth": "true"}, REQUIRED),
    ],
)
def test_a_failed_login(start, config, code):
    server = start(config)
    with server.client() as client:
        reply = log_in(client, DigestInitiator("app", "wrong"))
        assert (reply.err, reply.value) == (code, None)
        if code:
            assert client.read_until_closed() == b""
        else:
            assert len(client.ok(protocol.WHO_AM_I)) == 1
    assert "SASL login failed" in server.log()


def test_nothing_is_served_before_a_required_login(start):
    server = start({"sessionRequireClientSASLAuth": "true"})
    requests = [
        protocol.PING,
        protocol.get_data("/"),
        protocol.create("/a"),
        protocol.multi([]),
        protocol.WHO_AM_I,
    ]
    for request in [*requests, protocol.reconfig(), protocol.set_watches(0, [], [], [])]:
        with server.client() as client:
            client.ok(protocol.auth("digest", "app:s3cret"))
            client.ok(protocol.sasl(b""))  # Half a login.
            assert client.call(request).err == REQUIRED
            assert client.read_until_closed() == b""
    with server.client() as client:
        assert log_in(client, DigestInitiator("app", "s3cret")).err == codes.OK
        client.ok(protocol.create("/a"))
        with client.reattach(server.address) as again:
            assert again.call(protocol.PING).err == REQUIRED


def test_any_enforced_scheme_admits(start):
    server = start({"enforce.auth.enabled": "true", "enforce.auth.schemes": "sasl, digest"})
    with server.client() as anonymous, server.client() as known:
        assert anonymous.call(protocol.PING).err == REQUIRED
        replies = known.pipeline([protocol.auth("digest", "a:b"), protocol.create("/a")])
        assert [reply.err for reply in replies] == [0, 0]


def test_the_ensemble_scheme(start):
    with start({"ensembleAuthName": "east, west"}).client() as client:
        client.ok(protocol.auth("ensemble", "west"))
        assert client.call(protocol.create("/a", acl=[(31, "ensemble", "west")])).err == codes.INVALID_ACL
        with pytest.raises(Closed):
            client.call(protocol.auth("ensemble", "north"))


def test_the_audit_log(start):
    server = start({"audit.enable": "true"})
    with server.client() as client:
        client.ok(protocol.auth("digest", "a\tresult=x\n:s3cret"))
        log_in(client, DigestInitiator("app", "s3cret"))
        client.pipeline(
            [
                protocol.create("/a", flags=2),
                protocol.get_data("/"),
                protocol.delete("/b\n"),
                protocol.create(None, flags=9),
                protocol.set_acl("/", [(31, "world", "anyone"), (3, "digest", "u:s3cret")]),
                protocol.set_acl("/", [(1, None, None)]),
                protocol.multi([protocol.check("/"), protocol.set_data("/", b"s3cret")]),
                protocol.multi([protocol.delete("/none")]),
            ]
        )
    server.stop()
    first, *writes, last = [
        line.partition(" audit: ")[2] for line in server.log().split("\n") if " audit: " in line
    ]
    assert first.endswith("\toperation=serverStart\tresult=success")
    assert last.endswith("\toperation=serverStop\tresult=invoked")
    who = f"session={client.session_id:#x}\tuser=127.0.0.1,app,a\\tresult=x\\n\tip=127.0.0.1\toperation="
    assert [line.removeprefix(who) for line in writes] == [
        "create\tznode=/a0000000000\tznode_type=persistent_sequential\tresult=success",
        "delete\tznode=/b\\n\tresult=failure",
        "create\tresult=failure",
        "setAcl\tznode=/\tacl=world:anyone:cdrwadigest:u:x:rw\tresult=success",
        "setAcl\tznode=/\tacl=::r\tresult=failure",
        "setData\tznode=/\tresult=success",
        "multiOperation\tresult=failure",
    ]


def test_a_plain_server_imports_nothing_heavy(tmp_path):
    code = (
        "import sys, zkpy.cli.script, zkpy.runtime.main as main;"
        "from zkpy.auth.credentials import load_credentials;"
        "load_credentials(main.Config(data_dir='/'), []);"
        "print([name for name in ('cryptography', 'gssapi', 'zkpy.auth.sasl') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.skipif(bool(kdc.unavailable()), reason=str(kdc.unavailable()))
def test_kerberos(start, tmp_path, monkeypatch):
    def keytab(text):
        (tmp_path / "own.conf").write_text(text)
        return keytab_of(read_jaas(str(tmp_path / "own.conf"), {})["Own"], None)

    monkeypatch.setenv("KRB5RCACHEDIR", str(tmp_path))
    with kdc.running_kdc(tmp_path) as realm:
        config = {
            "java.security.krb5.conf": realm.krb5_conf,
            "sessionRequireClientSASLAuth": "true",
            "kerberos.removeHostFromPrincipal": "true",
            "kerberos.removeRealmFromPrincipal": "true",
        }
        server = start(config, realm.jaas("Server", "server"))
        monkeypatch.setenv("KRB5_CONFIG", str(realm.krb5_conf))
        alice = keytab(realm.jaas("Own", "alice"))
        with server.client() as client:
            assert log_in(client, alice.initiator(kdc.PRINCIPALS["server"])).err == codes.OK
            assert ("sasl", "alice") in client.ok(protocol.WHO_AM_I)
        for initiator in alice.initiator(kdc.PRINCIPALS["other"]), DigestInitiator("alice", ""):
            with server.client() as client:
                assert log_in(client, initiator).err == REQUIRED
        ticket = alice.initiator(kdc.PRINCIPALS["server"]).step(b"")
        for token, code in (
            (b"junk", REQUIRED),
            (ticket[:-9], REQUIRED),
            (ticket, codes.OK),
            (ticket, REQUIRED),
        ):
            with server.client() as client:
                assert client.call(protocol.sasl(token)).err == code
        assert "Traceback" not in server.log()
        with pytest.raises(ConfigError, match=r"own.conf:2: no usable key for alice/desk"):
            keytab(realm.jaas("Own", "alice").replace("alice.keytab", "other.keytab"))
