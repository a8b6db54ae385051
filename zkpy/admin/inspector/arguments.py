"""Reading a request's query, and turning a request down."""

import re

from zkpy.admin.call import Call
from zkpy.wire.paths import is_valid

TEXT_CHARACTERS_MAX = 500


class RequestError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def raw_text(call: Call, name: str) -> bytes:
    return call.arguments.get(name, "").encode(errors="replace")


def text(call: Call, name: str) -> str:
    if len(value := raw_text(call, name).decode()) > TEXT_CHARACTERS_MAX:
        raise RequestError(400, f"{name} is longer than {TEXT_CHARACTERS_MAX} characters")
    return value


def path(call: Call) -> bytes:
    if not is_valid(value := raw_text(call, "path") or b"/"):
        raise RequestError(400, "path is not that of a znode, such as /app/config")
    return value


def existing_path(call: Call) -> bytes:
    if (value := path(call)) not in call.view.replica.state.znodes:
        raise RequestError(404, f"there is no znode {value.decode()}")
    return value


def count(call: Call, name: str, default: int, most: int) -> int:
    value = call.arguments.get(name, str(default))
    if not (re.fullmatch("[0-9]{1,9}", value) and 1 <= int(value) <= most):
        raise RequestError(400, f"{name} must be a number from 1 to {most}")
    return int(value)


def session_id(call: Call) -> int:
    if not re.fullmatch("(0x)?[0-9a-f]{1,16}", value := call.arguments.get("id", "").lower()):
        raise RequestError(400, "a session's id is hexadecimal, such as 0x100000a2b3c0001")
    return (int(value, 16) + 2**63) % 2**64 - 2**63
