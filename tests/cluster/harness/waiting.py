"""Waiting for conditions rather than for time."""

import time

# Generous, because it is spent only by a failing test and the machine may be busy.
PATIENCE_S = 30
FIRST_POLL_S = 0.02
SLOWEST_POLL_S = 0.5


def wait_until(condition, what="the condition", timeout=PATIENCE_S):
    """Returns the first true value of condition().

    It may also say "not yet" by raising: a process ends while it is looked at, a file is not there
    yet, a line is half written. The last look begins after the deadline, however late that is.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = FIRST_POLL_S
    while True:
        is_last_look = time.monotonic() > deadline
        failure = None
        try:
            last = condition()
            if last:
                return last
        except Exception as raised:
            last = failure = raised
        if is_last_look:
            raise AssertionError(f"waited {timeout} s for {what}; last saw: {last}") from failure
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


def last_moment(condition, what="the condition to end"):
    """Waits until it is false, and returns a time.monotonic() after which it was still true.

    For a deadline that the product promises: a test that looks late cannot make this later.
    """
    __tracebackhide__ = True
    start = held_at = time.monotonic()
    while True:
        now = time.monotonic()
        time.sleep(0.1)
        if not condition():
            return held_at
        held_at = now
        assert now - start < PATIENCE_S, f"waited {PATIENCE_S} s for {what}"
