import itertools
import logging

from zkpy.runtime.log_limit import LogLimit


def passed(limit, at_s, text, *arguments):
    record = logging.makeLogRecord({"msg": text, "args": arguments, "created": at_s})
    return record.getMessage() if limit.filter(record) else None


def test_a_flood_of_one_kind_is_cut_and_counted_and_hides_no_other_kind():
    limit = LogLimit()
    lines = [passed(limit, 0, "Closing 10.0.0.%d: 100%% full", number) for number in range(200)]
    assert lines[0] == "Closing 10.0.0.0: 100% full"
    assert "left out" in lines[49]
    assert lines[50:] == [None] * 150
    assert passed(limit, 1, "Closing 10.0.0.1: another reason")
    assert "150 repetitive lines were left out" in passed(limit, 11, "Closing 10.0.0.7: 100% full")


def test_audit_lines_are_never_left_out():
    limit = LogLimit()
    assert all(
        limit.filter(logging.makeLogRecord({"name": "zkpy.admin.audit", "msg": "x"})) for _ in range(200)
    )


def test_a_clients_own_words_do_not_get_past_the_limit():
    limit = LogLimit()
    words = ["".join(letters) for letters in itertools.product("ghijklm", repeat=4)]
    assert sum(bool(passed(limit, 0, "no word %r", word)) for word in words) == 500
