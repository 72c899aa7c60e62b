"""Groups, under the names of Ray's placement groups."""

from __future__ import annotations

import contextlib
import os
import pickle
import time
from collections.abc import Iterable, Sequence
from typing import Any

from . import _calls, _convert, _native
from ._calls import Id
from ._connection import current
from ._convert import Resources, Selector
from ._futures import REASON_PATIENCE_S, Future
from ._leases import Lease
from ._native import OK, Call, call_peek
from .exceptions import ClosedError, NotFoundError

# Building a spec costs more than all the rest of a creation, and loops repeat a few small ones.
MAX_KEPT_SPECS = 256
MAX_KEPT_SPEC_BYTES = 4096

EMPTY_ID = "0" * 32

_kept_specs: dict[bytes, _native.GroupSpec] = {}


class PlacementGroup:
    """A handle, which can be pickled. As a context manager, it removes the group on the way out."""

    __slots__ = ("__weakref__", "_creation", "_id", "_spec", "_wait_flags")

    def __init__(self, id: str) -> None:
        self._id = _convert.text(id, "an id")
        self._spec: _native.GroupSpec | None = None  # while it is known to describe the group
        self._creation: Call | None = None  # of a group whose changes are not waited for
        self._wait_flags = 0

    @property
    def id(self) -> Id:
        return Id(self._id.decode())

    @staticmethod
    def empty() -> PlacementGroup:
        """Ray's stand-in for no group."""
        return PlacementGroup(EMPTY_ID)

    @property
    def is_empty(self) -> bool:
        return self.id == EMPTY_ID

    @property
    def bundle_specs(self) -> list[dict[str, float]]:
        if self._spec is None:
            return list(placement_group_table(self)["bundles"].values())
        runs = self._spec.bundles[: self._spec.bundles_count]
        return [_amounts(run.resources) for run in runs for _ in range(run.count)]

    @property
    def bundle_count(self) -> int:
        return len(self.bundle_specs)

    def ready(self) -> Future[PlacementGroup]:
        """Gives this group once it is CREATED, or raises GoneError if it is removed first."""
        connection = current()
        connection.lookahead.forget(self._id)
        call = _native.group_wait(connection.client, self._id, _native.FOREVER, self._wait_flags)
        return Future(connection, call, self._checked, self._start_explain)

    def wait(self, timeout_seconds: float | None = 30) -> bool:
        """Whether the group is CREATED in time. If not, it goes on waiting: see explain()."""
        timeout = _convert.seconds(timeout_seconds)
        deadline = time.monotonic() + timeout
        connection = current()
        ready = connection.lookahead.is_ready(self._id, timeout) or self._wait_until(deadline)
        if ready:
            connection.lookahead.ask()
        return ready

    def _wait_until(self, deadline: float) -> bool:
        left = max(deadline - time.monotonic(), 0)
        left_ms = _convert.milliseconds(left)
        call = _native.group_wait(current().client, self._id, left_ms, self._wait_flags)
        code = _calls.block(call, left + REASON_PATIENCE_S)
        if code not in (OK, _native.PENDING, _native.TIMEOUT):
            self._checked(call)
        return code == OK

    def explain(self) -> dict[str, Any]:
        """Why the group waits: "reason" is a sentence, and the rest gives the numbers."""
        return self._answer(self._start_explain())

    def resize(
        self,
        add: Sequence[Resources] = (),
        drop: Iterable[int] = (),
        *,
        bundle_label_selector: Sequence[Selector] | None = None,
    ) -> range:
        """Adds bundles, all or nothing, and drops others by index. Gives the new indices.

        From then on, this handle's ready() and wait() wait for the added bundles too.
        """
        added = _convert.bundles(add, bundle_label_selector)
        dropped = _convert.indices(drop)
        self._spec = None
        connection = current()
        connection.lookahead.forget(self._id)
        call = _native.group_resize(
            connection.client, self._id, added, len(added), dropped, len(dropped)
        )
        first = self._answer(call)["first_added"]
        self._wait_flags = _native.WAIT_GROWN
        return range(first, first + len(add))

    def lease(
        self, resources: Resources, bundle_index: int = -1, *, timeout: float | None = None
    ) -> Lease:
        """Takes resources from one bundle, and blocks until it has them. No process is started."""
        return self.request_lease(resources, bundle_index, timeout=timeout).__enter__()

    def request_lease(
        self, resources: Resources, bundle_index: int = -1, *, timeout: float | None = None
    ) -> Lease:
        """As lease(), but returns at once: wait with `async with`, or for its ready()."""
        amounts = _convert.resources(_convert.pairs(resources, "resources"))
        index = _convert.integer(bundle_index, "bundle_index", least=_native.ANY)
        timeout_ms = _convert.milliseconds(timeout)
        connection = current()
        call = _native.lease_acquire(connection.client, self._id, amounts, index, timeout_ms)
        return Lease(connection, call, self._answer, _convert.seconds(timeout))

    def _start_explain(self) -> Call:
        return _native.group_explain(current().client, self._id)

    def _start_removal(self) -> Future[None]:
        connection = current()
        connection.lookahead.forget(self._id)
        call = _native.group_remove(connection.client, self._id)
        return Future(connection, call, _calls.raise_unless_gone)

    def _checked(self, call: Call) -> PlacementGroup:
        """Raises why a call on this group failed, which may be that its creation was refused."""
        if call_peek(call, 0) != OK:
            if self._creation is not None:
                _calls.raise_if_failed(self._creation)
            _calls.raise_if_failed(call)
        return self

    def _answer(self, call: Call) -> dict[str, Any]:
        _calls.block(call)
        self._checked(call)
        view: dict[str, Any] = _calls.answer(call)
        return view

    def __enter__(self) -> PlacementGroup:
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(ClosedError):
            remove_placement_group(self)

    async def __aenter__(self) -> PlacementGroup:
        return self

    async def __aexit__(self, *exception: object) -> None:
        with contextlib.suppress(ClosedError):
            removal = self._start_removal()
            if self._creation is None:
                await removal

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlacementGroup) and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __reduce__(self) -> tuple[type[PlacementGroup], tuple[str]]:
        return PlacementGroup, (self._id.decode(),)

    def __repr__(self) -> str:
        return f"PlacementGroup({self.id!r})"


def _amounts(resources: Iterable[_native.Resource]) -> dict[str, float]:
    amounts = {}
    for resource in resources:
        if resource.name is None:
            break
        amounts[resource.name.decode()] = resource.amount
    return amounts


def checked_group(group: PlacementGroup) -> PlacementGroup:
    if not isinstance(group, PlacementGroup):
        raise _convert.refuse("a group", "a PlacementGroup (see get_placement_group)", group)
    return group


def _build_spec(
    bundles: Sequence[Resources],
    selectors: Sequence[Selector] | None,
    name: str | None,
    lifetime: str | None,
    *policy: Any,
) -> _native.GroupSpec:
    runs = _convert.bundles(bundles, selectors)
    return _native.GroupSpec(
        None if name is None else _convert.text(name, "name"),
        runs,
        len(runs),
        _convert.policy(*policy),
        _convert.detached(lifetime),
    )


def _spec_for(*arguments: Any) -> _native.GroupSpec:
    try:
        key = pickle.dumps(arguments)  # the quickest exact copy; it is never loaded
    except (pickle.PicklingError, TypeError, AttributeError):
        return _build_spec(*arguments)
    spec = _kept_specs.get(key)
    if spec is None:
        spec = _build_spec(*arguments)
        if len(_kept_specs) >= MAX_KEPT_SPECS:
            _kept_specs.clear()
        if len(key) <= MAX_KEPT_SPEC_BYTES:
            _kept_specs[key] = spec
    return spec


def placement_group(
    bundles: Sequence[Resources],
    strategy: str | None = "PACK",
    name: str | None = "",
    lifetime: str | None = None,
    *,
    bundle_label_selector: Sequence[Selector] | None = None,
    label_selector: Selector | None = None,
    same: str | None = None,
    priority: int = 0,
    preemptible: bool = False,
    on_loss: str | None = None,
) -> PlacementGroup:
    """Asks for the bundles, all or nothing. Wait for them with the group's ready() or wait().

    With a name or lifetime="detached" it returns when the group is stored. Otherwise it returns
    at once; later calls see the group, and raise the coordinator's refusal if there was one.
    """
    policy = (strategy, label_selector, same, priority, preemptible, on_loss)
    spec = _spec_for(bundles, bundle_label_selector, name, lifetime, *policy)
    connection = current()
    call = _native.group_create(connection.client, spec)
    group = PlacementGroup(_native.call_id(call).decode())
    group._spec = spec
    if name or lifetime:
        _calls.block_or_undo(call, lambda: _native.group_remove(connection.client, group._id))
        _calls.raise_if_failed(call)
    elif group._id:
        group._creation = call
    else:  # the library refused it; what the coordinator refuses is always left to a later call
        _calls.raise_if_failed(call)
    connection.lookahead.add(group._id)
    return group


def remove_placement_group(placement_group: PlacementGroup) -> Future[None]:
    """Stops what runs in the group and frees it. The future is done when the removal is stored.

    That is waited for, unless placement_group() did not wait for this group either.
    """
    removal = checked_group(placement_group)._start_removal()
    if placement_group._creation is None or removal.done():
        removal.result()
    return removal


def get_placement_group(placement_group_name: str) -> PlacementGroup:
    """The group of that name or id. Raises NotFoundError if there is none, or it was removed."""
    call = _native.group_show(current().client, _convert.text(placement_group_name, "a name"))
    view = _calls.exact_match(call, placement_group_name, "group")
    if view["state"] == "REMOVED":
        raise NotFoundError(f"group {placement_group_name!r} was removed")
    return PlacementGroup(view["id"])


def get_current_placement_group() -> PlacementGroup | None:
    """In a rank, the group that it runs in."""
    id = os.environ.get("GANGWAY_GROUP_ID")
    return PlacementGroup(id) if id else None


def placement_group_table(placement_group: PlacementGroup | None = None) -> dict[str, Any]:
    """The state of one group, or by id that of each group that the coordinator remembers."""
    client = current().client
    if placement_group is not None:
        call = _native.group_show(client, checked_group(placement_group)._id)
        return _table_row(placement_group._answer(call))
    views = _calls.answer(_native.group_list(client, _native.Filter(all=True)))
    return {view["id"]: _table_row(view) for view in views}


def _table_row(view: dict[str, Any]) -> dict[str, Any]:
    """The command's JSON, with Ray's keys in place of its id, name and bundles."""
    bundles = {bundle["index"]: bundle for bundle in view["bundles"]}
    return {
        "placement_group_id": view.pop("id"),
        **view,
        "name": view["name"] or "",
        "bundles": {i: _calls.floats(bundle["resources"]) for i, bundle in bundles.items()},
        "bundles_to_node_id": {i: bundle["node_id"] or "" for i, bundle in bundles.items()},
        "bundles_to_node_name": {i: bundle["node"] or "" for i, bundle in bundles.items()},
        "devices": {i: bundle["devices"] for i, bundle in bundles.items()},
    }
