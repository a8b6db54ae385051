import pytest

from tests.harness.certificates import PASSWORD, Holder, Pki
from tests.harness.cluster import Cluster
from tests.shell.running import cli
from zkpy.config.entry import ConfigError
from zkpy.shell.security import read_security

DIGEST_MODULE = "org.apache.zookeeper.server.auth.DigestLoginModule required"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="module")
def secured(tmp_path_factory, pki):
    """Its one port takes TLS and plain text."""
    (jaas := pki.folder / "server.jaas").write_text(f'Server {{ {DIGEST_MODULE} user_ann="right"; }};')
    config = pki.config | {"client.portUnification": "true", "ssl.clientAuth": "want"}
    flags = [f"-Djava.security.auth.login.config={jaas}"]
    with Cluster(tmp_path_factory.mktemp("secured"), config=config, flags=flags) as cluster:
        yield cluster.hosts


def tls_flags(trust_file):
    return f"-Dzookeeper.client.secure=true -Dzookeeper.ssl.trustStore.location={trust_file}"


def jaas_flag(folder, password, section="Client"):
    text = f'{section} {{ {DIGEST_MODULE} username="ann" password="{password}"; }};'
    (folder / "client.jaas").write_text(text)
    return f"-Djava.security.auth.login.config={folder / 'client.jaas'}"


def test_a_certificate_and_a_sasl_login(secured, pki, tmp_path):
    key_store = Holder("CN=alice", pki.authority).write_pkcs12(tmp_path / "alice.p12")
    (properties := tmp_path / "client.properties").write_text(
        "\ufeffzookeeper.client.secure=true \r\n"
        "zookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty\r\n"
        f"zookeeper.ssl.keyStore.location={key_store}\r\nzookeeper.ssl.keyStore.password={PASSWORD}\r\n"
        f"zookeeper.ssl.trustStore.location={pki.trust_file}\r\n"
    )
    flags = jaas_flag(tmp_path, "right")
    output, errors, status = cli(
        secured, "-client-configuration", properties, "whoami", CLIENT_JVMFLAGS=flags
    )
    assert ({"x509: CN=alice", "sasl: ann"} <= set(output.splitlines()), errors, status) == (True, "", 0)


def test_tls_without_a_key_carries_long_pipelines(secured, pki):
    script = "".join(f"create /{number:02000}\n" for number in range(50)) + "find / -name 0*\n"
    flags = f"{tls_flags(pki.trust_file)} -Dzookeeper.ssl.protocol=TLSv1.2"
    assert len(cli(secured, script=script, CLIENT_JVMFLAGS=flags)[0].splitlines()) == 50


def test_a_server_that_is_not_trusted_is_not_used(secured, tmp_path):
    stranger = Holder("CN=stranger").write_certificate(tmp_path / "stranger.pem")
    for flags in (tls_flags(stranger), "-Dzookeeper.client.secure=true"):
        output, errors, status = cli(secured, "ls", "/", CLIENT_JVMFLAGS=flags)
        assert (output, "certificate verify failed" in errors, status) == ("", True, 1)


def test_the_certificate_must_name_the_host(make_cluster, pki, tmp_path):
    key_store = Holder("CN=other", pki.authority, hosts=["other.example"]).write_pkcs12(
        tmp_path / "other.p12"
    )
    config = {"ssl.keyStore.location": key_store, "client.portUnification": "true", "ssl.clientAuth": "none"}
    hosts, flags = make_cluster(config=pki.config | config).hosts, tls_flags(pki.trust_file)
    _, errors, status = cli(hosts, "ls", "/", CLIENT_JVMFLAGS=flags)
    assert ("does not name 127.0.0.1" in errors, status) == (True, 1)
    assert (
        cli(hosts, "ls", "/", CLIENT_JVMFLAGS=f"{flags} -Dzookeeper.ssl.hostnameVerification=false")[2] == 0
    )


def test_a_wrong_password_runs_nothing(secured, tmp_path):
    output, errors, status = cli(secured, "ls", "/", CLIENT_JVMFLAGS=jaas_flag(tmp_path, "wrong"))
    assert (output, "SASL" in errors, "wrong" in errors, status) == ("", True, False, 1)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-Dzookeeper.client.secure=yes", "must be true or false"),
        ("-Dzookeeper.ssl.trustStore.location=ca.pem", "zookeeper.client.secure=true is missing"),
        ("-Dclient.secure=true", "start with 'zookeeper.'"),
        ("-Dzookeeper.sasl.clientconfig=Other", "login.config is missing"),
        ("-Djava.security.auth.login.config=/nowhere", "cannot be read"),
        ("{jaas}", "has no section 'Client'"),
        ("{tls} -Dzookeeper.ssl.crl=true", "ssl.crl"),
        ("{tls} -Dzookeeper.ssl.ocsp=true", "ssl.ocsp"),
        ("{tls} -Dzookeeper.ssl.protocol=TLSv1", "ssl.protocol"),
        ("{tls} -Dzookeeper.ssl.truststore.password=hush", "truststore.password"),
        ("{tls} -Dzookeeper.ssl.keyStore.password=hush", "keyStore.location"),
        ("{tls} -Djavax.net.ssl.trustStore=ca.jks", "use the zookeeper.ssl. keys"),
    ],
)
def test_what_cannot_be_honoured_is_refused(pki, tmp_path, flags, named):
    flags = flags.format(tls=tls_flags(pki.trust_file), jaas=jaas_flag(tmp_path, "hush", "Other"))
    with pytest.raises(ConfigError, match=named) as refusal:
        read_security(None, {"CLIENT_JVMFLAGS": flags})
    assert "hush" not in str(refusal.value)


def test_the_servers_own_flags_and_the_jvms_demand_nothing(tmp_path):
    shared = f"{jaas_flag(tmp_path, 'hush', 'Server')} -Dzookeeper.ssl.keyStore.location=server.jks"
    own = "-Xmx256m -Dzookeeper.root.logger=INFO -Djava.security.egd=file:/dev/urandom"
    assert read_security(None, {"JVMFLAGS": shared, "CLIENT_JVMFLAGS": own}) == (None, None, ())
    with pytest.raises(ConfigError, match="clientconfig"):
        read_security(None, {"JVMFLAGS": "-Dzookeeper.sasl.clientconfig=Other"})
