"""Apache's shell logs in to zkpy and to Apache's server in the same ways, and both make the same of it."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from cryptography.x509.oid import NameOID

from tests.harness import apache, kdc
from tests.harness.certificates import PASSWORD, Holder, Pki
from tests.harness.cluster import APACHE, ZKPY
from tests.harness.ports import Ports
from zkpy.auth.stores import read_key, read_trusted
from zkpy.config.entry import ConfigError
from zkpy.config.model import Store

JVM_FLAGS = [*apache.QUICK_JVM, "-Dfile.encoding=UTF-8"]
SASL_PROVIDER = {"authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"}
SCRIPT = """whoami
create /mine written auth::cdrwa
getAcl /mine
get /mine
create -s /mine/child
setAcl /mine world:anyone:r
delete /none
quit
"""


def name_of(*names):
    attributes = [[x509.NameAttribute(*pair) for pair in name] for name in names]
    return x509.Name(list(map(x509.RelativeDistinguishedName, attributes)))


ODD_NAME = name_of(
    [(NameOID.DOMAIN_COMPONENT, "org")],
    [(NameOID.ORGANIZATION_NAME, ' A, B=C #1 <"x"> ')],
    [(NameOID.EMAIL_ADDRESS, "zoe@example.org")],
    [(NameOID.SERIAL_NUMBER, "7")],
    [(NameOID.COMMON_NAME, "Zoë"), (NameOID.USER_ID, "z")],
)


@pytest.fixture
def compare(make_cluster):
    """Runs the script against both servers, and returns what it printed."""
    ports = Ports()

    def run(cluster, client_flags):
        cluster.start()
        (server,) = cluster.servers
        java, *rest = apache.cli_command(f"127.0.0.1:{server.config.get('secureClientPort', server.port)}")
        command = [java, *JVM_FLAGS, *client_flags, *rest]
        shell = subprocess.run(command, input=SCRIPT, capture_output=True, text=True, timeout=120)
        # Another thread prints events, wherever the shell's own output has got to.
        output = re.sub(r"\nWATCHER::\n|\nWatchedEvent .*\n|Connecting to .*", "", shell.stdout)
        audited = re.findall(r"\tip=.*", server.log())
        # The order of a connection's identities means nothing.
        return sorted(filter(None, output.splitlines())), shell.stderr.splitlines(), audited

    def compare(config, flags, client_flags, secure=False):
        clusters = []
        for kind in (ZKPY, APACHE):
            own = {"secureClientPort": ports.take(), "secureClientPortAddress": "127.0.0.1"} if secure else {}
            all_flags = [*JVM_FLAGS, "-Dzookeeper.audit.enable=true", *flags]
            clusters.append(make_cluster(1, kind, start=False, config=config | own, flags=all_flags))
        with ThreadPoolExecutor() as pool:
            ours, theirs = pool.map(lambda cluster: run(cluster, client_flags), clusters)
        assert ours == theirs
        output, _, audited = ours
        assert "written" in output
        assert len(audited) == 4
        return output

    yield compare
    ports.release()


def keytool(*arguments):
    command = ["keytool", *(f"-J{flag}" for flag in JVM_FLAGS), *map(str, arguments), "-noprompt"]
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)


def write_store(holder, authority_file, path, kind):
    """One file as key store and trust store, as keytool writes it."""
    source = ["-srckeystore", holder.write_pkcs12(path.with_suffix(".in")), "-srcstorepass", PASSWORD]
    keytool(
        "-importkeystore", *source, "-destkeystore", path, "-deststoretype", kind, "-deststorepass", PASSWORD
    )
    keytool("-importcert", "-file", authority_file, "-keystore", path, "-storepass", PASSWORD)
    return path


@pytest.mark.parametrize(("kind", "suffix"), [("JKS", "jks"), ("PKCS12", "p12"), ("PEM", "pem")])
def test_tls(compare, tmp_path, kind, suffix):
    pki = Pki(tmp_path)
    trust_file, server_file = tmp_path / f"trust.{suffix}", tmp_path / f"own.{suffix}"
    client = Holder(ODD_NAME, pki.authority)
    if kind == "PEM":
        pki.authority.write_certificate(trust_file)
        pki.server.write_pem(server_file)
    else:
        trust = ["-keystore", trust_file, "-storetype", kind, "-storepass", PASSWORD]
        keytool("-importcert", "-file", pki.trust_file, *trust)
        write_store(pki.server, pki.trust_file, server_file, kind)
        both = Store(location=str(server_file), password=PASSWORD)
        assert read_key(both, "")[1] == pki.server.chain
        assert set(read_trusted(both, "")) == set(pki.server.chain)
        with pytest.raises(ConfigError, match="password is wrong"):
            read_key(Store(location=str(server_file), password="wrong"), "")

    def stores(key_file):
        files = {"keyStore": key_file, "trustStore": trust_file}
        keys = {f"ssl.{store}.location": path for store, path in files.items()}
        return keys | {f"ssl.{store}.password": PASSWORD for store in files if files[store].suffix != ".pem"}

    netty = {"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory"}
    client_keys = stores(client.write_pem(tmp_path / "client.pem")) | {
        "client.secure": "true",
        "clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty",
    }
    client_flags = [f"-Dzookeeper.{key}={value}" for key, value in client_keys.items()]
    output = compare(stores(server_file) | netty, [], client_flags, secure=True)
    assert any(line.startswith("x509: ") and "CN=Zoë" in line for line in output)


def test_digest_md5(compare, tmp_path):
    module = "org.apache.zookeeper.server.auth.DigestLoginModule required"
    (tmp_path / "jaas.conf").write_text(f"""
        Server {{ {module} user_app="pässword"; }};
        Client {{ {module} username="app" password="pässword"; }};
    """)
    flags = [f"-Djava.security.auth.login.config={tmp_path}/jaas.conf"]
    config = SASL_PROVIDER | {"sessionRequireClientSASLAuth": "true"}
    assert "sasl: app" in compare(config, flags, [*flags, "-Dzookeeper.fips-mode=false"])


@pytest.mark.skipif(bool(kdc.unavailable()), reason=str(kdc.unavailable()))
def test_kerberos(compare, tmp_path, monkeypatch):
    monkeypatch.setenv("KRB5RCACHEDIR", str(tmp_path))
    with kdc.running_kdc(tmp_path) as realm:
        (tmp_path / "jaas.conf").write_text(realm.jaas("Server", "server") + realm.jaas("Client", "alice"))
        flags = [
            f"-Djava.security.auth.login.config={tmp_path}/jaas.conf",
            f"-Djava.security.krb5.conf={realm.krb5_conf}",
        ]
        config = SASL_PROVIDER | {
            "sessionRequireClientSASLAuth": "true",
            "kerberos.removeRealmFromPrincipal": "true",
            "security.auth_to_local": "RULE:[2:$1@$0](al.*)s/(.*)@.*/$1-mapped/ DEFAULT",
        }
        principal = f"-Dzookeeper.server.principal={kdc.PRINCIPALS['server']}@{kdc.REALM}"
        assert "sasl: alice-mapped/desk" in compare(config, flags, [*flags, principal])
