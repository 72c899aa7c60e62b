"""Waiting for whichever call finishes first, from asyncio or from a thread.

A client has one descriptor for this. Everyone who waits polls it, and whoever finds it readable
wakes those whose calls have finished. So there is no thread of ours between a result and its user.
"""

from __future__ import annotations

import contextlib
import math
import os
import select
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Callable

from . import _native
from ._calls import SLICE_MS
from ._native import PENDING, Call, call_peek

Waker = Callable[[int], None]  # is given the address of a call that has finished


class Watcher:
    def __init__(self, client: _native.Client) -> None:
        self._client = client
        self._descriptor = _native.descriptor(client)
        self._lock = threading.RLock()  # a signal handler or a finaliser may come back in
        self._wakers: dict[int | None, list[Waker]] = {}  # by the call's address
        self._awaiting: Counter[object] = Counter()  # tasks, by event loop

    def _wake_finished(self) -> None:
        with self._lock:
            while address := _native.next_finished(self._client, None):
                for wake in list(self._wakers.get(address, ())):
                    wake(address)

    @contextlib.contextmanager
    def _watching(self, calls: Sequence[Call], wake: Waker) -> Iterator[None]:
        watched = []
        try:
            with self._lock:
                for call in calls:
                    self._wakers.setdefault(call.value, []).append(wake)
                    watched.append(call.value)
                    _native.call_watch(call, None)
            yield
        finally:
            with self._lock:
                for address in watched:
                    self._wakers[address].remove(wake)
                    if not self._wakers[address]:
                        del self._wakers[address]

    def block(self, calls: Sequence[Call], count: int, timeout: float) -> None:
        """Until `count` of the calls have finished, or the seconds have run out."""
        deadline = time.monotonic() + timeout
        # A set, because a call is announced again whenever somebody begins to watch it.
        finished: set[int] = set()
        with _doorbell() as (bell, ring):

            def wake(address: int) -> None:
                if len(finished) < count:
                    finished.add(address)
                    if len(finished) == count:
                        ring()

            poll = select.poll()
            poll.register(self._descriptor, select.POLLIN)
            poll.register(bell, select.POLLIN)
            with self._watching(calls, wake):
                while len(finished) < count and (left := deadline - time.monotonic()) > 0:
                    poll.poll(math.ceil(min(left * 1000, SLICE_MS)))
                    self._wake_finished()

    async def finished(self, call: Call) -> None:
        if call_peek(call, 0) != PENDING:
            return
        import asyncio  # loaded by now, and slow to load for those who do not use it

        loop = asyncio.get_running_loop()
        thread = threading.get_ident()
        done = asyncio.Event()

        def wake(_address: int) -> None:
            with contextlib.suppress(RuntimeError):  # the loop was closed with this task in it
                if threading.get_ident() == thread:
                    done.set()
                else:
                    loop.call_soon_threadsafe(done.set)

        if not self._awaiting[loop]:
            loop.add_reader(self._descriptor, self._wake_finished)
        self._awaiting[loop] += 1
        try:
            with self._watching([call], wake):
                await done.wait()
        finally:
            self._awaiting[loop] -= 1
            if not self._awaiting[loop]:
                del self._awaiting[loop]
                loop.remove_reader(self._descriptor)


@contextlib.contextmanager
def _doorbell() -> Iterator[tuple[int, Callable[[], object]]]:
    """A descriptor, and a function that makes it readable."""
    bell, button = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    try:
        yield bell, lambda: os.write(button, b"!")
    finally:
        os.close(bell)
        os.close(button)
