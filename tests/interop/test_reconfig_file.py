"""Apache's shell rewrites the file of `reconfig -file`, and sends lines where other clients send commas."""

import pytest

from tests.interop.test_zkcli import run, theirs
from tests.system.membership import RECONFIGURABLE, config_of, line


@pytest.mark.parametrize("groups", ["", "group.1=1:2\nweight.1=1\nweight.2=1\n"], ids=["majority", "groups"])
def test_a_member_is_dropped_by_a_file(make_cluster, tmp_path, groups):
    cluster = make_cluster(3, config=RECONFIGURABLE)
    first, second, _ = cluster.servers
    members = f"{line(first)}\n{line(second)}\n{groups}"
    (tmp_path / "members").write_text(f"# Two, for now\n{members}version=5\n", newline="\r\n")
    script = f"addauth digest super:secret\nreconfig -file {tmp_path}/members\n"
    done = run(theirs, cluster.hosts, script=script)
    assert config_of(first).rpartition("version=")[0] == members, done
