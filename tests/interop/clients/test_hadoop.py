"""Hadoop's ActiveStandbyElector, which decides which NameNode or ResourceManager is active."""

from tests.interop.clients import toolchains

HADOOP = "org.apache.hadoop:hadoop-common:3.5.0"


def test_failover_between_two_candidates(tmp_path, ensemble, launch):
    java = toolchains.java(tmp_path, "Candidate.java", HADOOP)
    a, b = (launch(*java, "Candidate", ensemble.hosts, name) for name in "ab")
    a.tell("join")
    a.expect("active")
    b.tell("join")
    b.expect("standby")

    # One that resigns takes its breadcrumb along, and so is not fenced.
    a.tell("quit")
    b.expect("active")
    assert "fencing a" not in b.lines
    a.tell("join")
    a.expect("standby")
    a.tell("who")
    a.expect("the active one is b")

    b.kill()
    a.expect("fencing b")
    a.expect("active")
