"""The bounds on questions between members, and on how long work holds the loop."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from zkpy.admin.inspector.pacing import paced, path_chunks
from zkpy.admin.peers import NoAnswerError
from zkpy.runtime.inquiries import (
    ANSWER_BYTES_MAX,
    ANSWERS_AT_ONCE,
    QUESTION_BYTES_MAX,
    Answer,
    Inquiries,
    Question,
)
from zkpy.zab.messages import DATA


class FakeLink:
    def __init__(self, server_id):
        self.server_id, self.unlisted, self.sent, self.backlog = server_id, False, [], 0
        transport = SimpleNamespace(get_write_buffer_size=lambda: self.backlog)
        self.channels = {DATA: SimpleNamespace(closed=False, transport=transport, send=self.sent.append)}


def play(story):
    async def main():
        async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
            up = {2: FakeLink(2), 3: FakeLink(3)}
            inquiries = Inquiries(
                SimpleNamespace(up=up, loop=asyncio.get_running_loop(), spawn=tasks.create_task)
            )
            inquiries.serve(Mock())
            await story(inquiries, *up.values())

    asyncio.run(main())


async def sent(link, count):
    while len(link.sent) < count:
        await asyncio.sleep(0.001)
    return link.sent


def test_callers_share_a_question_and_only_the_member_asked_can_answer():
    async def story(inquiries, link, other):
        callers = asyncio.gather(*(inquiries.ask(2, b"?", 20) for _ in range(50)))
        serial = (await sent(link, 1))[0].serial
        inquiries.receive(other, Answer(serial, b"forged"))
        inquiries.receive(link, Answer(serial, b"true"))
        inquiries.receive(link, Answer(serial, b"again"))
        assert (set(await callers), len(link.sent)) == ({b"true"}, 1)

    play(story)


def test_each_way_of_getting_no_answer():
    async def story(inquiries, link, other):
        other.backlog = 1 << 30
        for server_id, reason in ((2, "within 0.01 s"), (3, "backed up"), (4, "no link")):
            with pytest.raises(NoAnswerError, match=reason):
                await inquiries.ask(server_id, b"?", 0.01)
        asking = asyncio.ensure_future(inquiries.ask(2, b"?", 20))
        inquiries.receive(link, Answer((await sent(link, 2))[1].serial, bytes(ANSWER_BYTES_MAX + 1)))
        with pytest.raises(NoAnswerError, match="too long"):
            await asking

    play(story)


def test_bad_questions_and_too_many_are_refused():
    async def story(inquiries, link, other):
        inquiries.receive(link, Question(0, bytes(QUESTION_BYTES_MAX + 1)))
        for serial in range(ANSWERS_AT_ONCE + 1):
            inquiries.receive(link, Question(serial, b"\xc1"))
        assert [answer.refusal for answer in await sent(link, ANSWERS_AT_ONCE + 2)] == [
            "the question is too long",
            "it is busy with other questions",
            *["it does not know the question"] * ANSWERS_AT_ONCE,
        ]

    play(story)


def test_paced_work_lets_the_loop_turn():
    async def main():
        turned = []
        asyncio.get_running_loop().call_soon(turned.append, True)

        def work():
            for _ in range(10**7):
                if turned:
                    return "interrupted"
                yield

        return await paced(work(), asyncio.Semaphore())

    assert asyncio.run(main()) == "interrupted"
    assert [len(chunk) for chunk in path_chunks([bytes(1 << 20)] * 3)] == [1, 1, 1]
