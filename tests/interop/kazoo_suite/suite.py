"""Installs kazoo's own tests from its wheel into build/, and runs them unmodified.

Their harness listens on fixed ports of all addresses, and a few of them dial out. So each module runs in a
network namespace of its own, with only loopback. They mostly sleep, so several run at once.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tests.harness import apache
from tests.harness.apache import QUICK_JVM
from tests.harness.cluster import APACHE, ZKPY

HERE = Path(__file__).parent
CACHE = apache.CACHE.parent / "kazoo"
# Some tests give a restarted server five seconds, which a JVM overruns on a busy machine.
MODULES_AT_ONCE = {ZKPY: 6, APACHE: 1}
TEST_TIMEOUT_S = 120
MODULE_TIMEOUT_S = 450
# The servers die with the process namespace, however pytest ends.
ISOLATED = ["unshare", "--net", "--pid", "--kill-child", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


class Result(NamedTuple):
    outcome: str  # passed, or JUnit's failure, error or skipped
    detail: str


def install():
    """The folder of a virtual environment that has requirements.txt."""
    requirements = HERE / "requirements.txt"
    venv = CACHE / hashlib.sha256(sys.version.encode() + requirements.read_bytes()).hexdigest()[:16]
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (venv / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
            subprocess.run([venv / "bin/python", "-m", "pip", "install", "-qr", requirements], check=True)
            (venv / "installed").touch()
    return venv


def run(kind, folder, pattern="test_*"):
    """The Result of each test, by `module.Class.test`. Logs go to `folder`, in a folder for each module."""
    venv = install()
    environment = _environment(kind)
    modules = venv.glob(f"lib/*/site-packages/kazoo/tests/{pattern}.py")
    # The gevent and eventlet modules are small, but inherit the tests of the largest.
    slow_first = sorted(modules, key=lambda m: ("event" not in m.stem, -m.stat().st_size))
    with ThreadPoolExecutor(MODULES_AT_ONCE[kind]) as pool:
        runs = [pool.submit(_run_module, venv, m, folder / m.stem, environment) for m in slow_first]
    return {name: result for each in runs for name, result in each.result().items()}


def _environment(kind):
    environment = {
        "PATH": f"{HERE}:{os.environ['PATH']}",
        "CI": "true",  # Or the test of the server's version is skipped.
        "ZOOKEEPER_VERSION": apache.VERSION,
        "ZOOKEEPER_CLASSPATH": "unused",
        "ZKPY_PYTHON": sys.executable,
    }
    if kind == APACHE:
        environment |= {
            "REAL_JAVA": shutil.which("java"),
            "ZOOKEEPER_CLASSPATH": apache.classpath(*apache.ZOOKEEPER),
            "JDK_JAVA_OPTIONS": " ".join([*QUICK_JVM, "-Dzookeeper.admin.enableServer=false"]),
        }
    return environment


def _run_module(venv, module, folder, environment):
    folder.mkdir(parents=True)
    report, output = folder / "report.xml", folder / "pytest.log"
    options = [f"--config-file={os.devnull}", f"--rootdir={module.parent}", "-p", "no:cacheprovider", "-v"]
    options += [f"--timeout={TEST_TIMEOUT_S}", f"--junit-xml={report}"]
    with output.open("wb") as log:
        subprocess.run(
            [*ISOLATED, venv / "bin/python", "-m", "pytest", *options, module],
            cwd=folder,
            env=environment | {"TMPDIR": str(folder), "SERVER_LOG": str(folder / "servers.log")},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            timeout=MODULE_TIMEOUT_S,
        )
    if not report.exists():
        raise RuntimeError(f"pytest left no report of {module.name}:\n{output.read_text()}")
    return _read_report(report)


def _read_report(report):
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        results.setdefault(name, Result("passed", ""))
        for mishap in case:
            if mishap.tag in ("failure", "error", "skipped"):
                results[name] = Result(mishap.tag, mishap.text or "")
    return results
