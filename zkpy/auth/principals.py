"""From an authenticated name to the one that ACLs use: `auth_to_local`, then the host and the realm."""

import re
from typing import NamedTuple

from zkpy.config.entry import ConfigError

_PRINCIPAL = re.compile(r"([^/@]*)(?:/([^/@]*))?@([^/@]*)")
_RULE = re.compile(r"\s*(?:DEFAULT|RULE:\[(\d{1,3}):([^\]]*)](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)")


class _Rule(NamedTuple):
    parts: int
    template: str  # $0 is the realm, $1 and $2 the parts before it
    condition: re.Pattern[str]
    old: re.Pattern[str]
    new: str
    replacements_max: int  # 0 is all


class ShortNames:
    def __init__(self, rules: str, default_realm: str, remove_host: bool, remove_realm: bool) -> None:
        """Raises ConfigError."""
        self._remove_host, self._remove_realm = remove_host, remove_realm
        self._rules: list[_Rule] = []
        rest = rules.strip()
        while rest:
            match = _RULE.match(rest)
            try:
                if match is None:
                    raise re.error("expected DEFAULT or RULE:[n:format](pattern)s/old/new/")
                self._rules += [_read_rule(match)] if match[1] else _default_rules(default_realm)
            except re.error as error:
                raise ConfigError(f"security.auth_to_local: at '{rest[:80].strip()}': {error}") from None
            rest = rest[match.end() :]

    def shorten(self, name: str) -> str:
        """A name that no rule fits stays whole, so a foreign realm's user cannot pass for a local one."""
        principal = _PRINCIPAL.fullmatch(name)
        if principal is None:
            return name
        user, host, realm = principal.groups()
        short = self._apply([realm, user] if host is None else [realm, user, host])
        if not short or "/" in short or "@" in short:
            return name
        if host is not None and not self._remove_host:
            short += f"/{host}"
        return short if self._remove_realm else f"{short}@{realm}"

    def _apply(self, parts: list[str]) -> str | None:
        for rule in self._rules:
            if rule.parts == len(parts) - 1:
                text = re.sub(r"\$(\d+)", lambda number: parts[int(number[1])], rule.template)
                if rule.condition.fullmatch(text):
                    return rule.old.sub(rule.new, text, rule.replacements_max)
        return None


def _default_rules(realm: str) -> list[_Rule]:
    condition = re.compile(f".*@{re.escape(realm)}" if realm else "(?!)")
    return [_Rule(parts, "$1@$0", condition, re.compile("@.*"), "", 1) for parts in (1, 2)]


def _read_rule(match: re.Match[str]) -> _Rule:
    parts, template, condition, old, new, everywhere = match.groups()
    if any(not number or int(number[:9]) > int(parts) for number in re.findall(r"\$(\d*)", template)):
        raise re.error(f"its format may use $0 to ${parts}")

    def to_python(java: re.Match[str]) -> str:
        return f"\\g<{java[1]}>" if java[1] else java[2].replace("\\", "\\\\")

    rule = _Rule(
        int(parts),
        template,
        re.compile(".*" if condition is None else condition),
        re.compile(old or ""),
        re.sub(r"\$(\d)|\\(.)", to_python, new or ""),
        0 if everywhere else 1,
    )
    rule.old.sub(rule.new, "")  # Finds a reference to a group that does not exist.
    return rule
