"""From zoo.cfg lines to stores and contexts, or to the one line that refuses them."""

import pytest
from msgspec.structs import replace

from tests.harness.certificates import PASSWORD, Holder
from zkpy.auth.credentials import load_credentials
from zkpy.auth.stores import read_key, read_trusted
from zkpy.config.entry import ConfigError
from zkpy.config.load import load_config
from zkpy.config.model import Store
from zkpy.config.show import settings_in_force

TLS = "secureClientPort=2\nssl.keyStore.location=server.p12\nssl.trustStore.location=ca.pem\n"
TLS += f"ssl.keyStore.password={PASSWORD}\n"
JAAS = "java.security.auth.login.config=jaas.conf\n"


@pytest.fixture
def load(pki, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jaas.conf").write_text('Server { m required user_a="s3cret"; };\nBare { m required; };')
    (tmp_path / "empty").touch()

    def load(lines):
        (tmp_path / "zoo.cfg").write_text(f"dataDir=data\nclientPort=1\n{lines}")
        config, warnings = load_config("zoo.cfg", {})
        return config, load_credentials(config, warnings), warnings

    return load


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("secureClientPort=2", "ssl.keyStore.location: not set"),
        ("secureClientPortAddress=::1", "needs secureClientPort"),
        ("ssl.keyStore.location=server.p12", "no port takes TLS"),
        (TLS + "secureClientPort=1", "is clientPort too"),
        (TLS + "ssl.trustStore.location=", "ssl.trustStore.location: not set"),
        (TLS + "ssl.keyStore.password=wrong-s3cret", "server.p12: the password is wrong"),
        (TLS + "ssl.keyStore.passwordPath=missing", "passwordPath: .*cannot be read"),
        (TLS + "ssl.keyStore.location=missing", "missing: cannot be read"),
        (TLS + "ssl.keyStore.location=ca.pem", "holds no private key"),
        (TLS + "ssl.trustStore.location=empty", "not JKS, PKCS12 or PEM"),
        (TLS + "ssl.keyStore.type=PEM", "it is PKCS12"),
        (TLS + "ssl.keyStore.type=BCFKS", "is not jks or"),
        (TLS + "ssl.clientAuth=maybe", "is not need or"),
        (TLS + "ssl.protocol=TLSv1.1", "is not TLSv1.2 or TLSv1.3"),
        (TLS + "ssl.ciphersuites=TLS_NO_SUCH", "none of these"),
        (TLS + "ssl.ciphersuites=TLS_AES_128_GCM_SHA256", "OpenSSL picks"),
        (TLS + "ssl.crl=true", "revocation"),
        ("authProvider.1=com.example.Mine", "cannot run the Java class"),
        (
            "authProvider.1=org.apache.zookeeper.server.auth.DigestAuthenticationProvider\n"
            "DigestAuthenticationProvider.enabled=false",
            "contradicts",
        ),
        ("sessionRequireClientSASLAuth=yes", "is not true or false"),
        ("sessionRequireClientSASLAuth=true", "names no JAAS file"),
        (JAAS + "zookeeper.sessionRequireClientSASLAuth=true", "would have no effect"),
        ("enforce.auth.enabled=true", "needs enforce.auth.schemes"),
        ("enforce.auth.schemes=digest", "would keep nobody out"),
        ("enforce.auth.enabled=true\nenforce.auth.schemes=digest,x509", "no port asks for a certificate"),
        ("enforce.auth.enabled=true\nenforce.auth.schemes=world", "the schemes are"),
        ("java.security.auth.login.config=empty\nsessionRequireClientSASLAuth=true", "no section 'Server'"),
        (JAAS + "sasl.serverconfig=Other", "no section 'Other'"),
        (JAAS + "sasl.serverconfig=Bare", "has no user_NAME"),
        (JAAS + "security.auth_to_local=RULE", "auth_to_local"),
    ],
)
def test_refusals(load, lines, cause):
    with pytest.raises(ConfigError, match=cause) as error:
        load(lines)
    assert "s3cret" not in str(error.value)


def test_a_jaas_file_without_the_section_is_a_warning(load):
    _, credentials, (warning,) = load("java.security.auth.login.config==file:empty")
    assert credentials.sasl is None
    assert "no client can log in by SASL" in warning


def test_no_password_is_shown(load):
    config, _, warnings = load(TLS + JAAS + "SASLAuthenticationProvider.superPassword=s3cret # why")
    assert "ssl.keyStore.password=(hidden)" in settings_in_force(config)
    assert "s3cret" not in repr([config, settings_in_force(config), warnings])


def test_iana_names(load):
    names = {
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256": "ECDHE-RSA-AES128-GCM-SHA256",
        "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA384": "ECDHE-ECDSA-AES256-SHA384",
        "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256": "ECDHE-RSA-CHACHA20-POLY1305",
        "TLS_RSA_WITH_AES_128_CBC_SHA": "AES128-SHA",
        "TLS_AES_256_GCM_SHA384": "TLS_AES_256_GCM_SHA384",
    }
    _, credentials, (warning,) = load(TLS + f"ssl.ciphersuites={','.join(names)}, TLS_RSA_WITH_NULL_SHA")
    assert credentials.tls.suites == set(names.values())
    assert warning.endswith("not offered: TLS_RSA_WITH_NULL_SHA")


@pytest.mark.parametrize("encrypted", [False, True])
def test_pem_and_its_password_file_as_windows_saves_them(pki, tmp_path, encrypted):
    path = pki.server.write_pem(tmp_path / "key.pem", encrypted)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    store = Store(location=str(path), password="overruled", password_path=str(tmp_path / "password"))
    assert read_key(store, "")[1] == pki.server.chain
    if encrypted:
        with pytest.raises(ConfigError, match="password is wrong"):
            read_key(replace(store, password_path=None), "")


def test_a_key_must_fit_its_certificate(pki, tmp_path):
    pki.server.key = Holder("CN=other").key
    with pytest.raises(ConfigError, match="does not belong"):
        read_key(Store(location=str(pki.server.write_pem(tmp_path / "key.pem"))), "")


def test_a_key_store_as_trust_store_does_not_vouch_for_the_issuer(pki):
    assert read_trusted(Store(location=str(pki.key_file), password=PASSWORD), "") == [pki.server.certificate]


def test_a_super_password_needs_its_account(load, tmp_path):
    lines = JAAS + "SASLAuthenticationProvider.superPassword=s3cret"
    [warning] = load(lines)[2]
    assert warning.startswith("zoo.cfg:4: SASLAuthenticationProvider.superPassword: has no effect")
    assert "s3cret" not in warning
    (tmp_path / "jaas.conf").write_text('Server { m required user_super="a"; };')
    assert load(lines)[2] == []
