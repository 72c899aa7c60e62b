"""The cluster as a whole: its nodes, its resources and its events."""

from __future__ import annotations

from typing import Any

from . import _calls, _convert, _native
from ._connection import current
from ._futures import Feed
from ._groups import PlacementGroup, checked_group

AMOUNT_DECIMALS = 4


def status() -> dict[str, Any]:
    """What `gangway status --json` gives."""
    return dict(_calls.answer(_native.status(current().client)))


def top(*, mine: bool = False) -> list[dict[str, Any]]:
    """What `gangway top --json` gives."""
    return list(_calls.answer(_native.top(current().client, mine)))


def backup(file: _convert.Word) -> dict[str, Any]:
    """As `gangway backup --json`: copies the store to a file on this machine."""
    return dict(_calls.answer(_native.backup(current().client, _convert.word(file, "file"))))


def cluster_resources() -> dict[str, float]:
    """The sum over the nodes that are not dead."""
    return {name: float(usage["total"]) for name, usage in status()["resources"].items()}


def available_resources() -> dict[str, float]:
    """What of that no group has reserved."""
    return {
        name: round(float(usage["total"] - usage["reserved"]), AMOUNT_DECIMALS)
        for name, usage in status()["resources"].items()
    }


def nodes() -> list[dict[str, Any]]:
    """Every node that the coordinator remembers, dead ones too, under Ray's keys and a few more."""
    return [
        {
            "NodeID": node["id"],
            "NodeName": node["name"],
            "NodeManagerAddress": node["address"],
            "Alive": node["state"] != "DEAD",
            "Resources": _calls.floats(node["total"]),
            "Labels": node["labels"],
            "State": node["state"],
            "Reason": node["reason"],
            "Available": _calls.floats(node["available"]),
            "Devices": node["devices"],
        }
        for node in _calls.answer(_native.node_list(current().client))
    ]


def _node_id(node: str) -> bytes:
    call = _native.node_show(current().client, _convert.text(node, "a node"))
    return str(_calls.exact_match(call, node, "node")["id"]).encode()


def drain_node(
    node: str,
    *,
    device: str | None = None,
    reason: str = "",
    deadline: float | None = None,
    wait: bool = False,
) -> None:
    """As `gangway node drain`. With `wait`, it returns when nothing runs there."""
    client, id = current().client, _node_id(node)
    which = None if device is None else _convert.text(device, "device")
    deadline_ms = _convert.milliseconds(deadline, "deadline")
    why = _convert.text(reason, "reason")
    _calls.finish(_native.node_drain(client, id, which, why, deadline_ms))
    if wait:
        _calls.finish(_native.node_wait_drained(client, id))


def resume_node(node: str, *, device: str | None = None) -> None:
    """As `gangway node resume`."""
    which = None if device is None else _convert.text(device, "device")
    _calls.finish(_native.node_resume(current().client, _node_id(node), which))


class Events(Feed["dict[str, Any]"]):
    def __init__(self, group: PlacementGroup | None, after: int | None) -> None:
        super().__init__(current())
        self._group_id = None if group is None else checked_group(group).id
        if after is None:
            after = _calls.answer(_native.events(self._connection.client, _native.NEWEST))["newest"]
        self._after = _convert.integer(after, "after", most=_convert.LARGEST_INT64)

    def _ask(self) -> _native.Call:
        return _native.events(self._connection.client, self._after)

    def _take(self, call: _native.Call) -> None:
        page = _calls.answer(call)
        self._after = page["newest"]
        self._items.extend(e for e in page["items"] if self._group_id in (None, e["group"]))


def events(
    group: PlacementGroup | None = None, *, after: int | None = None
) -> Feed[dict[str, Any]]:
    """What `gangway events --json` prints, without end: from now on, or after that "seq"."""
    return Events(group, after)
