"""Lets `for group in groups: group.wait()` share round trips.

When one wait has succeeded, the coordinator is asked about the next groups that this process made
and has not waited for. Their own waits use those answers if they come at once. The price is that
such a wait's True may be FRESH_S old; a False, or an error, always comes from a call of its own.
"""

from __future__ import annotations

import itertools
import threading
import time
from collections import OrderedDict

from . import _calls, _native

FRESH_S = 0.05
MAX_ASKED_AT_ONCE = 256
MAX_UNASKED = 65536
MAX_PASSED = MAX_ASKED_AT_ONCE // 2


class Lookahead:
    def __init__(self, client: _native.Client) -> None:
        self._client = client
        self._lock = threading.RLock()  # so that no question slips in behind forget()
        self._unasked: OrderedDict[bytes, int] = OrderedDict()  # each with its place in line
        self._places = itertools.count()
        self._asked: dict[bytes, _native.Call] = {}
        self._stale_at = 0.0

    def add(self, id: bytes) -> None:
        with self._lock:
            if len(self._unasked) >= MAX_UNASKED:
                self._unasked.popitem(last=False)
            self._unasked[id] = next(self._places)

    def forget(self, id: bytes) -> None:
        with self._lock:
            self._unasked.pop(id, None)
            self._asked.pop(id, None)

    def is_ready(self, id: bytes, timeout: float) -> bool:
        """Uses up the answer about this group. False if there is no fresh one that says so."""
        with self._lock:
            if (place := self._unasked.pop(id, None)) is not None:
                self._drop_before(place - MAX_PASSED)
            call = self._asked.pop(id, None)
            fresh_for = self._stale_at - time.monotonic()
        if call is None or fresh_for <= 0:
            return False
        return _calls.block(call, min(fresh_for, timeout)) == _native.OK

    def _drop_before(self, place: int) -> None:
        """Groups that the program has left far behind would crowd out those that come next."""
        while next(iter(self._unasked.values()), place) < place:
            self._unasked.popitem(last=False)

    def ask(self) -> None:
        with self._lock:
            if not self._unasked or (self._asked and time.monotonic() < self._stale_at):
                return
            self._asked.clear()
            self._stale_at = time.monotonic() + FRESH_S
            while self._unasked and len(self._asked) < MAX_ASKED_AT_ONCE:
                id, _ = self._unasked.popitem(last=False)
                self._asked[id] = _native.group_wait(self._client, id, round(FRESH_S * 1000), 0)
