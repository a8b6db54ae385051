import pytest

from zkpy.runtime.channel import GREETING_BYTES_MAX, FrameError, Frames

BODIES = [b"one", b"", b"\0\0\0\1", b"x" * GREETING_BYTES_MAX, b"last"]


def framed(*bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


def cut(*pieces):
    frames = Frames()
    return [list(frames.feed(piece)) for piece in pieces]


def test_whole():
    assert cut(framed(*BODIES)) == [BODIES]


def test_bytewise_each_frame_comes_with_its_last_byte():
    expected = []
    for body in BODIES:
        expected += [[]] * (3 + len(body)) + [[body]]
    assert cut(*(bytes([byte]) for byte in framed(*BODIES))) == expected


@pytest.mark.parametrize("size", range(len(framed(b"tail"))))
def test_a_tail_is_kept_for_the_next_frame(size):
    tail = framed(b"tail")
    assert cut(framed(b"one") + tail[:size], tail[size:] + framed(b"")) == [[b"one"], [b"tail", b""]]


@pytest.mark.parametrize("length", [GREETING_BYTES_MAX + 1, 2**31, 2**32 - 1])
def test_a_length_over_the_limit_is_refused_before_its_body(length):
    with pytest.raises(FrameError, match=f"{length} bytes"):
        cut(length.to_bytes(4)[:2], length.to_bytes(4)[2:])


def test_a_raised_limit_holds_for_the_rest_of_the_same_piece():
    frames, large = Frames(), bytes(GREETING_BYTES_MAX + 1)
    bodies = frames.feed(framed(b"greeting", large))
    assert next(bodies) == b"greeting"
    frames.bytes_max = len(large)
    assert list(bodies) == [large]
