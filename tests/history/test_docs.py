"""The commands in docs/history.md print what the page shows."""

import re
import shlex
from pathlib import Path

from tests.harness.protocol import CLOSE_SESSION, EPHEMERAL, SEQUENTIAL, create, delete, multi, set_data

PAGE = Path(__file__).resolve().parents[2] / "docs" / "history.md"


def masked(text):
    """Less the times, the session ids and the folder."""
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+[+-][\d:]+|0x[0-9a-f]{12,} *|\S+/zkpy(?= )", "*", text)


def test_the_examples(rig):
    rig.do(create("/app"), create("/app/config", b"pool=8"), create("/app/jobs"))
    rig.do(create("/app/jobs/job-", b"resize", SEQUENTIAL), create("/app/leader", b"web1", EPHEMERAL))
    with rig.server.client() as vandal:
        vandal.ok(set_data("/app/config", b"pool=0"))
        vandal.ok(multi([delete("/app/jobs/job-0000000000"), delete("/app/jobs")]))
    rig.do(CLOSE_SESSION)
    examples = re.findall(r"^\$ zkpy (.*)\n((?:[^$`].*\n)*)", PAGE.read_text(), re.MULTILINE)
    assert len(examples) == 4
    for command, shown in examples:
        assert masked(rig.run(*shlex.split(command))) == masked(shown)
