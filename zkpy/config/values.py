"""The kinds of value that keys take: how each is read from text and shown again.

Reading raises ValueError where ZooKeeper would refuse to start. Where ZooKeeper would quietly carry on
with something else, it raises Misread: a file that works today keeps its meaning, and gains a warning.
"""

import re
from collections.abc import Callable
from ipaddress import IPv6Address
from typing import Any, NamedTuple

from zkpy.config.model import Secret

INT_MAX = 2**31 - 1
LONG_MAX = 2**63 - 1


class Misread(Exception):
    """The text does not mean what it seems to. `value` is in force; None leaves the default."""

    def __init__(self, cause: str, value: object = None) -> None:
        super().__init__(cause)
        self.value = value


class Kind(NamedTuple):
    read: Callable[[str], Any]  # None leaves the default
    show: Callable[[Any], str] = str
    is_path: bool = False


def quoted(text: str) -> str:
    return f"'{text}'" if len(text) <= 80 else f"'{text[:80]}...'"


def read_number(text: str, least: int = 0, most: int = INT_MAX) -> int:
    # int() alone would take "1_000" and other scripts' digits.
    if not re.fullmatch(r"[+-]?[0-9]{1,30}", text):
        raise ValueError(f"{quoted(text)} is not a whole number")
    if not least <= int(text) <= most:
        raise ValueError(f"{text} is not between {least} and {most}")
    return int(text)


def read_port(text: str) -> int:
    return read_number(text, 1, 65535)


def read_id(text: str) -> int:
    return read_number(text, 0, LONG_MAX)


def read_host(text: str) -> str:
    """A name or a literal, without the brackets of IPv6."""
    host = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    try:
        if ":" in host:
            if not re.fullmatch(r"[\w.-]*", IPv6Address(host).scope_id or ""):
                raise ValueError
        elif not re.fullmatch(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?", host):
            raise ValueError
        host.encode("idna")  # As every look-up does. Its UnicodeError is a ValueError.
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a host name or an IP address") from None
    return host


def number(least: int = 0, *, unset: int | None = None) -> Kind:
    """A decimal number. `unset` is the one that asks for the default."""
    return Kind(lambda text: None if text == str(unset) else read_number(text, least))


def loose_number(least: int = 0, most: int = INT_MAX) -> Kind:
    """A number as Java reads a system property: hex and octal too, and the default if it is bad."""

    def read(text: str) -> int:
        if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
            text = str(int(text, 16))
        elif re.fullmatch(r"0[0-7]{1,22}", text):
            text = str(int(text, 8))
        try:
            return read_number(text, least, most)
        except ValueError as error:
            raise Misread(f"{error}, so the default applies") from None

    return Kind(read)


def choice(*words: str) -> Kind:
    def read(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"{quoted(text)} is not {' or '.join(words)}")
        return text.lower()

    return Kind(read)


def optional(kind: Kind) -> Kind:
    """An empty value leaves the default, as templates leave unused keys empty."""
    return kind._replace(read=lambda text: kind.read(text) if text else None)


def yes_no(*, otherwise: bool) -> Kind:
    """Exactly `yes` or `no`; any other text means `otherwise`."""

    def show(value: bool) -> str:
        return "yes" if value else "no"

    def read(text: str) -> bool:
        if text not in ("yes", "no"):
            raise Misread(f"{quoted(text)} is not yes or no, and counts as {show(otherwise)}", otherwise)
        return text == "yes"

    return Kind(read, show)


def _show_boolean(value: bool) -> str:
    return "true" if value else "false"


def _read_boolean(text: str) -> bool:
    return bool(choice("true", "false").read(text) == "true")


def _read_loose_boolean(text: str) -> bool:
    try:
        return _read_boolean(text)
    except ValueError as error:
        raise Misread(f"{error}, and counts as false", False) from None


def _read_switch(text: str) -> bool:
    if not text:
        raise Misread("is empty, so the default applies; write true or false")
    return _read_boolean(text)


def _read_peer_secret(text: str) -> Secret:
    if not text:
        raise ValueError("the secret is empty; to do without one, remove the key")
    return Secret(text)


def _read_path(text: str) -> str:
    if not text:
        raise ValueError("the path is empty")
    # Surrogates other than these stand for no byte, so no file can have them in its name.
    if re.search("[\x00-\x1f\x7f\ud800-\udc7f\udd00-\udfff]", text):
        raise ValueError(
            f"{quoted(text)} holds a control character; a backslash starts an escape, so write / or \\\\"
        )
    if text.startswith(("~", '"', "'")) or "$" in text:
        raise Misread(f"{quoted(text)} is taken literally: quotes, ~ and $ mean nothing here", text)
    return text


def _read_retain_count(text: str) -> int:
    count = read_number(text, -INT_MAX)
    if count < 3:
        raise Misread(f"raised from {count} to 3, the fewest snapshots that are kept", 3)
    return count


def _read_kibibytes(text: str) -> int | None:
    kibibytes: int = loose_number(-LONG_MAX, LONG_MAX // 1024).read(text)
    return kibibytes * 1024 if kibibytes > 0 else None


def _read_compression(text: str) -> str | None:
    if text.lower() not in ("", "gz", "snappy"):
        raise Misread(f"{quoted(text)} is not gz or snappy, so nothing is compressed")
    return text.lower() or None


def _read_words(text: str) -> frozenset[str]:
    words = frozenset(word.strip() for word in text.split(",")) - {""}
    if odd := sorted(word for word in words if not re.fullmatch(r"[a-z]{4}|\*", word)):
        cause = f"{quoted(odd[0])} is not a four-letter word; write a list with commas, or *"
        raise Misread(cause, words.difference(odd))
    return words


def _read_super_digest(text: str) -> str | None:
    if text and not re.fullmatch(r"[^:]*:[A-Za-z0-9+/]{27,}=*", text):
        raise Misread("not of the form user:base64(hash), so no login can match it", text)
    return text or None


def _read_names(text: str) -> tuple[str, ...] | None:
    return tuple(name for part in text.split(",") if (name := part.strip())) or None


def _read_jaas_path(text: str) -> str:
    # Java takes a URL too, and a second = to mean "this file alone".
    return _read_path(re.sub(r"^=?(?:file:(?://)?)?", "", text))


_PROVIDED_SCHEMES = {
    f"org.apache.zookeeper.server.auth.{name}AuthenticationProvider": name.lower()
    for name in ("SASL", "X509", "Ensemble", "Digest", "IP")
}


def _read_provider(text: str) -> str:
    if text not in _PROVIDED_SCHEMES:
        known = "ZooKeeper's own for SASL, X509, Ensemble, Digest and IP"
        raise ValueError(f"zkpy cannot run the Java class {quoted(text)}; it has {known}")
    return _PROVIDED_SCHEMES[text]


PROMETHEUS_PROVIDER = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
_DEFAULT_PROVIDER = "org.apache.zookeeper.metrics.impl.DefaultMetricsProvider"


def _read_metrics_provider(text: str) -> bool:
    if text not in (PROMETHEUS_PROVIDER, _DEFAULT_PROVIDER, _DEFAULT_PROVIDER.replace("Default", "Null")):
        raise ValueError(f"zkpy cannot run the Java class {quoted(text)}; it has {PROMETHEUS_PROVIDER}")
    return text == PROMETHEUS_PROVIDER


def _read_url_path(text: str) -> str:
    if not re.fullmatch(r"(?:/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)+/?", text):
        raise ValueError(f"{quoted(text)} is not a path such as /commands")
    return text.rstrip("/")


HASHLIB_NAMES = {
    "SHA1": "sha1",
    "MD5": "md5",
    **{f"SHA-{bits}": f"sha{bits}" for bits in (224, 256, 384, 512)},
    **{f"SHA3-{bits}": f"sha3_{bits}" for bits in (224, 256, 384, 512)},
}


def _read_digest_algorithm(text: str) -> str:
    wanted = "SHA1" if text.upper() == "SHA" else text.upper().replace("-", "")
    for java_name, hashlib_name in HASHLIB_NAMES.items():
        if java_name.replace("-", "") == wanted:
            return hashlib_name
    raise ValueError(f"{quoted(text)} is not one of {', '.join(HASHLIB_NAMES)}")


BOOLEAN = Kind(_read_boolean, _show_boolean)
LOOSE_BOOLEAN = Kind(_read_loose_boolean, _show_boolean)
PORT_OR_UNSET = Kind(lambda text: None if text == "0" else read_port(text))
LIMIT = Kind(lambda text: max(0, read_number(text, -INT_MAX)))  # 0 is unlimited
BACKLOG = Kind(lambda text: LIMIT.read(text) or None)
PORT_OR_ANY = Kind(lambda text: read_number(text, 0, 65535))
URL_PATH = Kind(_read_url_path)
METRICS_PROVIDER = Kind(_read_metrics_provider, lambda on: PROMETHEUS_PROVIDER if on else _DEFAULT_PROVIDER)
SERVER_ID = Kind(read_id)
BIND_ADDRESS = Kind(read_host, lambda host: host or "0.0.0.0")
PATH = Kind(_read_path, is_path=True)
FILE = optional(PATH)
JAAS_FILE = optional(Kind(_read_jaas_path, is_path=True))
SWITCH = Kind(_read_switch, _show_boolean)  # strict, since a mistyped "true" must not leave a door open
TEXT = optional(Kind(str))
NAMES = Kind(_read_names, ",".join)
SECRET = optional(Kind(Secret, repr))
PEER_SECRET = Kind(_read_peer_secret, repr)
PROVIDER = optional(Kind(_read_provider))
STORE_TYPE = optional(choice("jks", "pkcs12", "pem"))
RETAIN_COUNT = Kind(_read_retain_count)
PURGE_INTERVAL = Kind(lambda text: read_number(text, -INT_MAX) > 0, lambda purge: str(int(purge)))
KIBIBYTES = Kind(_read_kibibytes, lambda size_bytes: str(size_bytes // 1024))
COMPRESSION = Kind(_read_compression)
WORDS = Kind(_read_words, lambda words: ",".join(sorted(words)))
SUPER_DIGEST = Kind(_read_super_digest, lambda _: "(hidden)")
DIGEST_ALGORITHM = Kind(_read_digest_algorithm, {v: k for k, v in HASHLIB_NAMES.items()}.__getitem__)
