"""A client's Java properties. It notes which were read, so that no security setting is passed over."""

import re
from collections.abc import Iterable
from typing import Any

from zkpy.config.entry import Entry
from zkpy.config.keys import Honoured, find_key
from zkpy.config.values import Kind
from zkpy.shell.security import SHARED_VARIABLE

_SECURITY = re.compile(r"ssl|tls|sasl|secur|kerberos|krb5|jaas|fips|server\.(principal|realm)", re.IGNORECASE)
# These choose among Java's classes, tune the JVM, or apply to the side that accepts.
_NO_DEMAND = re.compile(
    r"zookeeper\.(clientCnxnSocket|jaasLoginRenew)"
    r"|zookeeper\.ssl\.(quorum\..*|sslProvider|clientAuth|handshakeDetectionTimeoutMillis)"
    r"|java\.security\.egd|.*\.debug|sun\.security\.jgss\.native|javax\.security\.auth\.useSubjectCredsOnly"
)
_ADVICE = {
    "zookeeper.ssl.": "it is unknown, or zookeeper.client.secure=true is missing",
    "zookeeper.sasl.": "it is unknown, or java.security.auth.login.config is missing",
    "javax.net.ssl.": "use the zookeeper.ssl. keys",
    "ssl.": "a client's keys start with 'zookeeper.'",
    "client.": "a client's keys start with 'zookeeper.'",
}


class Properties:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = {entry.key: entry for entry in entries}
        self._unread = dict(self.entries)

    def text(self, key: str) -> str:
        self._unread.pop(key, None)
        return self.entries[key].value if key in self.entries else ""

    def value(self, key: str, kind: Kind) -> Any:
        try:
            return kind.read(text) if (text := self.text(key)) else None
        except ValueError as error:
            raise self.entries[key].bad_value(str(error)) from None

    def switch(self, key: str, default: bool) -> bool:
        """Java reads any other word as false, which would turn TLS off for a slip of the pen."""
        text = self.text(key).lower()
        if text not in ("", "true", "false"):
            raise self.entries[key].bad_value("must be true or false")
        return text == "true" if text else default

    def refuse(self, key: str, harmless: str = "false") -> None:
        """For a demand that binds a client even where the server shares the flag."""
        if self.text(key).lower() not in ("", harmless):
            raise self.entries[key].error("a security setting that zkpy's client cannot honour")

    def dismiss(self, *prefixes: str) -> None:
        """The user has switched off what these keys tune."""
        self._unread = {key: entry for key, entry in self._unread.items() if not key.startswith(prefixes)}

    def judge_the_rest(self, warnings: list[str]) -> None:
        for key, entry in self._unread.items():
            if entry.value.lower() in ("", "false"):
                continue
            if _NO_DEMAND.fullmatch(key) or _is_the_servers(entry):
                continue
            if _SECURITY.search(key):
                advice = [text for prefix, text in _ADVICE.items() if key.startswith(prefix)]
                raise entry.error("; ".join(["a security setting that would have no effect", *advice]))
            if key.startswith("zookeeper.") and entry.line:
                warnings.append(entry.remark("has no effect"))


def _is_the_servers(entry: Entry) -> bool:
    key = find_key(entry.key.removeprefix("zookeeper."))
    return entry.source == SHARED_VARIABLE and isinstance(key, Honoured)
