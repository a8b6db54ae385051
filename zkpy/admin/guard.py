"""Judging who is calling over HTTP."""

from collections.abc import Mapping
from hmac import compare_digest
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from zkpy.admin.call import Access
from zkpy.config.membership import is_loopback
from zkpy.config.model import Config
from zkpy.state.identities import digest_id


class Caller(Protocol):
    """The connection that a request came on."""

    address: str
    subject: str | None  # Of its verified certificate.
    trusted: bool  # Setting it lifts the limits on strangers' connections.


class Refusal(NamedTuple):
    status: int
    reason: str


def _equal(given: str, secret: str | None) -> bool:
    return secret is not None and compare_digest(
        given.encode(errors="replace"), secret.encode(errors="replace")
    )


def _is_trusted(config: Config, token: str | None, caller: Caller, authorization: str) -> bool:
    """No scheme is one that a browser sends by itself, so another site cannot borrow a login."""
    scheme, _, credential = authorization.encode(errors="replace").decode().partition(" ")
    match scheme.lower():
        case "bearer":
            return _equal(credential.strip(), token)
        case "digest" if config.digest_enabled:
            return _equal(digest_id(credential, config.digest_algorithm), config.super_digest)
        case "x509":
            return caller.subject is not None and caller.subject == config.x509_super_user
    return False


def _is_local(caller: Caller, headers: Mapping[str, str]) -> bool:
    """Another Host is a page whose name was pointed at loopback, and a proxy speaks for somebody else."""
    if not is_loopback(caller.address) or "Forwarded" in headers or "X-Forwarded-For" in headers:
        return False
    try:
        return is_loopback(urlsplit(f"//{headers.get('Host', '')}").hostname or "")
    except ValueError:
        return False


def access_of(config: Config, token: str | None, caller: Caller, headers: Mapping[str, str]) -> Access:
    if _is_trusted(config, token, caller, headers.get("Authorization", "")):
        return Access.TRUSTED
    return Access.LOCAL if _is_local(caller, headers) else Access.OPEN


def _may_be_cross_site(headers: Mapping[str, str]) -> bool:
    if "Sec-Fetch-Site" in headers:
        return headers["Sec-Fetch-Site"] not in ("same-origin", "none")
    if "Origin" in headers:
        return headers["Origin"].partition("://")[2] != headers.get("Host")
    # Over plain HTTP to another machine, a browser that loads an <img> sends neither.
    return headers.get("User-Agent", "").startswith("Mozilla/")


def judge(has: Access, needs: Access, changes: bool, headers: Mapping[str, str]) -> Refusal | None:
    if has < needs is Access.TRUSTED:
        if "Authorization" not in headers:
            return Refusal(401, "it needs a super user's login, or the token in dataDir")
        return Refusal(403, "the login is neither a super user's nor the token in dataDir")
    if has < needs:
        return Refusal(403, "it needs 4lw.commands.whitelist, a caller on loopback, or a super user's login")
    if changes and has < Access.TRUSTED and _may_be_cross_site(headers):
        return Refusal(403, "it changes the server, and may come from another site's page in a browser")
    return None
