"""The build that mypyc compiles passes the tests of all that it compiles. It needs a C compiler."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

TESTS = (
    "tests/wire tests/state tests/sim tests/fuzz tests/testing tests/admin tests/system/test_failover.py "
    "tests/system/test_logins.py tests/system/test_refusals.py tests/system/test_sessions.py "
    "tests/system/test_tls.py tests/system/test_words.py"
)
# Compiled code does not see a patch.
PATCH_NOTHING = "not a_broken_core_is_caught and not long_paths_share_one_limit"


def test_no_compiled_class_has_keywords_for_mypyc_to_drop(checkout):
    project = tomllib.loads((checkout / "pyproject.toml").read_text())
    for name in project["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]["modules"]:
        nodes = ast.walk(ast.parse((checkout / "zkpy" / f"{name}.py").read_text()))
        assert not [node.name for node in nodes if isinstance(node, ast.ClassDef) and node.keywords], name


@pytest.mark.timeout(900)
def test_the_compiled_build_passes(checkout, tmp_path):
    venv, folder = tmp_path / "venv", tmp_path / "without-source"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = [venv / "bin" / "pip", "install", "-q", f"{checkout}[test]"]
    subprocess.run(install, env=os.environ | {"ZKPY_COMPILE": "1"}, check=True)
    assert not list(checkout.rglob("*.so"))
    assert "compiled" in subprocess.check_output([venv / "bin" / "zkpy", "version"], text=True)

    shutil.copytree(checkout, folder, ignore=lambda parent, _: ["zkpy", ".git"] * (parent == str(checkout)))
    command = [venv / "bin" / "python", "-m", "pytest", "-qx", "-k", PATCH_NOTHING, *TESTS.split()]
    subprocess.run(command, cwd=folder, check=True)
