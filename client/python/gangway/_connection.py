"""This process's connection to the cluster, from init() to shutdown(), exit or fork."""

from __future__ import annotations

import atexit
import os
import sys
import threading

from . import _calls, _convert, _native
from ._convert import Word
from ._lookahead import Lookahead
from ._watcher import Watcher
from .exceptions import RefusedError


class Connection:
    """What init() gives. As a context manager, it shuts down on the way out."""

    def __init__(self, options: _native.Options) -> None:
        error = _native.Error()
        self.client = _native.open_client(options, error)
        if not self.client:
            raise _calls.exception_for(error.code, error.message)
        self.watcher = Watcher(self.client)
        self.lookahead = Lookahead(self.client)
        self.address = _native.address(self.client).decode()
        _calls.finish(_native.ping(self.client))

    def outage(self) -> str | None:
        """Why the coordinator does not answer at present, or None if it does."""
        why = _native.Error()
        return None if _native.connected(self.client, why) else why.message.decode(errors="replace")

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        if _current is self:
            shutdown()

    def __repr__(self) -> str:
        return f"Connection({self.address!r})"


_lock = threading.RLock()  # a signal handler may call shutdown()
_current: Connection | None = None
# Once the user has chosen a cluster or left one, connecting to the saved one would be a surprise.
_connects_by_itself = True
_connected_in: int | None = None  # this process, or one that it was forked from


def init(
    address: str | None = None,
    *,
    token: str | None = None,
    token_file: Word | None = None,
    timeout: float | None = None,
    ignore_reinit_error: bool = False,
) -> Connection:
    """Connects to a running cluster. What is not stated is found as the command finds it.

    `timeout` bounds only this first connection: later outages are ridden out, however long.
    """
    global _connects_by_itself
    options = _native.Options(
        None if address is None else _convert.text(address, "address"),
        None if token is None else _token(token),
        None if token_file is None else _convert.word(token_file, "token_file"),
        _convert.spec_milliseconds(timeout, "timeout"),
    )
    with _lock:
        if _current and not ignore_reinit_error:
            raise RefusedError(
                f"already connected to {_current.address}: call gangway.shutdown() first, or pass "
                "ignore_reinit_error=True"
            )
        _connects_by_itself = False
        return _current or _connect(options)


def _token(token: str) -> bytes:
    try:
        return _convert.text(token, "token")
    except ValueError:
        raise _convert.refuse("token", "a str without NUL", type(token)) from None


def _connect(options: _native.Options) -> Connection:
    global _current, _connected_in
    _current = connection = Connection(options)
    _connected_in = os.getpid()
    if "multiprocessing.util" in sys.modules:
        # Its forked workers leave by os._exit(), which skips atexit.
        sys.modules["multiprocessing.util"].Finalize(None, _end_worker, exitpriority=-sys.maxsize)
    return connection


def current() -> Connection:
    if connection := _current:
        return connection
    with _lock:
        is_forked = _connected_in not in (None, os.getpid())  # then the library has the reason
        if not (_current or _connects_by_itself or is_forked):
            raise _calls.exception_for(_native.CLOSED, b"not connected: call gangway.init() first")
        return _current or _connect(_native.Options())


def is_initialized() -> bool:
    return _current is not None


def shutdown() -> None:
    """Ends the groups, leases and jobs of this process that are not detached, and disconnects."""
    global _current, _connects_by_itself
    with _lock:
        connection, _current = _current, None
        _connects_by_itself = False
    if connection:
        _native.disconnect(connection.client)


def _end_worker() -> None:
    is_worker = sys.modules["multiprocessing"].parent_process() is not None
    others = set(threading.enumerate()) - {threading.current_thread()}
    if is_worker and all(thread.daemon for thread in others):
        _end_interpreter()


def _end_interpreter() -> None:
    _calls.interpreter_exits.set()
    if _current:
        shutdown()


def _forget_in_child() -> None:
    """The library leaves the parent's client alone here, and refuses a new one with the reason."""
    global _lock, _current
    _lock, _current = threading.RLock(), None


atexit.register(_end_interpreter)
os.register_at_fork(after_in_child=_forget_in_child)
