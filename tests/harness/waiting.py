"""Waiting for a condition, in place of sleeping for a guess."""

import time

POLL_S = 0.01


def wait_for(condition, what, timeout_s=30.0):
    """Return the first true result of `condition()`, or fail with the words in `what`."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s in vain for {what}")
        time.sleep(POLL_S)
    return result
