"""Jobs: one command, run as ranks that all start or none does."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from ctypes import Array, c_char_p, c_uint32, sizeof
from typing import Any, cast

from . import _calls, _convert, _native
from ._calls import Id
from ._connection import current
from ._convert import Resources, Selector, Word
from ._futures import Feed, Future
from ._groups import PlacementGroup, checked_group
from ._output import STREAM_NAMES, Blocks, Line, Lines
from .exceptions import ClosedError, JobError

GPU_VISIBILITIES = {"own": _native.GPUS_OWN, "peers": _native.GPUS_PEERS}
MOST_ARRAY_JOBS = 200_000
NODE_LABEL = "gangway/node"


class Job:
    """A handle, which can be pickled. As a context manager, it cancels the job on the way out."""

    def __init__(self, id: str) -> None:
        self._id = _convert.text(id, "an id")

    @property
    def id(self) -> Id:
        return Id(self._id.decode())

    def info(self) -> dict[str, Any]:
        """What `gangway job show --json` gives."""
        view: dict[str, Any] = _calls.answer(_native.job_show(current().client, self._id))
        return view

    def ended(self, *, check: bool = False) -> Future[int]:
        """Gives the exit code that `gangway run` would. With `check`, all but 0 raise JobError."""
        connection = current()
        call = _native.job_wait(connection.client, self._id, _native.FOREVER)
        show = functools.partial(_native.job_show, connection.client, self._id)
        return Future(connection, call, functools.partial(_exit_code, check=check), show)

    def wait(self, timeout: float | None = None, *, check: bool = False) -> int:
        """Blocks for ended(). After a timeout the job runs on."""
        return self.ended(check=check).result(timeout)

    def cancel(self, indices: str | Iterable[int] | None = None) -> None:
        """Returns when the cancellation is stored. The ranks then have their grace time.

        With `indices`, only those jobs of an array.
        """
        if indices is None:
            self._start_cancel().result()
        else:
            part = _indices_text(indices, "indices")
            _calls.finish(_native.array_cancel(current().client, self._id, part))

    def at(self, index: int) -> Job:
        """An array's job of that index."""
        reference = b"%s.%d" % (self._id, _convert.integer(index, "index"))
        return Job(_calls.answer(_native.job_show(current().client, reference))["id"])

    def explain(self) -> dict[str, Any]:
        """What `gangway job explain --json` gives."""
        return dict(_calls.answer(_native.job_explain(current().client, self._id)))

    def placement_group(self) -> PlacementGroup:
        """The group that it runs in."""
        return PlacementGroup(self.info()["group"])

    def update(self, *, priority: int | None = None, time_limit: float | None = None) -> None:
        """Changes a job that waits or runs. It keeps its place among those of its priority."""
        extras = _native.UpdateExtras(size=sizeof(_native.UpdateExtras))
        if priority is not None:
            extras.flags |= _native.UPDATE_PRIORITY
            extras.priority = _convert.integer(priority, "priority", -(2**31), 2**31 - 1)
        if time_limit is not None:
            extras.flags |= _native.UPDATE_TIME_LIMIT
            extras.time_limit_ms = _convert.limit_milliseconds(time_limit, "time_limit")
        _calls.finish(_native.job_update(current().client, self._id, extras))

    def rerun(
        self,
        *,
        lifetime: str | None = None,
        env: Mapping[str, str] | None = None,
        unset_env: Iterable[str] = (),
    ) -> Job:
        """Submits it again as it was, with this process's environment, and gives the new job.

        The values of an ended job's `env` are not kept, so give those again.
        """
        overrides = _overrides({} if env is None else env, unset_env)
        extras = _native.RerunExtras(size=sizeof(_native.RerunExtras), overrides=overrides)
        client = current().client
        call = _native.job_rerun(client, self._id, _convert.detached(lifetime), extras)
        return _submitted(client, call)

    def detach(self) -> None:
        """Lets the job outlive this process."""
        _calls.finish(_native.job_detach(current().client, self._id))

    def signal(self, signal: int, rank: int | None = None) -> int:
        """Sends a signal to one running rank, or to each. Gives how many got it."""
        number = _convert.integer(signal, "signal")
        which = _native.ANY if rank is None else _convert.integer(rank, "rank")
        call = _native.job_signal(current().client, self._id, number, which)
        return int(_calls.answer(call)["ranks"])

    def forget(self) -> None:
        """Deletes the job, which must have ended, and its output."""
        _calls.finish(_native.job_forget(current().client, self._id))

    def lines(
        self,
        rank: int | None = None,
        *,
        attempt: int | None = None,
        follow: bool = False,
        tail: int | None = None,
    ) -> Feed[Line]:
        """The newest attempt's output so far, or with `follow` until the job has ended.

        With `tail`, it starts that many lines before the end of each rank's two streams.
        """
        return Lines(self._id, rank, attempt, follow, tail)

    def logs(
        self,
        rank: int | None = None,
        *,
        attempt: int | None = None,
        stream: str | None = None,
        tail: int | None = None,
    ) -> str:
        """The output so far, rank after rank. `stream` is "stdout", "stderr" or None for both."""
        if stream not in (None, *STREAM_NAMES.values()):
            raise _convert.refuse("stream", "'stdout', 'stderr' or None", stream)
        return Blocks(self._id, rank, attempt, False, tail).join(stream)

    def _start_cancel(self) -> Future[None]:
        connection = current()
        call = _native.job_cancel(connection.client, self._id)
        return Future(connection, call, _calls.raise_unless_gone)

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(ClosedError):
            self.cancel()

    async def __aenter__(self) -> Job:
        return self

    async def __aexit__(self, *exception: object) -> None:
        with contextlib.suppress(ClosedError):
            await self._start_cancel()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Job({self.id!r})"


def _submitted(
    client: _native.Client, call: _native.Call, group: PlacementGroup | None = None
) -> Job:
    """The job that the call makes, once it is stored."""
    job = Job(_native.call_id(call).decode())
    _calls.block_or_undo(call, lambda: _native.job_cancel(client, job._id))
    if group is not None:
        group._checked(call)
    _calls.raise_if_failed(call)
    return job


def _exit_code(call: _native.Call, check: bool) -> int:
    _calls.finish(call)
    code = int(_native.call_number(call, b"exit_code"))
    if check and code != 0:
        job = _calls.answer(call)
        reason = f"job {job['name'] or job['id']} is {job['state']}: {job['reason']}"
        tail = job["failure"] and job["failure"]["stderr_tail"]
        raise JobError(f"{reason}\n{tail.rstrip()}" if tail else reason, job)
    return code


def _command(command: Sequence[Word]) -> Array[c_char_p]:
    if not isinstance(command, (list, tuple)):
        raise _convert.refuse("the command", "a list of arguments (no shell reads it)", command)
    return _convert.texts([_convert.word(argument, "an argument") for argument in command])


def _overrides(env: Mapping[str, str], unset: Iterable[str]) -> Array[c_char_p]:
    what = "an environment variable"
    if isinstance(unset, (str, bytes)) or not isinstance(unset, Iterable):
        raise _convert.refuse("unset_env", "a list of names", unset)
    settings = [
        _convert.assignment(_convert.word(name, what), _convert.word(value, name), what)
        for name, value in _convert.pairs(env, "env")
    ]
    return _convert.texts(
        settings + [_convert.bare_name(_convert.word(name, what), what) for name in unset]
    )


def _with_node(selector: Selector | None, node: str) -> Selector:
    others = dict(_convert.pairs(selector or {}, "a label selector"))
    if NODE_LABEL in others:
        raise _convert.refuse("node", f"left out when label_selector has {NODE_LABEL!r}", node)
    return {**others, NODE_LABEL: node}


def _rank_resources(
    stated: Mapping[str, float | None], others: Resources | None, in_group: bool
) -> Array[_native.Resource] | None:
    """None takes a whole bundle. In a group of its own, a rank has one CPU unless told else."""
    amounts = [(name, amount) for name, amount in stated.items() if amount is not None]
    if others is not None:
        amounts += _convert.pairs(others, "resources")
    elif not amounts:
        return None
    if not in_group and all(str(name).upper() != "CPU" for name, _ in amounts):
        amounts.append(("CPU", 1))
    return _convert.resources(amounts)


def _bundle_indices(bundle_index: int | Iterable[int]) -> list[int]:
    if not isinstance(bundle_index, Iterable):
        return [] if bundle_index == _native.ANY else [bundle_index]
    if not (indices := list(bundle_index)):
        raise _convert.refuse("bundle_index", "-1, an index or some indices", indices)
    return indices


def _indices_text(indices: str | Iterable[int], what: str) -> bytes:
    if isinstance(indices, range) and indices and indices.step > 0:
        indices = f"{indices[0]}-{indices[-1]}:{indices.step}"
    elif isinstance(indices, bytes) or not isinstance(indices, Iterable):
        raise _convert.refuse(what, "some indices, or a text such as '0-199'", indices)
    elif not isinstance(indices, str):
        some = itertools.islice(indices, MOST_ARRAY_JOBS + 1)
        indices = ",".join(str(_convert.integer(index, "an index")) for index in some)
    return _convert.text(indices, what)


def _array(indices: str | Iterable[int] | None, limit: int | None) -> bytes | None:
    if indices is None and limit is not None:
        raise _convert.refuse("array_limit", "left out without an array", limit)
    suffix = b"" if limit is None else b"%%%d" % _count(limit, "array_limit")
    return None if indices is None else _indices_text(indices, "array") + suffix


def _job_ids(jobs: Job | Iterable[Job], what: str) -> Array[c_char_p]:
    listed = list(jobs) if isinstance(jobs, Iterable) else [jobs]
    if not all(isinstance(job, Job) for job in listed):
        raise _convert.refuse(what, "a Job or several, as run() and get_job() give them", jobs)
    return _convert.texts([job._id for job in listed])


def _count(value: int | None, what: str) -> int:
    return 0 if value is None else _convert.integer(value, what, least=1)


def _limit(memory: float | None) -> int:
    """As for `memory`, 4e9 will do."""
    if memory is None:
        return 0
    whole = int(memory) if isinstance(memory, float) and math.isfinite(memory) else memory
    return _convert.integer(cast(int, whole), "memory_limit", 1, _convert.LARGEST_INT64)


def _timed_signal(signal: tuple[int, float] | None) -> tuple[int, int]:
    if signal is None:
        return 0, 0
    if not isinstance(signal, (tuple, list)) or len(signal) != 2:
        raise _convert.refuse("signal", "a signal and the seconds before the time limit", signal)
    return _convert.integer(signal[0], "signal", 1), _convert.milliseconds(signal[1], "signal")


def _exit_codes(codes: int | Iterable[int]) -> Array[c_uint32]:
    return _convert.indices(codes if isinstance(codes, Iterable) else [codes], "an exit code")


@dataclasses.dataclass(frozen=True)
class Role:
    """Ranks with a command and a world of their own, for run(roles=...).

    A service is stopped when the other roles have succeeded, and fails the job if it ends first.
    """

    name: str
    command: Sequence[Word]
    ranks: int = 1
    num_cpus: float | None = None
    num_gpus: float | None = None
    memory: int | None = None
    resources: Resources | None = None
    label_selector: Selector | None = None
    env: Mapping[str, str] | None = None
    service: bool = False


def _role(role: Role) -> _native.Role:
    if not isinstance(role, Role):
        raise _convert.refuse("a role", "a gangway.Role", role)
    stated = {"CPU": role.num_cpus, "GPU": role.num_gpus, "memory": role.memory}
    return _native.Role(
        name=_convert.text(role.name, "a role's name"),
        command=_command(role.command),
        ranks=_count(role.ranks, "ranks"),
        resources=_rank_resources(stated, role.resources, in_group=False),
        selectors=_convert.selectors(role.label_selector),
        overrides=_overrides({} if role.env is None else role.env, ()),
        service=bool(role.service),
    )


def run(
    command: Sequence[Word] = (),
    *,
    roles: Iterable[Role] = (),
    ranks: int | None = None,
    num_cpus: float | None = None,
    num_gpus: float | None = None,
    memory: int | None = None,
    memory_limit: int | None = None,
    resources: Resources | None = None,
    group: PlacementGroup | None = None,
    bundle_index: int | Iterable[int] = -1,
    per_bundle: bool = False,
    ranks_per_node: int | None = None,
    strategy: str | None = None,
    label_selector: Selector | None = None,
    node: str | None = None,
    same: str | None = None,
    priority: int = 0,
    preemptible: bool = False,
    on_loss: str | None = None,
    name: str | None = None,
    lifetime: str | None = None,
    env: Mapping[str, str] | None = None,
    unset_env: Iterable[str] = (),
    cwd: Word | None = None,
    output: Word | None = None,
    gpu_visibility: str | None = None,
    timeout: float | None = None,
    time_limit: float | None = None,
    signal: tuple[int, float] | None = None,
    requeue: bool = False,
    hang_timeout: float | None = None,
    grace: float | None = None,
    max_restarts: int = 0,
    no_restart_on: int | Iterable[int] = (),
    fence_after: float | None = None,
    array: str | Iterable[int] | None = None,
    array_limit: int | None = None,
    after: Job | Iterable[Job] = (),
    after_any: Job | Iterable[Job] = (),
) -> Job:
    """Submits a job and returns when it is stored. The arguments are the flags of `gangway run`.

    Its output stays on the nodes: read it with the job's lines() or logs().
    """
    indices = _convert.indices(_bundle_indices(bundle_index))
    stated = {"CPU": num_cpus, "GPU": num_gpus, "memory": memory}
    selector = label_selector if node is None else _with_node(label_selector, node)
    spec = _native.JobSpec(
        name=None if name is None else _convert.text(name, "name"),
        command=_command(command),
        ranks=_count(ranks, "ranks"),
        resources=_rank_resources(stated, resources, in_group=group is not None),
        group_id=None if group is None else checked_group(group)._id,
        bundle_indices=indices,
        bundle_indices_count=len(indices),
        policy=_convert.policy(strategy, selector, same, priority, preemptible, on_loss),
        ranks_per_node=_count(ranks_per_node, "ranks_per_node"),
        overrides=_overrides({} if env is None else env, unset_env),
        directory=None if cwd is None else _convert.word(cwd, "cwd"),
        output=None if output is None else _convert.word(output, "output"),
        gpu_visibility=_convert.choice(gpu_visibility, "gpu_visibility", GPU_VISIBILITIES),
        timeout_ms=_convert.spec_milliseconds(timeout, "timeout"),
        time_limit_ms=_convert.limit_milliseconds(time_limit, "time_limit"),
        grace_ms=_convert.spec_milliseconds(grace, "grace"),
        max_restarts=_convert.integer(max_restarts, "max_restarts"),
        fence_after_ms=_convert.spec_milliseconds(fence_after, "fence_after"),
        detached=_convert.detached(lifetime),
    )
    number, before_ms = _timed_signal(signal)
    codes = _exit_codes(no_restart_on)
    all_roles = [_role(role) for role in roles]
    extras = _native.JobExtras(
        size=sizeof(_native.JobExtras),
        flags=(_native.SUBMIT_REQUEUE if requeue else 0)
        | (_native.SUBMIT_PER_BUNDLE if per_bundle else 0),
        memory_limit=_limit(memory_limit),
        hang_timeout_ms=_convert.limit_milliseconds(hang_timeout, "hang_timeout"),
        signal=number,
        signal_before_ms=before_ms,
        no_restart_on=codes,
        no_restart_on_count=len(codes),
        roles=(_native.Role * len(all_roles))(*all_roles),
        roles_count=len(all_roles),
        after=_job_ids(after, "after"),
        after_any=_job_ids(after_any, "after_any"),
        array=_array(array, array_limit),
    )
    client = current().client
    return _submitted(client, _native.job_submit_with(client, spec, extras), group)


def get_job(name: str) -> Job:
    """The job of that id, or the newest of that name. ARRAY.7 is an array's job."""
    call = _native.job_show(current().client, _convert.text(name, "a name"))
    return Job(_calls.exact_match(call, name, "job")["id"])


def jobs(
    *,
    all: bool = False,
    mine: bool = False,
    name: str | None = None,
    user: str | None = None,
    state: str | None = None,
    group: PlacementGroup | None = None,
) -> list[dict[str, Any]]:
    """What `gangway job list --json` gives."""
    named, made_by, in_state = (
        None if value is None else _convert.text(value, what)
        for value, what in [(name, "a name"), (user, "a user"), (state, "a state")]
    )
    group_id = None if group is None else checked_group(group)._id
    extras = _native.FilterExtras(sizeof(_native.FilterExtras), named, made_by, group_id)
    call = _native.job_list(current().client, _native.Filter(all, mine, in_state), extras)
    return list(_calls.answer(call))


def cancel_my_jobs(*, state: str | None = None) -> list[Job]:
    """As `gangway job cancel --mine`. Gives the jobs, once their cancellations are stored."""
    return _cancel_all(None, state)


def cancel_jobs_of(user: str, *, state: str | None = None) -> list[Job]:
    """As `gangway job cancel --user`, and otherwise as cancel_my_jobs()."""
    return _cancel_all(_convert.text(user, "a user"), state)


def _cancel_all(user: bytes | None, state: str | None) -> list[Job]:
    in_state = None if state is None else _convert.text(state, "a state")
    call = _native.job_cancel_all(current().client, user, in_state)
    return [Job(job["id"]) for job in _calls.answer(call)]
