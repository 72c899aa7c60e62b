"""Stores that released versions made. Every later version must open them whole.

Each folder in stores/ has a store.db and the listings that it gave when it was made. Never change
one that was released. make_store.py makes a new one.
"""

import contextlib
import itertools
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import kill
from harness.tools import preloading

STORES = Path(__file__).parent / "stores"

# These describe the present, such as a node that has not been heard yet, and are not stored.
PASSING_KEYS = {
    "nodes": {"state", "reason", "blame"},
    "groups": {"reason", "estimated_start"},
    "jobs": {"reason", "estimated_start"},
}
ENDED = {"DEAD", "REMOVED", "SUCCEEDED", "FAILED", "CANCELLED"}


def stored_part(kind, view):
    passing = set() if view["state"] in ENDED else PASSING_KEYS[kind]
    for rank in view.get("ranks", []):
        if rank["state"] == "RUNNING":
            del rank["pid"], rank["usage"]
    return {key: value for key, value in view.items() if key not in passing}


def is_filler(kind, view):
    """Such groups only push others into the history."""
    return kind == "groups" and view["name"] == "filler"


def listings(cluster):
    commands = {"nodes": "node list", "groups": "group list --all", "jobs": "job list --all"}
    views = {
        kind: [
            stored_part(kind, view) for view in cluster.json(command) if not is_filler(kind, view)
        ]
        for kind, command in commands.items()
    }
    return views | {"users": cluster.json("user list"), "teams": cluster.json("team list")}


def known_part(value, like):
    """`value` without the keys that versions later than that of `like` have added."""
    if isinstance(like, dict) and isinstance(value, dict):
        return {key: known_part(value[key], like[key]) for key in like if key in value}
    if isinstance(like, list) and isinstance(value, list) and len(like) == len(value):
        return [known_part(*pair) for pair in zip(value, like, strict=True)]
    return value


def bare_options(cluster, token=None):
    """A job's record holds its environment, so this one names nothing of the machine."""
    bare = dict.fromkeys([*cluster.environment, "GANGWAY_HOME"]) | {
        "PATH": "/usr/bin:/bin",
        "GANGWAY_ADDRESS": cluster.address,
        "GANGWAY_TOKEN": token or cluster.run("token").lines[0],
    }
    return {"env": bare, "cwd": "/"}


def make_everyday_records(cluster):
    cluster.add_node(
        "n1", "--labels rack=r1 --devices FPGA=a,b --resources slot=3", gpus=2, cpus=16
    )
    cluster.add_node("n2", "--labels rack=r1", gpus=2, cpus=16)
    cluster.add_node("n3", "--labels rack=r2", gpus=1)
    cluster.restart_head()
    for node in cluster.nodes:
        cluster.wait_for("node", node, "ALIVE")

    spread = "3:CPU=1 --strategy STRICT_SPREAD --selector rack=in(r1,r2)"
    cluster.reserve(f"{spread} --name damaged --on-loss yield")
    kill(cluster.nodes["n3"].pid)
    cluster.wait_for("group", "damaged", "RESCHEDULING")
    cluster.reserve("2:CPU=2,GPU=0.5,memory=1G --same rack --priority 3 --name train")
    cluster.reserve("FPGA=1,slot=0.25 CPU=1 --preemptible --selector rack=in(r1,r9) --name resized")
    cluster.run("group resize resized --drop 1 --add CPU=100")
    cluster.reserve("CPU=1 --name removed")
    cluster.run("group remove removed")
    cluster.create("GPU=8 --name infeasible")

    options = bare_options(cluster)
    cluster.run("run --name succeeded -- true", **options)
    cluster.run(
        "run --name failed --max-restarts 1 -- sh -c", "echo no >&2; exit 3", code=3, **options
    )
    cluster.submit("--name cancelled --gpus 8 -- true", **options)
    cluster.run("job cancel cancelled")
    cluster.submit("--name running --group train --max-restarts 2 -- sleep 600", **options)
    cluster.wait_for("job", "running", "RUNNING")
    cluster.background("run --name attached -n 2 --env A=b -- sleep 600", **options)
    cluster.wait_for("job", "attached", "RUNNING")
    cluster.submit("--name waiting --group train --cpus 1 -- true", **options)
    cluster.run("team set vision --guarantee GPU=1 --limit GPU=2 --max-time-limit 1d")
    cluster.run("node drain n2 --device GPU=1 --reason", "too hot")
    cluster.run("node drain n3 --deadline 3000d")


def check_it_opens(cluster, store, expected):
    folder = cluster.home / "coordinator"
    folder.mkdir(parents=True)
    shutil.copy(store, folder / "store.db")
    cluster.start_head("--no-etcd --node-timeout 1h")
    for kind, views in known_part(listings(cluster), expected).items():
        for view, stored in zip(views, expected[kind], strict=True):
            assert view == stored

    # What this version writes to it then opens too.
    cluster.create("CPU=1 --name later")
    cluster.restart_head()
    again = listings(cluster)
    assert again["groups"].pop()["name"] == "later"
    assert known_part(again, expected) == expected


def test_a_store_of_this_version_opens_whole(cluster, new_cluster):
    cluster.start_head()
    make_everyday_records(cluster)
    cluster.check_books()  # a release that is under way is not stored
    expected = listings(cluster)
    cluster.run("stop --coordinator-only")
    store = cluster.home / "coordinator" / "store.db"
    check_it_opens(new_cluster(), store, expected)


@pytest.mark.sanitized
@pytest.mark.parametrize("name", sorted(folder.name for folder in STORES.iterdir()))
def test_the_store_of_a_released_version_opens_whole(cluster, name):
    expected = json.loads((STORES / name / "listings.json").read_text())
    check_it_opens(cluster, STORES / name / "store.db", expected)


DYING = """
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pwrite64(int file, const void *data, size_t size, off_t offset)
{
    static _Atomic int writes;
    int is_last = ++writes == atoi(getenv("LAST_WRITE"));
    ssize_t written = syscall(SYS_pwrite64, file, data, is_last ? size / 2 : size, offset);
    if (is_last && symlink("killed", getenv("KILLED")) == 0)
        kill(getpid(), SIGKILL);
    return written;
}
"""


def test_a_migration_killed_in_any_write_is_finished_by_the_next_start(cluster):
    expected = json.loads((STORES / "format-1/listings.json").read_text())
    folder, killed = cluster.home / "coordinator", cluster.work / "killed"
    dying = {**preloading(cluster, DYING), "KILLED": killed}
    for last_write in itertools.count(1):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        shutil.copy(STORES / "format-1/store.db", folder)
        start = "start --head --no-agent --bind 127.0.0.1 --port 0"
        cluster.run(start, env={**dying, "LAST_WRITE": last_write}, code=None)
        cluster.run("stop --coordinator-only", code=None)
        if not killed.is_symlink():
            break
        killed.unlink()
        cluster.start_head()
        assert known_part(listings(cluster), expected) == expected, last_write
        cluster.kill_coordinator()
    assert last_write > 20


def test_the_live_jobs_of_format_1_come_to_share_their_environment(cluster):
    expected = json.loads((STORES / "format-1/listings.json").read_text())
    check_it_opens(cluster, STORES / "format-1/store.db", expected)
    cluster.run("stop --coordinator-only")
    with contextlib.closing(sqlite3.connect(cluster.home / "coordinator/store.db")) as store:
        records = [row for (row,) in store.execute("SELECT bytes FROM records")]
    assert sum(b"PATH=/usr/bin:/bin" in record for record in records) == 1
