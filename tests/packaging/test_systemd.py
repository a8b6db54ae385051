import shutil
import subprocess
from pathlib import Path

import pytest

UNIT = Path(__file__).resolve().parents[2] / "conf" / "zkpy.service"

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def complaints(unit):
    """It exits 0 for a line that it merely ignores, so what it prints about the unit counts too."""
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    return done.returncode or [line for line in done.stderr.splitlines() if unit.name in line]


def test_systemd_accepts_the_unit_and_would_notice_a_mistake(tmp_path):
    assert not complaints(UNIT)
    (tmp_path / UNIT.name).write_text(UNIT.read_text().replace("Restart=", "Restrat="))
    assert complaints(tmp_path / UNIT.name)
