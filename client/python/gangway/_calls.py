"""Blocking on a call, and reading its outcome."""

from __future__ import annotations

import json
import math
import threading
import time
from typing import Any, Callable

from . import _native, exceptions
from ._native import OK, PENDING, Call, call_peek, call_wait

# Python runs its signal handlers between slices, so this is how long a Ctrl-C may take.
SLICE_MS = 100

EXCEPTIONS: dict[int, type[Exception]] = {
    _native.INVALID: exceptions.InvalidError,
    _native.NOT_FOUND: exceptions.NotFoundError,
    _native.REFUSED: exceptions.RefusedError,
    _native.GONE: exceptions.GoneError,
    _native.TIMEOUT: exceptions.GetTimeoutError,
    _native.STALE: exceptions.StaleError,
    _native.UNAVAILABLE: exceptions.UnavailableError,
    _native.UNREACHABLE: exceptions.UnreachableError,
    _native.TOKEN: exceptions.TokenError,
    _native.VERSION_MISMATCH: exceptions.VersionError,
    _native.NO_MEMORY: MemoryError,
    _native.CLOSED: exceptions.ClosedError,
}

interpreter_exits = threading.Event()


class Id(str):
    """The id of a group, lease or job."""

    __slots__ = ()

    def hex(self) -> str:
        """The plain text, by the name that Ray's ids give it."""
        return str(self)


def exception_for(code: int, message: bytes) -> BaseException:
    if interpreter_exits.is_set() and threading.current_thread().daemon:
        # Such a thread is about to be cut off anyway, and this ends it without a traceback.
        return SystemExit()
    return EXCEPTIONS.get(code, exceptions.GangwayError)(message.decode(errors="replace"))


def block(call: Call, timeout: float = math.inf) -> int:
    """The call's code, which is PENDING if the seconds ran out."""
    code = call_peek(call, 0)
    if code == PENDING:
        deadline = time.monotonic() + timeout
        while code == PENDING and (left := deadline - time.monotonic()) > 0:
            code = call_wait(call, math.ceil(min(left * 1000, SLICE_MS)))
    return code


def raise_if_failed(call: Call) -> None:
    code = call_peek(call, 0)
    if code > PENDING:
        raise exception_for(code, _native.call_message(call))


def raise_unless_gone(call: Call) -> None:
    """For a call that ends something: what was refused or is forgotten is as good as ended."""
    if call_peek(call, 0) not in (OK, _native.NOT_FOUND):
        raise_if_failed(call)


def finish(call: Call) -> None:
    if block(call) != OK:
        raise_if_failed(call)


def block_or_undo(call: Call, undo: Callable[[], object]) -> None:
    """For a call that makes something, to which an interrupted caller would have no handle."""
    try:
        block(call)
    except BaseException:
        undo()
        raise


def answer(call: Call) -> Any:
    """Blocks, and gives the call's result."""
    finish(call)
    document = _native.call_json(call)
    if document is None:
        raise MemoryError
    return json.loads(document)


def exact_match(call: Call, name: str, noun: str) -> dict[str, Any]:
    """The result of a `show`, unless it took the name for the start of some other's id."""
    if block(call) not in (_native.NOT_FOUND, _native.REFUSED):
        view: dict[str, Any] = answer(call)
        in_array = f"{view['array_id']}.{view['array_index']}" if view.get("array_id") else None
        if name in (view["name"], view["id"], in_array):
            return view
    raise exceptions.NotFoundError(f"no {noun} has the name or id {name!r:.200}")


def floats(amounts: dict[str, float]) -> dict[str, float]:
    """JSON gives whole amounts as int, and Ray gives them as float."""
    return {name: float(amount) for name, amount in amounts.items()}
