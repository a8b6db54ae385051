"""Settings for peers that must stop a start."""

import pytest

from zkpy.auth.peers import load_peer_credentials
from zkpy.config.entry import ConfigError
from zkpy.config.load import load_config

LONG = "s3cret-that-is-long-enough"
SASL = "quorum.auth.enableSasl=true java.security.auth.login.config=file"
ACCOUNTS = 'QuorumServer { Module required user_a="s3cret"; };'


@pytest.mark.parametrize(
    ("lines", "file", "cause"),
    [
        ("zkpy.peerSecret=s3cret", "", "zkpy.peerSecret: a secret needs at least 16"),
        ("zkpy.peerSecretFile=file", " " * 20 + "s3cret\n", "peerSecretFile: .*file: a secret needs"),
        ("zkpy.peerSecretFile=file", "", "a secret needs"),
        ("zkpy.peerSecretFile=absent", "", "absent: cannot be read"),
        (f"zkpy.peerSecret={LONG} zkpy.peerSecretFile=file", LONG, "keep one"),
        (f"zkpy.peerSecret={LONG} zkpy.secondPeerSecret=s3cret", "", "secondPeerSecret: a secret needs"),
        (f"zkpy.secondPeerSecret={LONG}", "", "needs zkpy.peerSecret"),
        ("zkpy.peerSecret=", "", ":3: zkpy.peerSecret: the secret is empty"),
        ("zkpy.peerSecretFile=", "", ":3: zkpy.peerSecretFile: the path is empty"),
        (f"zkpy.peerSecret={LONG} zkpy.secondPeerSecret=", "", "secondPeerSecret: the secret is empty"),
        (f"zkpy.peerSecret={LONG} zkpy.secondPeerSecretFile=", "", "secondPeerSecretFile: the path is empty"),
        ("zkpy.peerSecretRequired=true", "", "needs zkpy.peerSecret"),
        ("sslQuorum=ture", "", "not true or false"),
        ("sslQuorum=true", "", "ssl.quorum.keyStore.location: not set"),
        ("portUnification=true ssl.quorum.keyStore.location=file", "", "trustStore.location: not set"),
        ("ssl.quorum.keyStore.password=s3cret", "", "set sslQuorum or portUnification"),
        ("ssl.quorum.crl=true", "", "revocation"),
        ("quorum.auth.learnerRequireSasl=true", "", "needs quorum.auth.enableSasl=true"),
        (f"{SASL} quorum.auth.serverRequireSasl=true", "", "needs quorum.auth.learnerRequireSasl=true"),
        (SASL, ACCOUNTS, "no section 'QuorumLearner'"),
        (SASL, ACCOUNTS + 'QuorumLearner { Module required username="a"; };', "a username and a password"),
    ],
)
def test_refusals(tmp_path, monkeypatch, lines, file, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text(file)
    (tmp_path / "zoo.cfg").write_text("\n".join(["dataDir=data", "clientPort=2181", *lines.split()]))
    with pytest.raises(ConfigError, match=cause) as refusal:
        load_peer_credentials(*load_config("zoo.cfg", {}))
    assert "s3cret" not in str(refusal.value)
