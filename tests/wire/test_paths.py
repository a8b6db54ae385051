import pytest

from zkpy.wire import paths


@pytest.mark.parametrize("path", ["/", "/a", "/a b/...", "/.a/a.", "/\uf900", "/\xa0", "/\ud7ff", "/\uffef"])
def test_valid(path):
    assert paths.is_valid(path.encode())


@pytest.mark.parametrize(
    "path",
    [
        "",
        "a",
        "/a/",
        "//",
        "/a//b",
        "/.",
        "/a/../b",
        "/\0",
        "/a\n",
        "/\x7f",
        "/\x9f",
        "/\uf8ff",
        "/\ufff0",
        "/😀",
    ],
)
def test_invalid(path):
    assert not paths.is_valid(path.encode())


@pytest.mark.parametrize("path", [b"/\xff", b"/\xed\xa0\x80", b"/\xc0\xaf"])
def test_broken_utf8_is_invalid(path):
    assert not paths.is_valid(path)
