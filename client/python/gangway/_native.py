"""gangway.h, declared for ctypes."""

from __future__ import annotations

import ctypes
import os
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from pathlib import Path
from typing import Any, Callable, TypeVar, cast

T = TypeVar("T")

FOREVER = ANY = NEWEST = NO_TIME = -1
(
    OK,
    PENDING,
    FAILED,
    INVALID,
    NOT_FOUND,
    REFUSED,
    GONE,
    TIMEOUT,
    STALE,
    UNAVAILABLE,
    UNREACHABLE,
    TOKEN,
    VERSION_MISMATCH,
    NO_MEMORY,
    CLOSED,
) = range(15)
PACK, SPREAD, STRICT_PACK, STRICT_SPREAD = range(4)
ON_LOSS_DEFAULT, ON_LOSS_KEEP, ON_LOSS_YIELD = range(3)
GPUS_DEFAULT, GPUS_OWN, GPUS_PEERS = range(3)
PIECE_STDOUT, PIECE_STDERR, PIECE_STARTED, PIECE_ENDED, PIECE_NOTE, PIECE_MISSING = range(6)
WAIT_GROWN = 2
SUBMIT_REQUEUE = 2
SUBMIT_PER_BUNDLE = 16
UPDATE_PRIORITY = 1
UPDATE_TIME_LIMIT = 2
STREAMS_FOLLOW = 1
STREAMS_RESTARTS = 2
USER_ADMIN, USER_NO_ADMIN, USER_MAX_PRIORITY = 1, 2, 4


class Error(Structure):
    _fields_ = (("code", c_int), ("message", c_char * 1024))


class Options(Structure):
    _fields_ = (
        ("address", c_char_p),
        ("token", c_char_p),
        ("token_file", c_char_p),
        ("connect_timeout_ms", c_int64),
    )


class Filter(Structure):
    _fields_ = (("all", c_bool), ("mine", c_bool), ("state", c_char_p))


class FilterExtras(Structure):
    _fields_ = (("size", c_uint64), ("name", c_char_p), ("user", c_char_p), ("group_id", c_char_p))


class Resource(Structure):
    _fields_ = (("name", c_char_p), ("amount", c_double))


class Bundles(Structure):
    _fields_ = (
        ("count", c_uint32),
        ("resources", POINTER(Resource)),
        ("selectors", POINTER(c_char_p)),
    )


class Policy(Structure):
    _fields_ = (
        ("strategy", c_int),
        ("selectors", POINTER(c_char_p)),
        ("same", c_char_p),
        ("priority", c_int32),
        ("preemptible", c_bool),
        ("on_loss", c_int),
    )


class GroupSpec(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("bundles", POINTER(Bundles)),
        ("bundles_count", c_size_t),
        ("policy", Policy),
        ("detached", c_bool),
    )


class JobSpec(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("command", POINTER(c_char_p)),
        ("ranks", c_uint32),
        ("resources", POINTER(Resource)),
        ("group_id", c_char_p),
        ("bundle_indices", POINTER(c_uint32)),
        ("bundle_indices_count", c_size_t),
        ("policy", Policy),
        ("ranks_per_node", c_uint32),
        ("environment", POINTER(c_char_p)),
        ("overrides", POINTER(c_char_p)),
        ("directory", c_char_p),
        ("output", c_char_p),
        ("gpu_visibility", c_int),
        ("input", c_bool),
        ("pty", c_bool),
        ("rows", c_uint16),
        ("columns", c_uint16),
        ("timeout_ms", c_int64),
        ("time_limit_ms", c_int64),
        ("grace_ms", c_int64),
        ("max_restarts", c_uint32),
        ("fence_after_ms", c_int64),
        ("detached", c_bool),
    )


class Role(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("command", POINTER(c_char_p)),
        ("ranks", c_uint32),
        ("resources", POINTER(Resource)),
        ("selectors", POINTER(c_char_p)),
        ("overrides", POINTER(c_char_p)),
        ("service", c_bool),
    )


class JobExtras(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("flags", c_uint64),
        ("memory_limit", c_int64),
        ("hang_timeout_ms", c_int64),
        ("signal", c_int64),
        ("signal_before_ms", c_int64),
        ("no_restart_on", POINTER(c_uint32)),
        ("no_restart_on_count", c_size_t),
        ("roles", POINTER(Role)),
        ("roles_count", c_size_t),
        ("after", POINTER(c_char_p)),
        ("after_any", POINTER(c_char_p)),
        ("array", c_char_p),
    )


class TeamTerms(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("guarantee", POINTER(Resource)),
        ("limit", POINTER(Resource)),
        ("min_runtime_ms", c_int64),
        ("default_time_limit_ms", c_int64),
        ("max_time_limit_ms", c_int64),
    )


class UserTerms(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("flags", c_uint64),
        ("account", c_char_p),
        ("team", c_char_p),
        ("max_priority", c_int64),
    )


class UpdateExtras(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("flags", c_uint64),
        ("priority", c_int64),
        ("time_limit_ms", c_int64),
    )


class RerunExtras(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("flags", c_uint64),
        ("environment", POINTER(c_char_p)),
        ("overrides", POINTER(c_char_p)),
    )


class Piece(Structure):
    _fields_ = (
        ("kind", c_int),
        ("attempt", c_uint32),
        ("rank", c_uint32),
        ("data", c_void_p),
        ("size", c_size_t),
    )


def _find_library() -> str:
    """It is in lib/ of pip's --target, or else of the Python environment or the build folder."""
    site = Path(os.path.abspath(__file__)).parent.parent
    prefix = site.parent.parent.parent if site.name.endswith("-packages") else site.parent
    for folder in (site, prefix):
        if (library := folder / "lib/libgangway.so.0").exists():
            return str(library)
    raise ImportError(
        f"{library} is missing: install Gangway with pip (not as editable), or build it and put "
        "build/python on PYTHONPATH"
    )


# Only what may block lets go of the GIL: beside a busy thread, getting it back takes milliseconds.
_blocking = ctypes.CDLL(_find_library())
_quick = ctypes.PyDLL(_blocking._name)


def _bind(
    name: str, result: Any, *parameters: Any, library: ctypes.CDLL = _quick
) -> Callable[..., Any]:
    function = library[f"gangway_{name}"]
    function.restype = result
    function.argtypes = parameters
    return function


def _finaliser(name: str, library: ctypes.CDLL = _quick) -> Any:
    """A C function as __del__. One written in Python would swallow a Ctrl-C that fell within it."""
    as_method = ctypes.PYFUNCTYPE(py_object, py_object)(("PyInstanceMethod_New", ctypes.pythonapi))
    return as_method(_bind(name, None, c_void_p, library=library))


class Client(c_void_p):
    __del__ = _finaliser("close", _blocking)


class Call(c_void_p):
    __del__ = _finaliser("call_free")


class Streams(c_void_p):
    __del__ = _finaliser("streams_close")


def _making(kind: type[T], name: str, *parameters: Any) -> Callable[..., T]:
    return cast("Callable[..., T]", _bind(name, kind, *parameters))


def _operation(name: str, *parameters: Any) -> Callable[..., Call]:
    return _making(Call, name, Client, *parameters)


version: Callable[[], bytes] = _bind("version", c_char_p)
open_client = _making(Client, "open", POINTER(Options), POINTER(Error))
address: Callable[[Client], bytes] = _bind("address", c_char_p, Client)
connected: Callable[[Client, Error], bool] = _bind("connected", c_bool, Client, POINTER(Error))
disconnect: Callable[[Client], None] = _bind("disconnect", None, Client, library=_blocking)
descriptor: Callable[[Client], int] = _bind("descriptor", c_int, Client)
next_finished: Callable[[Client, None], int | None] = _bind(
    "next_finished", c_void_p, Client, c_void_p
)

call_wait: Callable[[Call, int], int] = _bind("call_wait", c_int, Call, c_int64, library=_blocking)
call_peek: Callable[[Call, int], int] = _bind("call_wait", c_int, Call, c_int64)
call_watch: Callable[[Call, None], None] = _bind("call_watch", None, Call, c_void_p)
call_id: Callable[[Call], bytes] = _bind("call_id", c_char_p, Call)
call_message: Callable[[Call], bytes] = _bind("call_message", c_char_p, Call)
call_json: Callable[[Call], bytes | None] = _bind("call_json", c_char_p, Call, library=_blocking)
call_number: Callable[[Call, bytes], float] = _bind("call_number", c_double, Call, c_char_p)
call_piece = _bind("call_piece", POINTER(Piece), Call)

ping = _operation("ping")
status = _operation("status")
backup = _operation("backup", c_char_p)
top = _operation("top", c_bool)
usage = _operation("usage", c_char_p, c_int64)
team_set = _operation("team_set", c_char_p, POINTER(TeamTerms))
team_list = _operation("team_list")
team_remove = _operation("team_remove", c_char_p)
events = _operation("events", c_int64)
whoami = _operation("whoami")
user_add = _operation("user_add", c_char_p, POINTER(UserTerms))
user_set = _operation("user_set", c_char_p, POINTER(UserTerms))
user_revoke = _operation("user_revoke", c_char_p)
user_list = _operation("user_list")
node_list = _operation("node_list")
node_show = _operation("node_show", c_char_p)
node_drain = _operation("node_drain", c_char_p, c_char_p, c_char_p, c_int64)
node_resume = _operation("node_resume", c_char_p, c_char_p)
node_wait_drained = _operation("node_wait_drained", c_char_p)
group_create = _operation("group_create", POINTER(GroupSpec))
group_wait = _operation("group_wait", c_char_p, c_int64, c_uint)
group_list = _operation("group_list", POINTER(Filter))
group_show = _operation("group_show", c_char_p)
group_explain = _operation("group_explain", c_char_p)
group_resize = _operation(
    "group_resize", c_char_p, POINTER(Bundles), c_size_t, POINTER(c_uint32), c_size_t
)
group_remove = _operation("group_remove", c_char_p)
lease_acquire = _operation("lease_acquire", c_char_p, POINTER(Resource), c_int32, c_int64)
lease_watch = _operation("lease_watch", c_char_p)
lease_release = _operation("lease_release", c_char_p)
job_submit_with = _operation("job_submit_with", POINTER(JobSpec), POINTER(JobExtras))
job_wait = _operation("job_wait", c_char_p, c_int64)
job_list = _operation("job_list_with", POINTER(Filter), POINTER(FilterExtras))
job_show = _operation("job_show", c_char_p)
job_cancel = _operation("job_cancel", c_char_p)
job_explain = _operation("job_explain", c_char_p)
job_update = _operation("job_update", c_char_p, POINTER(UpdateExtras))
job_rerun = _operation("job_rerun", c_char_p, c_bool, POINTER(RerunExtras))
job_cancel_all = _operation("job_cancel_all", c_char_p, c_char_p)
array_cancel = _operation("array_cancel", c_char_p, c_char_p)
job_detach = _operation("job_detach", c_char_p)
job_signal = _operation("job_signal", c_char_p, c_int, c_int32)
job_forget = _operation("job_forget", c_char_p)

streams_open_tail = _making(
    Streams, "streams_open_tail", Client, c_char_p, c_int32, c_int32, c_uint, c_int64
)
streams_read = _making(Call, "streams_read", Streams)
