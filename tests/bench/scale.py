"""Gangway alone, at sizes that the peers are not asked for. A check gives rows for the table."""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil

import workloads
from systems import NODES, TEST_PROGRAMS, seconds_of, wait_until

AGENTS = 1000
AGENTS_IN_A_PROCESS = 250
GPUS = 8  # of each, as agents.c has it
HEARTBEAT_MS = 500
RESTARTS = 10
SUBMITTERS = 16
TURNS = 500  # of a group's queue; to run all 10,000, four at a time, takes minutes
FILING_S = 45  # after a burst, until the history has taken it all and the store is tidied

# As PyTorch with its data loaders: 32 threads, and four children that share its 256 MiB.
TRAINER = """
import os, threading, time
held = b"x" * (256 << 20)
if all(os.fork() for _ in range(4)):
    for _ in range(31):
        threading.Thread(target=time.sleep, args=[600]).start()
time.sleep(600)
"""

# Prints when rank 0 fails in the first attempt, and when each rank of the second begins.
FAILS_ONCE = """
[[ $GANGWAY_ATTEMPT == 0 ]] || { echo $EPOCHREALTIME; exit; }
[[ $RANK == 0 ]] || exec sleep 600
sleep 0.2; echo $EPOCHREALTIME; exit 1
"""


def row(what, value, unit, below=None, least=None):
    return {"what": what, "value": value, "unit": unit, "below": below, "least": least}


def resident_bytes(system):
    return system.coordinator.memory_info().rss


def node_counts(system):
    return json.loads(system.command("status", "--json"))["nodes"]


def suspicions(system):
    return (system.home / "gangway/coordinator/coordinator.log").read_text().count("is SUSPECT")


def restart(system, nodes):
    """After `kill -9` of the coordinator: seconds from its start until every node is ALIVE."""
    system.coordinator.kill()
    system.coordinator.wait()
    began = time.perf_counter()
    system.start_head()
    wait_until(lambda: node_counts(system)["ALIVE"] == nodes, "all nodes", pause=nodes / 2000)
    return time.perf_counter() - began


def longest_pause_ms(api, action):
    """The slowest answer to a small question that is asked over and over during the action."""
    worker = threading.Thread(target=action)
    worker.start()
    longest = 0
    while worker.is_alive():
        longest = max(longest, seconds_of(api.nodes))
        time.sleep(0.002)
    return 1000 * longest


def many_groups(system, api):
    before = resident_bytes(system)
    groups = workloads.fill(system, api)
    each = (resident_bytes(system) - before) / len(groups)
    status_ms = longest_pause_ms(api, lambda: workloads.status(system))
    list_ms = longest_pause_ms(api, lambda: system.command("group", "list"))
    restart_s = restart(system, NODES)
    assert json.loads(system.command("status", "--json"))["groups"]["CREATED"] == system.held
    return [
        row("coordinator's memory for each group", each, "bytes", 2000),
        row("longest pause during `status`", status_ms, "ms", HEARTBEAT_MS),
        row("longest pause during `group list`", list_ms, "ms", HEARTBEAT_MS),
        row("restart after `kill -9` → all nodes ALIVE", restart_s, "s", 2),
    ]


def start_agents(system):
    """Each process prints a line when all of its agents have both their connections."""
    token = system.command("token").strip()
    processes = [
        psutil.Popen(
            [TEST_PROGRAMS / "bench-agents", system.address, str(first), str(AGENTS_IN_A_PROCESS)],
            env={"GANGWAY_TOKEN": token},
            stdout=subprocess.PIPE,
            start_new_session=True,  # with one share of a busy machine, they starve each other
        )
        for first in range(0, AGENTS, AGENTS_IN_A_PROCESS)
    ]
    assert all(process.stdout.readline() for process in processes)
    return processes


def settled_use(system, agents):
    """The agents' memory and descriptors, once all of their connections are back."""
    wait_until(lambda: system.coordinator.num_fds() > 2 * AGENTS, "the beacons", pause=0.2)
    time.sleep(1.5)  # the agents give free memory back once a second
    return sum(p.memory_info().rss for p in agents), sum(p.num_fds() for p in agents)


def idle_percent(system):
    system.coordinator.cpu_percent()
    time.sleep(8)
    return system.coordinator.cpu_percent()


def widest_group_s(api):
    bundles = [{"GPU": 1}] * (AGENTS * GPUS)
    began = time.perf_counter()
    group = workloads.reserve(api, bundles)
    took = time.perf_counter() - began
    workloads.remove(api, [group])
    wait_until(lambda: api.available_resources()["GPU"] == AGENTS * GPUS, "the release", pause=0.1)
    return took


def churn(api):
    """Each round puts a group on every agent."""
    groups = [api.util.placement_group([{"GPU": 1}] * GPUS) for _ in range(AGENTS)]
    workloads.remove(api, workloads.await_groups(groups))


def measured_percent(system, api):
    """With a rank on every GPU."""
    job = api.run(["train"], ranks=AGENTS * GPUS, num_gpus=1, lifetime="detached")
    wait_until(lambda: all(rank["usage"] for rank in job.info()["ranks"]), "the ranks", pause=1)
    time.sleep(10)  # until their reports have slowed down
    return idle_percent(system)


def many_agents(system, api):
    agents = start_agents(system)
    idle = idle_percent(system)
    widest_s = median(widest_group_s(api) for _ in range(5))
    churn_rate = AGENTS / median(workloads.samples(lambda: seconds_of(churn, api), 10))
    megabytes = resident_bytes(system) / 1e6
    suspected = suspicions(system)
    group = workloads.reserve(api, [{"GPU": 1}] * (AGENTS * GPUS))
    placement = api.util.placement_group_table(group)["bundles_to_node_id"]
    restarts = [
        (restart(system, AGENTS + NODES), settled_use(system, agents)) for _ in range(RESTARTS)
    ]
    times, uses = zip(*restarts)
    growth = [100 * (last / second - 1) for second, last in zip(uses[1], uses[-1])]
    after = api.util.placement_group_table(group)["bundles_to_node_id"]
    workloads.remove(api, [group])
    measured = measured_percent(system, api)
    return [
        row("coordinator's processor time while idle", idle, "% of a core"),
        row(f"the same, with {AGENTS * GPUS:,} ranks measured", measured, "% of a core", 5),
        row(f"a group of {AGENTS * GPUS:,} GPU bundles: create → ready", widest_s, "s", 1),
        row(f"load: groups of {GPUS} GPUs made and removed on all nodes", churn_rate, "groups/s"),
        row("coordinator's memory after that", megabytes, "MB", 200),
        row("times that a node became SUSPECT under that load", suspected, ""),
        row(f"restart after `kill -9` → all nodes ALIVE, median of {RESTARTS}", median(times), "s"),
        row("the agents' memory, from the second restart to the last", growth[0], "%", 5),
        row("their descriptors", growth[1], "%", 1),
        row("bundles moved by that", sum(placement[i] != after[i] for i in placement), "", 1),
        row("false deaths in the whole run", node_counts(system)["DEAD"], "", 1),
    ]


def start_ranks(api, count, command):
    job = api.run(command, ranks=count, num_cpus=0.001, node="head")
    wait_until(lambda: all(rank["pid"] for rank in job.info()["ranks"]), "the ranks", pause=0.5)
    return job


def cancel_s(job):
    return seconds_of(lambda: (job.cancel(), job.wait()))


def nanoseconds_run(processes):
    threads = (path for p in processes for path in Path(f"/proc/{p.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads)


def node_percent(api):
    job = start_ranks(api, GPUS, [sys.executable, "-c", TRAINER])
    supervisors = [psutil.Process(rank["pid"]).parent() for rank in job.info()["ranks"]]
    daemons = [supervisors[0].parent(), *supervisors]
    time.sleep(30)  # a young rank is looked at more often
    before = nanoseconds_run(daemons)
    time.sleep(30)
    percent = (nanoseconds_run(daemons) - before) / 30e7
    cancel_s(job)
    return percent


def many_ranks(system, api):
    times = [cancel_s(start_ranks(api, 1000, ["sleep", "600"])) for _ in range(3)]
    return [
        row("cancel 1,000 ranks → the job has ended, median of 3", median(times), "s", 3),
        row(f"agent and supervisors, with {GPUS} ranks", node_percent(api), "% of a core", 1),
    ]


def upgrades(system, api):
    def restart_ms(*flags):
        times = (seconds_of(system.command, "restart", *flags) for _ in range(RESTARTS))
        return 1000 * median(times)

    rows = []
    for count in GPUS, 1000:
        job = start_ranks(api, count, ["sleep", "600"])
        pids = [rank["pid"] for rank in job.info()["ranks"]]
        rows.append(row(f"a node with {count:,} ranks", restart_ms("--node-name=head"), "ms"))
        assert all(map(psutil.pid_exists, pids))
        cancel_s(job)
    return [*rows, row("the coordinator", restart_ms("--coordinator-only"), "ms")]


def sweep(count, then):
    """As from a login with 10 kB of variables."""
    padding = {f"VARIABLE_{number}": "x" * 90 for number in range(100)}
    command = [TEST_PROGRAMS / "bench-sweep", str(count), then]
    subprocess.run(command, env={**os.environ, **padding}, check=True)


def queued_jobs(system, _api):
    sweep(50_000, "queue")
    time.sleep(1.5)  # it gives free memory back once a second
    store = system.home / "gangway/coordinator/store.db"
    return [
        row("coordinator's memory", resident_bytes(system) / 1e6, "MB", 100),
        row("its store", store.stat().st_size / 1e6, "MB", 100),
    ]


def turn_in_group_ms(system, api, count, request, finish):
    """The coordinator's processor time to queue one of so many, and for one of the first turns."""
    group = workloads.reserve(api, [{"CPU": 0.004}])
    with group.lease({"CPU": 0.004}):
        before = nanoseconds_run([system.coordinator])
        waiting = request(group, count)
        api.whoami()  # which is served after them
        queued = nanoseconds_run([system.coordinator])
    for each in waiting[:TURNS]:
        finish(each)
    turns = nanoseconds_run([system.coordinator]) - queued
    workloads.remove(api, [group])
    return ((queued - before) / count + turns / TURNS) / 1e6


def queue_in_a_group(system, api):
    def submit(group, count):
        """From several threads, since each submission waits for the disk."""
        with ThreadPoolExecutor(SUBMITTERS) as pool:
            run = pool.map(lambda _: api.run(["true"], group=group, num_cpus=0.001), range(count))
            return list(run)

    def request(group, count):
        return [group.request_lease({"CPU": 0.001}) for _ in range(count)]

    kinds = {
        "job": (submit, api.Job.wait),
        "lease": (request, lambda lease: lease.__enter__().release()),
    }
    rows = []
    for kind, steps in kinds.items():
        few, many = (turn_in_group_ms(system, api, count, *steps) for count in (1000, 10_000))
        rows.append(row(f"coordinator's processor time for a {kind}, of 1,000", few, "ms"))
        rows.append(row("the same of 10,000, as a multiple of that", many / few, "times", 1.5))
    array = ["run", "--detach", "--array=1-100000", "--resources=absent=1", "true"]
    stored_ms = 1000 * median(seconds_of(system.command, *array) for _ in range(5))
    return [*rows, row("`run --detach` of an array of 100,000", stored_ms, "ms", 1000)]


def ended_jobs(system, _api):
    def restart_ms():
        return 1000 * median(restart(system, NODES) for _ in range(5))

    def command_ms(*words):
        return 1000 * median(seconds_of(system.command, *words) for _ in range(5))

    system.command("run", "--name=first", "true")
    sweep(2000, "end")
    time.sleep(FILING_S)
    few = restart_ms(), resident_bytes(system) / 1e6
    rate = 997_000 / seconds_of(sweep, 997_000, "end")
    time.sleep(FILING_S)
    store = system.home / "gangway/coordinator/store.db"
    return [
        row("submitting and cancelling them, 500 at a time", rate, "jobs/s"),
        row("coordinator's memory after that", resident_bytes(system) / 1e6, "MB"),
        row("its store", store.stat().st_size / 1e6, "MB"),
        row("restart after `kill -9` → all nodes ALIVE", restart_ms(), "ms"),
        row("the same with 2,000", few[0], "ms"),
        row("memory after the restart", resident_bytes(system) / 1e6, "MB"),
        row("the same with 2,000", few[1], "MB"),
        row("`job show` of the oldest, by name", command_ms("job", "show", "first"), "ms"),
        row("`job list --name`", command_ms("job", "list", "--name=first"), "ms"),
        row("`job list --state`", command_ms("job", "list", "--state=SUCCEEDED"), "ms"),
    ]


def recorded_usage(system, _api):
    def usage_s(*flags):
        return median(seconds_of(system.command, "usage", *flags) for _ in range(5))

    system.coordinator.kill()
    system.coordinator.wait()
    folder = system.home / "gangway/coordinator"
    subprocess.run([TEST_PROGRAMS / "bench-charges", folder, "1000000"], check=True)
    system.start_head()
    return [
        row("by user", usage_s(), "s", 1),
        row("by team, for the last 7 of 30 days", usage_s("--by=team", "--since=7d"), "s", 1),
        row("by job, for the last day", usage_s("--by=job", "--since=1d"), "s", 1),
        row("by job, which prints a million rows", usage_s("--by=job"), "s"),
    ]


def small_restart_ms(api, **place):
    job = api.run(["bash", "-c", FAILS_ONCE], ranks=4, num_cpus=0.5, max_restarts=1, **place)
    job.wait(check=True)
    return 1000 * (max(map(float, job.logs().split())) - float(job.logs(attempt=0)))


def large_restart_s(api, agents, ranks):
    """The agents print the times: see agents.c."""
    job = api.run(["train"], ranks=ranks, num_gpus=1, max_restarts=1)
    wait_until(lambda: all(rank["pid"] for rank in job.info()["ranks"]), "the ranks", pause=1)
    job.signal(signal.SIGKILL, rank=0)
    times = []
    while ranks:
        for pipe in select.select([agent.stdout for agent in agents], [], [])[0]:
            for what, count, at in map(bytes.split, os.read(pipe.fileno(), 1 << 20).splitlines()):
                ranks -= int(count) if what == b"restarted" else 0
                times.append(int(at))
    cancel_s(job)
    return (max(times) - min(times)) / 1e6


def job_restarts(system, api):
    rows = []
    for what, place in ("on the same node", {"node": "head"}), ("which move to another node", {}):
        times = [small_restart_ms(api, **place) for _ in range(21)]
        rows.append(row(f"4 ranks, {what}", median(times), "ms", 50))
    agents = start_agents(system)
    for what, spare in ("with no other room", 0), (f"of which {GPUS} move", GPUS):
        ranks = AGENTS * GPUS - spare
        times = [large_restart_s(api, agents, ranks) for _ in range(5)]
        rows.append(row(f"{ranks:,} ranks, {what}", median(times), "s", 1))
    return rows


CHECKS = {
    "queued": queued_jobs,
    "in-group": queue_in_a_group,
    "history": ended_jobs,
    "usage": recorded_usage,
    "groups": many_groups,
    "agents": many_agents,
    "ranks": many_ranks,
    "restarts": job_restarts,
    "upgrades": upgrades,
}
