"""Results that come later: one at a time (Future), or one after another (Feed)."""

from __future__ import annotations

import abc
import time
from collections import deque
from collections.abc import Generator, Sequence
from typing import Any, Callable, Generic, TypeVar, overload

from . import _calls, _convert
from ._connection import Connection
from ._native import OK, PENDING, Call, call_peek
from .exceptions import GetTimeoutError, InvalidError

T = TypeVar("T")
FeedT = TypeVar("FeedT", bound="Feed[Any]")

# How long a wait that has run out goes on, to learn from the coordinator why it did.
REASON_PATIENCE_S = 1.0


class Future(Generic[T]):
    """Block on it with result() or gangway.get(), or await it. Any thread may, any number of times.

    Giving up on it, by a timeout, Ctrl-C or a cancelled task, undoes nothing.
    """

    __slots__ = ("_call", "_connection", "_outcome", "_show")

    def __init__(
        self,
        connection: Connection,
        call: Call,
        outcome: Callable[[Call], T],
        show: Callable[[], Call] | None = None,
    ) -> None:
        """`outcome` reads the finished call, and `show` asks for the group or job it waits for."""
        self._connection = connection
        self._call = call
        self._outcome = outcome
        self._show = show

    def done(self) -> bool:
        return call_peek(self._call, 0) != PENDING

    def result(self, timeout: float | None = None) -> T:
        """Raises GetTimeoutError, with the reason for the wait, after `timeout` seconds."""
        return self._result_within(_convert.seconds(timeout))

    def _result_within(self, timeout: float) -> T:
        if _calls.block(self._call, timeout) == PENDING:
            reason = self._reason()
            if not self.done():
                raise GetTimeoutError(f"the time ran out: {reason}")
        return self._outcome(self._call)

    def _reason(self) -> str:
        if self._show and not self._connection.outage():
            shown = self._show()
            if _calls.block(shown, REASON_PATIENCE_S) == OK:
                view = _calls.answer(shown)
                state = f"{view['name'] or view['id']} is {view['state']}"
                return f"{state}: {view['reason']}" if view["reason"] else state
        return self._connection.outage() or "the coordinator has not answered yet"

    def __await__(self) -> Generator[Any, None, T]:
        yield from self._connection.watcher.finished(self._call).__await__()
        return self._outcome(self._call)

    def __repr__(self) -> str:
        return f"<gangway.Future {'done' if self.done() else 'pending'}>"


def _check_futures(futures: Sequence[Future[T]]) -> None:
    if not isinstance(futures, (list, tuple)) or not all(isinstance(f, Future) for f in futures):
        raise _convert.refuse("futures", "a list of what calls such as pg.ready() give", futures)


@overload
def get(futures: Future[T], *, timeout: float | None = None) -> T: ...


@overload
def get(futures: Sequence[Future[T]], *, timeout: float | None = None) -> list[T]: ...


def get(futures: Future[T] | Sequence[Future[T]], *, timeout: float | None = None) -> T | list[T]:
    """The result of a future, or of each in a list. `timeout` bounds the whole."""
    if isinstance(futures, Future):
        return futures.result(timeout)
    _check_futures(futures)
    deadline = time.monotonic() + _convert.seconds(timeout)
    return [future._result_within(deadline - time.monotonic()) for future in futures]


def wait(
    futures: Sequence[Future[T]], *, num_returns: int = 1, timeout: float | None = None
) -> tuple[list[Future[T]], list[Future[T]]]:
    """Gives `num_returns` futures that are done, or fewer after `timeout`, and then the rest."""
    _check_futures(futures)
    if not futures:
        return [], []
    num_returns = _convert.integer(num_returns, "num_returns", 1, len(futures))
    if len({future._call.value for future in futures}) < len(futures):
        raise InvalidError("a future is in the list twice")
    timeout = _convert.seconds(timeout)
    pending = [future for future in futures if not future.done()]
    missing = num_returns - (len(futures) - len(pending))
    if missing > 0:
        # Those of an earlier connection have all finished, so these share one.
        calls = [future._call for future in pending]
        pending[0]._connection.watcher.block(calls, missing, timeout)
    done: list[Future[T]] = []
    rest: list[Future[T]] = []
    for future in futures:
        (done if len(done) < num_returns and future.done() else rest).append(future)
    return done, rest


class Feed(abc.ABC, Generic[T]):
    """Read it with `for`, `async for` or next(timeout). A read that is given up loses nothing."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._items: deque[T] = deque()
        self._asked: Call | None = None
        self._ended = False

    @abc.abstractmethod
    def _ask(self) -> Call:
        """Starts the call that brings more."""

    @abc.abstractmethod
    def _take(self, call: Call) -> None:
        """Adds what that call brought to the items, and notes the end."""

    def _needed(self) -> Call | None:
        """The call to wait for, or None when there is an item or will be no more."""
        while not self._items and not self._ended:
            if self._asked is None:
                self._asked = self._ask()
            if call_peek(self._asked, 0) == PENDING:
                return self._asked
            call, self._asked = self._asked, None
            _calls.raise_if_failed(call)
            self._take(call)
        return None

    def next(self, timeout: float | None = None) -> T | None:
        """The next item, or None after the last. Raises GetTimeoutError if none comes in time."""
        deadline = time.monotonic() + _convert.seconds(timeout)
        while call := self._needed():
            if _calls.block(call, deadline - time.monotonic()) == PENDING:
                reason = self._connection.outage() or "nothing new has come"
                raise GetTimeoutError(f"the time ran out: {reason}")
        return self._items.popleft() if self._items else None

    def __iter__(self: FeedT) -> FeedT:
        return self

    def __next__(self) -> T:
        if (item := self.next()) is None:
            raise StopIteration
        return item

    def __aiter__(self: FeedT) -> FeedT:
        return self

    async def __anext__(self) -> T:
        while call := self._needed():
            await self._connection.watcher.finished(call)
        if not self._items:
            raise StopAsyncIteration
        return self._items.popleft()
