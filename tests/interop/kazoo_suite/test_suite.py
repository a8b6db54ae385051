"""Every test of kazoo's that passes on Apache ZooKeeper passes on zkpy.

With ZKPY_TEST_SERVER=apache, this shows that they do pass there.
"""

from collections import Counter

import pytest

from tests.interop.clients.servers import KIND
from tests.interop.kazoo_suite import suite
from tests.netns.network import unavailable

TOTAL = 493
# On Apache too: they need pykerberos and a KDC that kazoo's repository sets up, but its wheel does not.
SKIPPED = {
    "test_sasl.TestSASLGSSAPIAuthentication.test_connect_gssapi_auth",
    "test_sasl.TestSASLGSSAPIAuthentication.test_invalid_gssapi_auth",
}
# On a busy machine these fail now and then, on Apache too. If a login is refused before the thread in
# KazooClient.start() wakes, it reports a timeout in place of the refusal.
RACY = {
    "test_sasl.TestLegacySASLDigestAuthentication.test_invalid_sasl_auth",
    "test_sasl.TestSASLDigestAuthentication.test_invalid_sasl_auth",
}
RACY_RETRIES = 3


@pytest.mark.timeout(1200)
def test_kazoos_own_suite(tmp_path):
    if reason := unavailable():
        pytest.skip(reason)
    results = suite.run(KIND, tmp_path)
    for retry in range(RACY_RETRIES):
        if lost := [name for name in RACY & results.keys() if "KazooTimeoutError" in results[name].detail]:
            print(f"Running again: {lost}")
            again = suite.run(KIND, tmp_path / f"retry{retry}", "test_sasl")
            results |= {name: again[name] for name in lost}
    print(f"{KIND}: {dict(Counter(result.outcome for result in results.values()))}; logs are in {tmp_path}")
    mishaps = {name: result for name, result in results.items() if result.outcome != "passed"}
    for name, result in mishaps.items():
        print(f"--- {name}: {result.outcome}\n{result.detail}")
    assert {name: result.outcome for name, result in mishaps.items()} == dict.fromkeys(SKIPPED, "skipped")
    assert len(results) == TOTAL
