import pytest

from tests.harness import protocol
from tests.harness.apache import QUICK_JVM
from tests.harness.cluster import APACHE, ZKPY
from tests.harness.commands import export


@pytest.mark.parametrize("method", ["gz", "snappy"])
def test_either_server_starts_from_a_compressed_export(make_cluster, method):
    source, data = make_cluster(config={"snapshot.compression.method": method}).leader(), b"ab" * 200_000
    with source.client() as client:
        client.ok(protocol.create("/large", data))
    for kind, flags in ((APACHE, QUICK_JVM), (ZKPY, ())):
        cluster = make_cluster(1, kind, start=False, flags=flags)
        (target,) = cluster.servers
        assert export(source, target.data_dir).returncode == 0
        (snapshot,) = target.data_dir.glob(f"version-2/snapshot.*.{method}")
        assert snapshot.stat().st_size < len(data) // 5
        cluster.start()
        with target.client() as client:
            assert client.ok(protocol.get_data("/large"))[0] == data
