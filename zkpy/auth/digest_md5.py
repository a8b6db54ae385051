"""Both sides of SASL DIGEST-MD5 (RFC 2831), with no protection of later traffic."""

import re
import secrets
from collections.abc import Mapping
from hashlib import md5
from hmac import compare_digest

from zkpy.state.identities import LoginError

CLIENT_URI = "zookeeper/zk-sasl-md5"  # service/host; the host is the realm too

_TOKEN_BYTES_MAX = 4096  # the RFC's
_DIRECTIVE = re.compile(
    rb'[\s,]*+([\w-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s,"]*+))\s*+(?:,|\Z)', re.DOTALL
)

Directives = dict[str, bytes]


class DigestAcceptor:
    def __init__(self, passwords: Mapping[str, str], uri: str = CLIENT_URI) -> None:
        self.name: str | None = None
        self._passwords = passwords
        self._uri = uri.encode()
        self._nonce = b""

    def step(self, token: bytes) -> bytes:
        realm = self._uri.partition(b"/")[2]
        if not self._nonce:
            if token:
                raise LoginError("this server expects DIGEST-MD5, which starts with an empty token")
            self._nonce = secrets.token_urlsafe(30).encode()
            return b'realm="%s",nonce="%s",charset=utf-8,algorithm=md5-sess' % (realm, self._nonce)
        sent = _parse(token, "username", "nonce", "cnonce", "nc", "digest-uri", "response")
        if (sent["nonce"], sent["nc"], sent.get("qop", b"auth")) != (self._nonce, b"00000001", b"auth"):
            raise LoginError("its nonce, nc or qop is not the one that was offered")
        if sent["digest-uri"].lower() != self._uri or sent.get("realm", realm) != realm:
            raise LoginError(f"its digest-uri or realm does not fit {self._uri.decode()}")
        # Some clients send UTF-8 without saying so.
        user = sent["username"].decode(errors="replace")
        # An unknown user costs the same work, and gets the same answer, as a wrong password.
        password = self._passwords.get(user, secrets.token_hex())
        # Java hashes Latin-1 where it can, as the RFC says. Other clients always hash UTF-8.
        for encode in (_latin_1_if_possible, _utf_8):
            response, proof = _digests(encode(user), encode(password), sent)
            if compare_digest(response, sent["response"]):
                self.name = user  # An authzid is never believed.
                return b"rspauth=" + proof
        raise LoginError(f"no account '{user[:100]}' has that password")


class DigestInitiator:
    """Its first step takes an empty token. It is `complete` once the acceptor has proved the password too."""

    def __init__(self, user: str, password: str, uri: str = CLIENT_URI) -> None:
        self.complete = False
        self._user, self._password, self._uri = user, password, uri.encode()
        self._started = False
        self._proof = b""

    def step(self, token: bytes) -> bytes | None:
        if not self._started:
            self._started = True
            return b""
        if self._proof:
            if not compare_digest(_parse(token, "rspauth")["rspauth"], self._proof):
                raise LoginError("the other side does not know the password")
            self.complete = True
            return None
        sent = {
            "username": _utf_8(self._user),
            "realm": self._uri.partition(b"/")[2],
            "nonce": _parse(token, "nonce")["nonce"],
            "cnonce": secrets.token_urlsafe(30).encode(),
            "digest-uri": self._uri,
        }
        response, self._proof = _digests(
            _latin_1_if_possible(self._user), _latin_1_if_possible(self._password), sent
        )
        quoted = [b'%s="%s"' % (key.encode(), re.sub(rb'["\\]', rb"\\\g<0>", sent[key])) for key in sent]
        return b",".join([*quoted, b"charset=utf-8,nc=00000001,qop=auth,response=" + response])


def _parse(token: bytes, *required: str) -> Directives:
    if len(token) > _TOKEN_BYTES_MAX:
        raise LoginError(f"a DIGEST-MD5 token of {len(token)} bytes, and the limit is {_TOKEN_BYTES_MAX}")
    directives: Directives = {}
    token, offset = token.rstrip(b", \t\r\n"), 0
    while offset < len(token):
        match = _DIRECTIVE.match(token, offset)
        if match is None or (key := match[1].decode().lower()) in directives:
            raise LoginError("a DIGEST-MD5 token is malformed")
        directives[key] = match[3] or re.sub(rb"(?s)\\(.)", rb"\1", match[2] or b"")
        offset = match.end()
    if missing := [key for key in required if key not in directives]:
        raise LoginError(f"a DIGEST-MD5 token lacks {missing[0]}")
    return directives


def _digests(user: bytes, password: bytes, sent: Directives) -> tuple[bytes, bytes]:
    """The initiator's `response` and the acceptor's `rspauth`."""

    def hashed(*parts: bytes) -> bytes:
        return md5(b":".join(parts)).hexdigest().encode()

    secret = md5(b":".join([user, sent.get("realm", b""), password])).digest()
    nonce, cnonce = sent["nonce"], sent["cnonce"]
    session_key = hashed(secret, nonce, cnonce, *([sent["authzid"]] if "authzid" in sent else []))
    response, proof = (
        hashed(session_key, nonce, b"00000001", cnonce, b"auth", hashed(method, sent["digest-uri"]))
        for method in (b"AUTHENTICATE", b"")
    )
    return response, proof


def _utf_8(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _latin_1_if_possible(text: str) -> bytes:
    return text.encode("latin-1") if max(text, default="") <= "\xff" else _utf_8(text)
