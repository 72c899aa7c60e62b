"""Makes a folder in stores/, with every kind of record and every stored field. As root:

    GANGWAY_KEEP_STORE=format-2 pytest tests/cluster/make_store.py

When you add a stored field, have a step here set it. Then make the newest store again, or if that
was released, make one beside it, such as format-2b. The store's unit tests name what is missing.
"""

import contextlib
import json
import os
import pty
import shutil
import sqlite3
import termios

from harness import alive, freeze, wait_until
from harness.etcd import Etcd
from harness.gpus import add_gpu_node
from harness.people import add_node_as, make_accounts
from harness.tools import preloading
from test_stored_formats import (
    STORES,
    bare_options,
    check_it_opens,
    listings,
    make_everyday_records,
)

NEVER = "3000d"  # so that nothing runs out in the years for which the store is opened
FILLER_JOBS = 1255  # more than stay in memory, and than one search of the history forgets
FILLER_GROUPS = 1000  # as many as stay in memory, so that all earlier ones are in the history

# A store says which array it is forgetting only from one transaction to the next.
DYING_WHILE_FORGETTING = """
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
static _Atomic int is_written;
ssize_t pwrite64(int file, const void *data, size_t size, off_t offset)
{
    /* Field 4 of the cluster's record: a list of one, which starts with an id. */
    is_written |= memmem(data, size, "\\x04\\x91\\x82\\x00\\xc4\\x10", 6) != 0;
    return syscall(SYS_pwrite64, file, data, size, offset);
}
int fdatasync(int file)
{
    return is_written ? kill(getpid(), SIGKILL) : fsync(file);
}
"""


def restart(cluster, flags="", **options):
    cluster.run("stop --coordinator-only --force")
    cluster.restart_head(flags, **options)

    def all_back():
        return all(node["state"] != "SUSPECT" for node in cluster.json("node list"))

    wait_until(all_back, "the nodes to rejoin")


def start(cluster, name, flags, *command, options=None):
    words = command or ("sleep", "600")
    cluster.submit(f"--name {name} {flags} --", *words, **options or bare_options(cluster))
    return cluster.wait_for("job", name, "RUNNING")


def restore_a_backup(cluster):
    cluster.run("backup backup.db")
    cluster.add_node("ahead")
    cluster.run("stop --coordinator-only")
    (cluster.home / "coordinator/store.db-wal").unlink(missing_ok=True)
    shutil.copy(cluster.work / "backup.db", cluster.home / "coordinator/store.db")
    cluster.restart_head()
    cluster.wait_for("node", "ahead", "ALIVE")
    cluster.run("node remove ahead")
    del cluster.nodes["ahead"]


def outlast_timeouts(cluster):
    """A node and a caller that fall silent, an attempt that fails, and an earmark that expires."""
    restart(cluster, "--node-timeout 5s --owner-timeout 2s --earmark-limit 100ms")
    silent = cluster.add_node("silent", "--labels pair=a")
    cluster.add_node("slot", "--labels pair=a --resources turn=2", cpus=16)
    start(cluster, "unaccounted", "--node silent")
    run = cluster.background("run --name asleep --node slot -- sleep 600", **bare_options(cluster))
    cluster.wait_for("job", "asleep", "RUNNING")
    freeze(run.pid, silent.sentinel_pid, silent.pid)
    cluster.create("2:CPU=1 --strategy STRICT_SPREAD --selector pair=a --name retried")
    cluster.wait_for("job", "unaccounted", "FAILED")
    cluster.wait_for("job", "asleep", "RUNNING", detached=True)

    cluster.reserve("turn=1 --name first")
    cluster.create("turn=2 --name big")
    cluster.reserve("turn=1 --name long-lived")
    cluster.run("group remove first")
    cluster.reserve("turn=1 --name passing")
    restart(cluster, "--node-timeout 1h --owner-timeout 1h")


def end_jobs_of_every_kind(cluster):
    options = bare_options(cluster)
    gpus = add_gpu_node(cluster, "gpu", "AAA", "--resources rare=1", cpus=16)
    gpus.set(1, "utilization=90")
    start(cluster, "measured", "--node gpu --gpus 2", "sh", "-c", "echo begun; sleep 600")

    def is_measured():
        usage = cluster.job("measured")["ranks"][0]["usage"]
        return usage and usage["idle_gpus"] and usage["gpu_utilization"]

    wait_until(is_measured, "a measurement")
    cluster.run("job cancel measured")
    cluster.wait_for("job", "measured", "CANCELLED")
    gpus.xid(2, 79)
    wait_until(lambda: cluster.node("gpu")["drains"], "the GPU's drain")

    limits = "--timeout 1h --time-limit 1h --signal USR1@5m --hang-timeout 1h --memory-limit 1G"
    flags = f"{limits} --max-restarts 1 --no-restart-on 137 --gpu-visibility own --output /dev/null"
    script = "[ $RANK = 0 ] || kill -9 $$"
    flags += " -n 2 --strategy STRICT_SPREAD"
    cluster.run(f"run --name killed {flags} -- sh -c", script, code=137, **options)

    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(keyboard, (24, 80))
    cluster.run("run --name terminal --pty -- true", stdin=terminal, **options)

    trainer = {"name": "trainer", "command": ["true"], "env": "A=b", "selector": "rack=r1"}
    server = {"name": "server", "command": ["sleep", "600"], "service": True}
    roles = json.dumps({"name": "roles", "roles": [trainer, server]})
    cluster.run("run --file -", input=roles, **options)

    cluster.reserve("3:CPU=1 --selector rack=!r2 --name shared")
    cluster.run("run --name whole --group shared --bundle-index 1 -- true", **options)
    cluster.run("run --name each --group shared --per-bundle --cpus 1 -- true", **options)
    cluster.run("run --name forgotten -- true", **options)
    cluster.run("job forget forgotten")

    for name, place in (("requeued", "--node gpu"), ("requeued-inside", "--group shared")):
        script = "[ $GANGWAY_ATTEMPT != 0 ] || sleep 600"
        flags = f"--name {name} {place} --time-limit 1s --requeue"
        cluster.run(f"run {flags} -- sh -c", script, **options)


def leave_work_under_way(cluster):
    options = bare_options(cluster)
    terms = f"--min-runtime 1m --default-time-limit {NEVER}"
    cluster.run(f"team set audio --guarantee CPU=1 --limit CPU=8 {terms}")
    cluster.run("user add root2 --admin --max-priority 5")
    cluster.run("user revoke root2")
    cluster.run("user add ann --account nobody --team audio")
    cluster.run("user revoke ann")
    as_ann = bare_options(cluster, cluster.json("user add ann")["token"])
    cluster.run("user set ann --max-priority 1")

    script = "case $GANGWAY_ARRAY_INDEX in 0) ;; 1) exit 3;; *) sleep 600;; esac"
    cluster.submit("--name sweep --array 0-99%1 --node gpu -- sh -c", script, **options)
    cluster.wait_for("job", "sweep.2", "RUNNING")
    cluster.run("job cancel sweep.98-99")
    cluster.submit("--name held --after sweep --after-any running -- true", **options)

    ticking = "while sleep 0.05; do :; done"
    start(cluster, "limited", "--resources rare=1 --time-limit 1d", "sh", "-c", ticking)
    wait_until(lambda: (cluster.job("limited")["ranks"][0]["usage"] or {}).get("cpus"))
    cluster.run(f"job update limited --time-limit {NEVER}")
    cluster.submit("--name dated --resources rare=1 --priority 9 -- true", **options)
    wait_until(lambda: cluster.job("dated")["estimated_start"], "a start to be given")

    deaf = "trap '' TERM; echo deaf; sleep 600"
    start(cluster, "parting", "--node gpu --grace 15m", "sh", "-c", deaf, options=as_ann)
    wait_until(lambda: cluster.run("job logs parting").stdout, "the trap")
    cluster.run("group remove parting")


def keep(cluster, reader, expected, suffix=""):
    store = cluster.home / "coordinator/store.db"
    with contextlib.closing(sqlite3.connect(store)) as database:
        database.execute("VACUUM")
    check_it_opens(reader, store, expected)
    folder = STORES / (os.environ["GANGWAY_KEEP_STORE"] + suffix)
    folder.mkdir(exist_ok=True)
    shutil.copyfile(store, folder / "store.db")
    (folder / "listings.json").write_text(json.dumps(expected, indent=1) + "\n")


def test_make_store(cluster, new_cluster):
    cluster.start_head("--node-name head --num-cpus 1 --num-gpus 0 --memory 1G")
    restore_a_backup(cluster)
    make_accounts(cluster)
    add_node_as(cluster, "without-accounts", "plain")
    cluster.run("node remove without-accounts")
    make_everyday_records(cluster)
    outlast_timeouts(cluster)
    for _ in range(FILLER_GROUPS):
        cluster.create("GPU=99 --name filler")
        cluster.run("group remove filler")
    cluster.reserve("CPU=8 --selector gangway/node=slot --name room")
    filler = f"--name filler --array 1-{FILLER_JOBS} --group room --cpus 1"
    cluster.run(f"run {filler} -- true", timeout=100, **bare_options(cluster))
    end_jobs_of_every_kind(cluster)
    leave_work_under_way(cluster)

    restart(cluster, env=preloading(cluster, DYING_WHILE_FORGETTING))
    expected = listings(cluster)
    expected["jobs"] = [job for job in expected["jobs"] if job["name"] != "filler"]
    parting_node = next(node for node in expected["nodes"] if node["name"] == "gpu")
    for key in ("available", "bundles", "leases"):  # only its agent knows what it still holds
        del parting_node[key]
    cluster.background("job forget filler")
    wait_until(lambda: not alive(cluster.coordinator_pid), "the coordinator to die", 10)
    keep(cluster, new_cluster(), expected)


def test_make_store_of_one_of_several_heads(cluster, new_cluster):
    """It also holds its place in their log."""
    cluster.start_head("", *Etcd(cluster).flags)
    cluster.create("CPU=1 --name waiting")
    expected = listings(cluster)
    cluster.run("stop --coordinator-only")
    keep(cluster, new_cluster(), expected, "-heads")
