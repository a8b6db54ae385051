"""Just enough DER to find a value in a certificate or a key, with its encoding intact."""

from typing import NamedTuple


class Element(NamedTuple):
    tag: int
    content: bytes
    encoded: bytes


def elements(data: bytes) -> list[Element]:
    """The elements that lie one after another in `data`. Raises ValueError."""
    found = []
    offset = 0
    while offset < len(data):
        tag, length = data[offset : offset + 2]
        start = offset + 2
        if length & 0x80:
            start += length & 0x7F
            length = int.from_bytes(data[offset + 2 : start])
        end = start + length
        if end > len(data) or data[offset + 1] == 0x80:
            raise ValueError("not DER")
        found.append(Element(tag, data[start:end], data[offset:end]))
        offset = end
    return found


def dotted(oid: bytes) -> str:
    arcs = [0]
    for byte in oid:
        arcs[-1] = arcs[-1] << 7 | byte & 0x7F
        if byte < 0x80:
            arcs.append(0)
    first = min(arcs[0] // 40, 2)
    return ".".join(map(str, [first, arcs[0] - 40 * first, *arcs[1:-1]]))
