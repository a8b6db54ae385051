import itertools

import pytest

from tests.harness.cluster import ZKPY, Cluster


@pytest.fixture
def make_cluster(request, tmp_path):
    """Make a Cluster, started unless `start=False`. Pytest shows its logs if the test fails."""
    numbers = itertools.count(1)

    def make(size=1, kind=ZKPY, *, start=True, **options):
        cluster = Cluster(tmp_path / f"cluster{next(numbers)}", size, kind, **options)
        request.addfinalizer(cluster.close)
        request.addfinalizer(lambda: print(cluster.logs()))
        if start:
            cluster.start()
        return cluster

    return make
