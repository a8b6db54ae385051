import pytest
from cryptography import x509
from cryptography.x509.oid import NameOID

from tests.harness.certificates import Holder
from zkpy.auth.principals import ShortNames
from zkpy.auth.subjects import subject_of
from zkpy.config.entry import ConfigError

RULES = (
    r"RULE:[2:$1@$0](.*@FAR)s/@.*// RULE:[1:$1@$0](.*@FAR)s/(.)(.*)@.*/$2$1/RULE:[1:$1@$0](.*@ODD) DEFAULT"
)


@pytest.mark.parametrize(
    ("name", "remove_host", "remove_realm", "short"),
    [
        ("a/h@HOME", False, False, "a/h@HOME"),
        ("a/h@HOME", True, False, "a@HOME"),
        ("a/h@HOME", False, True, "a/h"),
        ("a/h@HOME", True, True, "a"),
        ("a/h@FAR", True, True, "a"),
        ("abc@FAR", True, True, "bca"),
        ("a/h@STRANGE", True, True, "a/h@STRANGE"),
        ("a@ODD", True, True, "a@ODD"),
        ("a/b/c@HOME", True, True, "a/b/c@HOME"),
        ("a/h", True, True, "a/h"),
    ],
)
def test_short_names(name, remove_host, remove_realm, short):
    assert ShortNames(RULES, "HOME", remove_host, remove_realm).shorten(name) == short


@pytest.mark.parametrize(
    "rules", ["DEFAULTS", "RULE:[1:$2]", "RULE:[1:$]", "RULE:[1:$1]([)", "RULE:[1:$1]s/a/$1/"]
)
def test_bad_rules(rules):
    with pytest.raises(ConfigError, match="auth_to_local"):
        ShortNames(rules, "", False, False)


@pytest.mark.parametrize(
    ("oid", "value", "text"),
    [
        (NameOID.COMMON_NAME, "Zoë", "CN=Zoë"),
        (NameOID.ORGANIZATION_NAME, 'a,b=c#"', r"O=a\,b\=c\#\""),
        (NameOID.LOCALITY_NAME, "  a b ", r"L=\ \ a b\ "),
        (NameOID.EMAIL_ADDRESS, "a@b", "1.2.840.113549.1.9.1=#1603614062"),
    ],
)
def test_subjects(oid, value, text):
    name = x509.Name([x509.NameAttribute(NameOID.DOMAIN_COMPONENT, "org"), x509.NameAttribute(oid, value)])
    assert subject_of(Holder(name).der) == f"{text},DC=org"
