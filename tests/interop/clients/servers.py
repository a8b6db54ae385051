"""The servers that others' software is run against: zkpy, unless ZKPY_TEST_SERVER=apache."""

import os

from tests.harness.apache import QUICK_JVM
from tests.harness.cluster import APACHE, ZKPY

KIND = os.environ.get("ZKPY_TEST_SERVER", ZKPY)
if KIND not in (ZKPY, APACHE):
    raise ValueError(f"ZKPY_TEST_SERVER must be {ZKPY} or {APACHE}, not {KIND!r}")

# Keyword arguments for a Cluster. Short ticks make sessions expire promptly.
OPTIONS = {
    "kind": KIND,
    "config": {"tickTime": 500, "initLimit": 40, "syncLimit": 20, "maxSessionTimeout": 60_000},
    "flags": QUICK_JVM if KIND == APACHE else (),
}
