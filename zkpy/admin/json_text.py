"""JSON in the AdminServer's layout, made piece by piece. Scripts grep it, blanks and all."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.json import encode


class Pairs(NamedTuple):
    """An object whose members are made on demand. Those with no value are left out."""

    items: Iterable[tuple[object, object | None]]


def json_pieces(value: object, indent: str = "") -> Iterator[str]:
    if isinstance(value, dict | Pairs):
        lazy = isinstance(value, Pairs)
        inner, opening = f"{indent}  ", "{"
        for key, member in value.items if isinstance(value, Pairs) else value.items():
            if lazy and member is None:
                yield ""
                continue
            yield f"{opening}\n{inner}{_scalar(str(key))} : "
            yield from json_pieces(member, inner)
            opening = ","
        yield "{ }" if opening == "{" else f"\n{indent}}}"
    elif isinstance(value, list | Iterator):
        opening = "[ "
        for item in value:
            if isinstance(item, str | int):
                yield opening + _scalar(item)
            else:
                yield opening
                yield from json_pieces(item, indent)
            opening = ", "
        yield "[ ]" if opening == "[ " else " ]"
    else:
        yield _scalar(value)


def _scalar(value: object) -> str:
    # A file's name can hold bytes that are no text.
    return encode(value.encode(errors="replace").decode() if isinstance(value, str) else value).decode()
