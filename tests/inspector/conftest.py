import pytest

from tests.harness.cluster import Cluster
from tests.inspector.asking import NO_WHITELIST
from zkpy.state.identities import digest_id


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    config = NO_WHITELIST | {"DigestAuthenticationProvider.superDigest": digest_id("root:pä:ss", "sha1")}
    with Cluster(tmp_path_factory.mktemp("inspector"), config=config) as cluster:
        yield cluster.servers[0]
