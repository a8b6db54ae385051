"""With ZKPY_COMPILE=1, a wheel also holds the modules of the hot path compiled by mypyc."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Compile(BuildHookInterface):
    @property
    def _wanted(self) -> bool:
        return os.environ.get("ZKPY_COMPILE") == "1"

    def dependencies(self) -> list[str]:
        return [self.config["mypy"], "setuptools", *self.metadata.core.dependencies] if self._wanted else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not self._wanted or version == "editable":
            return
        # In a copy, since what it makes would hide every later change to the source beside it.
        self._copy = tempfile.TemporaryDirectory()
        folder = Path(self._copy.name)
        shutil.copytree(Path(self.root, "zkpy"), folder / "zkpy")
        shutil.copy(Path(self.root, "pyproject.toml"), folder / "types.toml")
        files = [f"zkpy/{name}.py" for name in self.config["modules"]]
        command = [sys.executable, "-m", "mypyc", "--config-file=types.toml", *files]
        subprocess.run(command, cwd=folder, env=os.environ | {"MYPYC_DEBUG_LEVEL": "0"}, check=True)
        for library in (*folder.glob("*.so"), *folder.glob("zkpy/**/*.so")):
            build_data["force_include"][str(library)] = str(library.relative_to(folder))
        build_data.update(pure_python=False, infer_tag=True)
