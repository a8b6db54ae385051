import pytest

from tests.harness.certificates import Holder
from zkpy.auth.host_names import names_any


@pytest.mark.parametrize(
    ("named", "host", "fits"),
    [
        (["zk1.example.com"], "ZK1.example.com.", True),
        (["zk1.example.com"], "zk2.example.com", False),
        (["*.example.com"], "zk1.example.com", True),
        (["*.example.com"], "a.zk1.example.com", False),
        (["*.example.com"], "example.com", False),
        (["*.com"], "example.com", False),
        (["*.0.0.1"], "127.0.0.1", False),
        (["::1"], "0:0:0:0:0:0:0:1", True),
        (["10.0.0.1"], "10.0.0.2", False),
        ([], "common.example.com", True),
        (["zk1.example.com"], "common.example.com", False),
    ],
)
def test_names(named, host, fits):
    assert names_any(Holder("CN=common.example.com", hosts=named).der, [host]) == fits


def test_rubbish_names_nobody():
    assert not names_any(b"", ["localhost"])
