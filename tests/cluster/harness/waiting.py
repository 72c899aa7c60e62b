"""Waiting for conditions rather than for time."""

import time

# Generous, because it is spent only by a failing test and the machine may be busy.
PATIENCE_S = 30
FIRST_POLL_S = 0.02
SLOWEST_POLL_S = 0.5


def wait_until(condition, what="the condition", timeout=PATIENCE_S):
    """Returns the first true value of condition(), which may also say "not yet" by asserting."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = FIRST_POLL_S
    while True:
        try:
            last = condition()
            if last:
                return last
        except AssertionError as failure:
            last = failure
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last saw: {last}")
        time.sleep(pause)
        pause = min(pause * 1.5, SLOWEST_POLL_S)


def holds_for(seconds, condition, what="the condition"):
    """For what must not happen: fails as soon as condition() is false."""
    __tracebackhide__ = True
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        assert condition(), f"{what} held for only {elapsed:.1f} of {seconds} s"
        if elapsed >= seconds:
            return
        time.sleep(min(seconds / 4, SLOWEST_POLL_S))
