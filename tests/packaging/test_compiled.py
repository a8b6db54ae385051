"""The build that mypyc compiles passes the tests of all that it compiles. It needs a C compiler."""

import ast
import os
import pkgutil
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import zkpy

ROOT = Path(__file__).resolve().parents[2]
TESTS = (
    "tests/wire tests/state tests/sim tests/fuzz tests/testing tests/admin tests/system/test_failover.py "
    "tests/system/test_logins.py tests/system/test_refusals.py tests/system/test_sessions.py "
    "tests/system/test_tls.py tests/system/test_words.py tests/shell/test_main.py tests/inspector"
)
# Compiled code does not see a patch.
PATCH_NOTHING = "not a_broken_core_is_caught and not long_paths_share_one_limit"


def compiled_modules():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    names = project["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]["modules"]
    return {f"zkpy.{name.replace('/', '.')}": ROOT / "zkpy" / f"{name}.py" for name in names}


def compiled_classes():
    for module, path in compiled_modules().items():
        yield from (
            (module, node) for node in ast.parse(path.read_text()).body if isinstance(node, ast.ClassDef)
        )


def test_no_compiled_class_has_keywords_for_mypyc_to_drop():
    assert not [node.name for _, node in compiled_classes() if node.keywords]


def test_plain_code_inherits_only_from_compiled_classes_that_allow_it():
    for module in pkgutil.walk_packages(zkpy.__path__, "zkpy."):
        if module.name != "zkpy.__main__":
            import_module(module.name)
    compiled = compiled_modules()
    for module, node in compiled_classes():
        heirs = {heir.__module__ for heir in getattr(import_module(module), node.name).__subclasses__()}
        if any(heir.startswith("zkpy.") for heir in heirs - compiled.keys()):
            assert "allow_interpreted_subclasses" in "".join(map(ast.unparse, node.decorator_list)), node.name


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
