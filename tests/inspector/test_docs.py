"""The commands in docs/inspector.md print what the page shows."""

import re
import shlex
from pathlib import Path

from tests.harness.waiting import wait_for
from tests.inspector.asking import ask, contend, hex_id, run

PAGE = Path(__file__).resolve().parents[2] / "docs" / "inspector.md"
HOLDER = "0x1a2d69befda9372"


def masked(text):
    """Less the figures, the token, the padding, and who leads."""
    text = re.sub(
        r"token=\S+|\d{4}-\d\d-\d\dT[\d:+-]+|0x\w+|[0-9a-f]{32}|follower|leader|(?<= )-(?= )", "*", text
    )
    return re.sub(" +", " ", re.sub(r"\d[\d.,]*( [kMGT]?B)?", "*", text))


def test_the_examples(make_cluster, connect):
    first, second, _ = make_cluster(3).servers
    holder, waiter = connect(first), connect(second)
    holder.create("/app", b"billing")
    holder.create("/app/config", b"pool=8")
    contend(first, holder.Lock("/app/lock", "web1"))
    contend(first, waiter.Lock("/app/lock", "web2"))
    wait_for(lambda: ask(first, "session", id=hex_id(waiter))["watches"], "the waiter's watch")
    examples = re.findall(r"^\$ zkpy (.*)\n((?:(?![$`]).*\n)*)", PAGE.read_text(), re.MULTILINE)
    assert len(examples) == 10
    holder_id = hex_id(holder)
    for command, shown in examples:
        assert masked(run(first, *shlex.split(command.replace(HOLDER, holder_id)))) == masked(shown)
