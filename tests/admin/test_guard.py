from types import SimpleNamespace

import pytest

from zkpy.admin.call import Access
from zkpy.admin.guard import access_of, judge
from zkpy.config.model import Config
from zkpy.state.identities import digest_id

CONFIG = Config(data_dir="/d", super_digest=digest_id("root:pw", "sha1"), x509_super_user="CN=root")


@pytest.mark.parametrize(
    ("address", "headers", "expected"),
    [
        ("127.0.0.1", {"Host": "localhost:8080"}, Access.LOCAL),
        ("::1", {"Host": "[::1]:8080"}, Access.LOCAL),
        ("127.0.0.1", {"Host": "127.0.0.1.example.com"}, Access.OPEN),
        ("127.0.0.1", {"Host": "[x"}, Access.OPEN),
        ("127.0.0.1", {}, Access.OPEN),
        ("127.0.0.1", {"Host": "localhost", "X-Forwarded-For": "192.0.2.1"}, Access.OPEN),
        ("192.0.2.1", {"Host": "localhost"}, Access.OPEN),
        ("192.0.2.1", {"Authorization": "Bearer token"}, Access.TRUSTED),
        ("192.0.2.1", {"Authorization": "Bearer tök\udcffn"}, Access.OPEN),
        ("192.0.2.1", {"Authorization": "digest root:pw"}, Access.TRUSTED),
        ("192.0.2.1", {"Authorization": "digest any:one"}, Access.OPEN),
        ("192.0.2.1", {"Authorization": "ip"}, Access.OPEN),
        ("192.0.2.1", {"Authorization": "x509"}, Access.OPEN),
    ],
)
def test_access(address, headers, expected):
    assert access_of(CONFIG, "token", SimpleNamespace(address=address, subject=None), headers) is expected


@pytest.mark.parametrize("login", ["Bearer", "Bearer ", "Bearer None", "digest ", "x509"])
def test_no_login_matches_a_secret_that_is_not_set(login):
    caller = SimpleNamespace(address="192.0.2.1", subject=None)
    assert access_of(Config(data_dir="/d"), None, caller, {"Authorization": login}) is Access.OPEN


def test_a_certificate_counts_only_with_the_header_which_no_browser_sends():
    caller = SimpleNamespace(address="192.0.2.1", subject="CN=root")
    assert access_of(CONFIG, None, caller, {}) is Access.OPEN
    assert access_of(CONFIG, None, caller, {"Authorization": "x509"}) is Access.TRUSTED


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({"User-Agent": "curl/8"}, True),
        ({"User-Agent": "Mozilla/5.0"}, False),
        ({"User-Agent": "Mozilla/5.0", "Sec-Fetch-Site": "same-origin"}, True),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Origin": "http://zk:8080", "Host": "zk:8080"}, True),
        ({"Origin": "http://zk:9090", "Host": "zk:8080"}, False),
        ({"Origin": "null", "Host": "zk:8080"}, False),
    ],
)
def test_changes_from_a_browser(headers, allowed):
    assert (judge(Access.LOCAL, Access.LOCAL, True, headers) is None) == allowed
