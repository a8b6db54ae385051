import sys

import pytest

from zkpy.storage.osdisk import OsDisk


@pytest.fixture(params=[True, False] if sys.platform == "linux" else [False], ids="exchange={}".format)
def can_exchange(request, monkeypatch):
    """Whether the filesystem can swap two names in one step."""
    if not request.param:
        monkeypatch.setattr(OsDisk, "exchange", lambda *_: False)
    return request.param
