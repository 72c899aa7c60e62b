"""Reserve groups of resource bundles across machines, and run commands in them.

import gangway

with gangway.placement_group([{"CPU": 4, "GPU": 1}] * 8) as group:
    gangway.run(["python", "train.py"], group=group).wait(check=True)
"""

from . import _native, exceptions, util
from ._cluster import (
    available_resources,
    backup,
    cluster_resources,
    drain_node,
    events,
    nodes,
    resume_node,
    status,
    top,
)
from ._connection import Connection, init, is_initialized, shutdown
from ._futures import Feed, Future, get, wait
from ._groups import (
    PlacementGroup,
    get_current_placement_group,
    get_placement_group,
    placement_group,
    placement_group_table,
    remove_placement_group,
)
from ._jobs import Job, Role, cancel_jobs_of, cancel_my_jobs, get_job, jobs, run
from ._leases import Lease
from ._output import Line
from ._shares import remove_team, set_team, teams, usage
from ._users import add_user, revoke_user, set_user, users, whoami
from .exceptions import (
    ClosedError,
    GangwayError,
    GetTimeoutError,
    GoneError,
    InvalidError,
    JobError,
    NotFoundError,
    RefusedError,
    StaleError,
    TokenError,
    UnavailableError,
    UnreachableError,
    VersionError,
)

__version__ = _native.version().decode()

__all__ = [
    "ClosedError",
    "Connection",
    "Feed",
    "Future",
    "GangwayError",
    "GetTimeoutError",
    "GoneError",
    "InvalidError",
    "Job",
    "JobError",
    "Lease",
    "Line",
    "NotFoundError",
    "PlacementGroup",
    "RefusedError",
    "Role",
    "StaleError",
    "TokenError",
    "UnavailableError",
    "UnreachableError",
    "VersionError",
    "add_user",
    "available_resources",
    "backup",
    "cancel_jobs_of",
    "cancel_my_jobs",
    "cluster_resources",
    "drain_node",
    "events",
    "exceptions",
    "get",
    "get_current_placement_group",
    "get_job",
    "get_placement_group",
    "init",
    "is_initialized",
    "jobs",
    "nodes",
    "placement_group",
    "placement_group_table",
    "remove_placement_group",
    "remove_team",
    "resume_node",
    "revoke_user",
    "run",
    "set_team",
    "set_user",
    "shutdown",
    "status",
    "teams",
    "top",
    "usage",
    "users",
    "util",
    "wait",
    "whoami",
]
