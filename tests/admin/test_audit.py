import logging
from types import SimpleNamespace

import pytest

from zkpy.admin.audit import AuditLog
from zkpy.config.values import HASHLIB_NAMES
from zkpy.state.identities import Identity, digest_id
from zkpy.state.writes import Multi


@pytest.mark.parametrize("algorithm", HASHLIB_NAMES.values())
def test_a_login_with_no_colon_is_hidden(caplog, algorithm):
    identities = [Identity("digest", digest_id(text, algorithm)) for text in ("s3cret", "app:s3cret", "ops:")]
    caller = SimpleNamespace(session_id=1, identities=identities)
    submission = SimpleNamespace(caller=caller, writes=[Multi([])])
    with caplog.at_level(logging.INFO):
        AuditLog().writes(SimpleNamespace(address="127.0.0.1"), submission, [None])
    assert "\tuser=(hidden),app,ops\t" in caplog.text
    assert "s3cret" not in caplog.text
