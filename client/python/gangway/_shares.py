"""Teams' terms, and the record of usage."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Mapping
from typing import Any

from . import _calls, _convert, _native
from ._connection import current


def _amounts(value: Mapping[str, float] | None, what: str) -> ctypes.Array[_native.Resource] | None:
    return None if value is None else _convert.resources(_convert.pairs(value, what))


def _milliseconds(seconds: float | None, what: str) -> int:
    if seconds is None:
        return 0
    return _convert.milliseconds(seconds, what) or _native.NO_TIME


def set_team(
    name: str,
    *,
    guarantee: Mapping[str, float] | None = None,
    limit: Mapping[str, float] | None = None,
    min_runtime: float | None = None,
    default_time_limit: float | None = None,
    max_time_limit: float | None = None,
) -> None:
    """As `gangway team set`, with times in seconds. None leaves a term, and {} or 0 clears it."""
    if min_runtime == math.inf:  # the library would take that for no minimum at all
        raise _convert.refuse("min_runtime", "a finite number of seconds", min_runtime)
    terms = _native.TeamTerms(
        size=ctypes.sizeof(_native.TeamTerms),
        guarantee=_amounts(guarantee, "guarantee"),
        limit=_amounts(limit, "limit"),
        min_runtime_ms=_milliseconds(min_runtime, "min_runtime"),
        default_time_limit_ms=_milliseconds(default_time_limit, "default_time_limit"),
        max_time_limit_ms=_milliseconds(max_time_limit, "max_time_limit"),
    )
    _calls.answer(_native.team_set(current().client, _convert.text(name, "a team's name"), terms))


def teams() -> list[dict[str, Any]]:
    """What `gangway team list --json` gives."""
    return list(_calls.answer(_native.team_list(current().client)))


def remove_team(name: str) -> None:
    """Removes a team's guarantee and limits."""
    _calls.answer(_native.team_remove(current().client, _convert.text(name, "a team's name")))


def usage(*, since: float | None = None, by: str = "user") -> list[dict[str, Any]]:
    """What `gangway usage --json` gives, for the last `since` seconds or for all time."""
    since_ms = _convert.milliseconds(since, "since")
    return list(_calls.answer(_native.usage(current().client, _convert.text(by, "by"), since_ms)))
