"""A certificate's subject as Java's X500Principal.getName spells it, since x509 ACLs match that text."""

import re

from zkpy.auth.der import Element, dotted, elements

# RFC 2253's. Any other attribute, an e-mail address too, is its OID and its value in hex.
_KEYWORDS = {
    "2.5.4.3": "CN",
    "2.5.4.6": "C",
    "2.5.4.7": "L",
    "2.5.4.8": "ST",
    "2.5.4.9": "STREET",
    "2.5.4.10": "O",
    "2.5.4.11": "OU",
    "0.9.2342.19200300.100.1.1": "UID",
    "0.9.2342.19200300.100.1.25": "DC",
}
_ENCODINGS = {0x0C: "utf-8", 0x1E: "utf-16-be"} | dict.fromkeys((0x13, 0x14, 0x16, 0x1B), "latin-1")
_VERSION_TAG = 0xA0


def subject_of(certificate: bytes) -> str:
    """Takes DER. Raises ValueError."""
    (whole,) = elements(certificate)
    signed, *_ = elements(whole.content)
    _serial, _algorithm, _issuer, _validity, subject, *_ = (
        field for field in elements(signed.content) if field.tag != _VERSION_TAG
    )
    names = reversed(elements(subject.content))
    return ",".join("+".join(map(_attribute, elements(name.content))) for name in names)


def _attribute(attribute: Element) -> str:
    kind, value = elements(attribute.content)
    oid = dotted(kind.content)
    if oid not in _KEYWORDS or value.tag not in _ENCODINGS:
        return f"{_KEYWORDS.get(oid, oid)}=#{value.encoded.hex()}"
    text = re.sub(r'[,=+<>#;"\\]', r"\\\g<0>", value.content.decode(_ENCODINGS[value.tag]))
    text = text.replace("\0", "\\00")
    first, last = len(text) - len(text.lstrip(" \r")), len(text.rstrip(" \r"))
    escaped = (char if first <= index < last else f"\\{char}" for index, char in enumerate(text))
    return f"{_KEYWORDS[oid]}={''.join(escaped)}"
