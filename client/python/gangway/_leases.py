"""Leases without a process, for frameworks that start their own workers."""

from __future__ import annotations

import functools
import time
from typing import Any, Callable

from . import _calls, _native
from ._calls import Id
from ._connection import Connection
from ._futures import REASON_PATIENCE_S, Future
from ._native import Call

# How long past the timeout a coordinator goes on taking room that it has found, and a little more.
TAKING_S = 5.0


class Lease:
    """Resources of one bundle, held until release(), the end of a `with`, or shutdown()."""

    def __init__(
        self,
        connection: Connection,
        acquisition: Call,
        answer: Callable[[Call], dict[str, Any]],
        timeout: float,
    ) -> None:
        # The coordinator ends the wait and says why. This is for when it is away.
        self._deadline = time.monotonic() + timeout + REASON_PATIENCE_S
        self._connection = connection
        self._acquisition = acquisition
        self._answer = answer
        self._id = _native.call_id(acquisition)
        if not self._id:  # the library refused it
            _calls.raise_if_failed(acquisition)
        self._show = functools.partial(_native.job_show, connection.client, self._id)
        self._loss: Future[str] | None = None

    @property
    def id(self) -> Id:
        return Id(self._id.decode())

    @property
    def node(self) -> str:
        """The node's name. Like the next three, it blocks until the lease is granted."""
        return str(self._answer(self._acquisition)["node"])

    @property
    def address(self) -> str:
        """Where other nodes reach its node."""
        return str(self._answer(self._acquisition)["address"])

    @property
    def bundle_index(self) -> int:
        return int(self._answer(self._acquisition)["bundle_index"])

    @property
    def devices(self) -> dict[str, list[str]]:
        """The instances that it holds, such as {"GPU": ["2", "3"]}."""
        return dict(self._answer(self._acquisition)["devices"])

    def ready(self) -> Future[Lease]:
        """Gives this lease once it is granted."""
        return Future(self._connection, self._acquisition, self._granted, self._show)

    def lost(self) -> Future[str]:
        """Gives the cause once the lease has ended: its node died, say, or its group is gone."""
        if self._loss is None:
            watch = _native.lease_watch(self._connection.client, self._id)
            self._loss = Future(self._connection, watch, _cause, self._show)
        return self._loss

    def release(self) -> Future[None]:
        """Gives it back, or stops waiting for it. Returns at once; later calls see it released."""
        call = _native.lease_release(self._connection.client, self._id)
        return Future(self._connection, call, _calls.raise_unless_gone)

    def _granted(self, acquisition: Call) -> Lease:
        self._answer(acquisition)
        return self

    def __enter__(self) -> Lease:
        try:
            _calls.block(self._acquisition, max(self._deadline - time.monotonic(), 0))
            return self.ready().result(0 if self._connection.outage() else TAKING_S)
        except BaseException:
            self.release()
            raise

    def __exit__(self, *exception: object) -> None:
        self.release()

    async def __aenter__(self) -> Lease:
        try:
            return await self.ready()
        except BaseException:
            self.release()
            raise

    async def __aexit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<gangway.Lease {self.id}>"


def _cause(watch: Call) -> str:
    if _native.call_peek(watch, 0) not in (_native.GONE, _native.TIMEOUT):
        _calls.raise_if_failed(watch)
    return _native.call_message(watch).decode(errors="replace")
