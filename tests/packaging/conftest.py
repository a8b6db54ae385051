import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A git repository holding the working tree as it is now, so that uncommitted work is tested too."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("needs git and a git checkout")
    folder = tmp_path_factory.mktemp("checkout")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    git = ["git", "-C", folder, *identity]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, f"--work-tree={ROOT}", "add", "--all"], check=True)
    subprocess.run([*git, "commit", "-qm", "Working tree"], check=True)
    subprocess.run([*git, "checkout-index", "--all"], check=True)
    return folder
