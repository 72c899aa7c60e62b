"""People and their tokens."""

from __future__ import annotations

import ctypes
from typing import Any

from . import _calls, _convert, _native
from ._connection import current


def _name(name: str) -> bytes:
    return _convert.text(name, "a user's name")


def _terms(
    account: str | None, team: str | None, admin: bool | None, max_priority: int | None
) -> _native.UserTerms:
    terms = _native.UserTerms(size=ctypes.sizeof(_native.UserTerms))
    if account is not None:
        terms.account = _convert.text(account, "account")
    if team is not None:
        terms.team = _convert.text(team, "team")
    if admin is not None:
        if not isinstance(admin, bool):
            raise _convert.refuse("admin", "True or False", admin)
        terms.flags |= _native.USER_ADMIN if admin else _native.USER_NO_ADMIN
    if max_priority is not None:
        terms.flags |= _native.USER_MAX_PRIORITY
        terms.max_priority = _convert.integer(max_priority, "max_priority", -_convert.INT32_MAX - 1)
    return terms


def whoami() -> dict[str, Any]:
    """What `gangway whoami --json` gives."""
    return dict(_calls.answer(_native.whoami(current().client)))


def users() -> list[dict[str, Any]]:
    """What `gangway user list --json` gives."""
    return list(_calls.answer(_native.user_list(current().client)))


def add_user(
    name: str,
    *,
    account: str | None = None,
    team: str | None = None,
    admin: bool = False,
    max_priority: int = 0,
) -> str:
    """Returns the new user's token."""
    terms = _terms(account, team, admin, max_priority)
    return str(_calls.answer(_native.user_add(current().client, _name(name), terms))["token"])


def set_user(
    name: str,
    *,
    account: str | None = None,
    team: str | None = None,
    admin: bool | None = None,
    max_priority: int | None = None,
) -> dict[str, Any]:
    """Changes what is not None, and returns the user. The team "" is none."""
    terms = _terms(account, team, admin, max_priority)
    return dict(_calls.answer(_native.user_set(current().client, _name(name), terms)))


def revoke_user(name: str) -> None:
    """Ends the user's token. Their detached jobs and groups stay."""
    _calls.answer(_native.user_revoke(current().client, _name(name)))
