"""The scripts in a fresh clone make their own .venv. These tests need a package index."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def run(checkout, tmp_path):
    clone = tmp_path / "fresh clone"
    subprocess.run(["git", "clone", "-q", checkout, clone], check=True)

    def run(script, *arguments, **environ):
        environ = os.environ | {"ZKPY_PYTHON": ""} | environ
        command = [clone / "bin" / script, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True)

    return run


def test_after_a_failed_attempt_three_at_once_install_once(run):
    offline = run("zkServer.sh", "version", PIP_NO_INDEX="1", PIP_FIND_LINKS="")
    assert offline.returncode == 1
    assert "Could not install" in offline.stderr
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run("zkServer.sh", "version"), range(3)))
    assert all(result.stdout.startswith("Apache ZooKeeper, version") for result in results), results
    assert sum("Installing" in result.stderr for result in results) == 1


def test_bin_test_installs_pytest_and_leaves_out_these_tests(run):
    result = run("test", "--collect-only", "-q")
    assert "tests/config/" in result.stdout, result
    assert "tests/packaging/" not in result.stdout
    assert "tests/packaging/" in run("test", "--collect-only", "-q", "tests/packaging").stdout
