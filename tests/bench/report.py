"""Measures Gangway beside Ray and Slurm, and alone at scale, and prints Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

from session import HEAD_ROWS
from systems import TEST_PROGRAMS, Gangway, Ray, run

STARTS = 3

# A machine's speed drifts. So the systems take turns at the rows that are close, several times.
ROUNDS = 5
REPEATED = {
    "ray": {"one-bundle", "four-bundles", "batch"},
    "slurm": {"run-one", "run-eight"},
}
REPEATED["gangway"] = REPEATED["remote"] = {*REPEATED["ray"], *REPEATED["slurm"], "held"}

# The shell stays as process 1, to reap orphans. Slurm resolves no address unless some interface has
# one besides 127.0.0.1.
ISOLATED = [
    *("unshare", "--net", "--pid", "--mount-proc", "--kill-child"),
    *(["--map-root-user"] if os.geteuid() else []),
    *("bash", "-c", 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && "$@"; exit', "-"),
]


class Row(NamedTuple):
    work: str
    peer: str
    unit: str
    factor: float  # by which Gangway must be better than the peer
    has_client: bool = True


ROWS = {
    "one-bundle": Row("create → ready, one bundle", "ray", "ms", 2),
    "four-bundles": Row("create → ready, four bundles on four nodes", "ray", "ms", 1 / 0.4),
    "batch": Row("create 100, wait for all, remove all", "ray", "groups/s", 70),
    "held": Row("that rate with many groups held, against none", "ray", "groups/s", 0.8),
    "release": Row("release → a waiting group is ready", "ray", "ms", 100),
    "recovery": Row("`kill -9` of an agent → group whole again", "ray", "ms", 50, False),
    "start": Row("head start", "ray", "ms", 20, False),
    "status": Row("`status`", "ray", "ms", 20),
    "head-memory": Row("idle memory, head", "ray", "MB", 25, False),
    "node-memory": Row("idle memory, each further node", "ray", "MB", 25, False),
    "run-one": Row("`run -n 1 true`", "slurm", "ms", 1),
    "run-eight": Row("`run -n 8 true`", "slurm", "ms", 1 / 0.4),
}
SCALE = {
    "agents": "1,000 agents",
    "groups": "100,000 groups held and 10,000 waiting",
    "queued": "50,000 queued jobs",
    "in-group": "A queue inside one group, and an array",
    "history": "A million ended jobs",
    "usage": "`gangway usage` over a million jobs",
    "everyday": "Everyday work",
    "dashboard": "Longest pause for the dashboard, with 1,000 nodes and 100,000 jobs",
    "ranks": "Ranks on one machine",
    "restarts": "A rank fails → every rank of the next attempt has started",
    "upgrades": "`gangway restart` until it returns, median of 10",
    "heads-rate": "Three heads on three members of etcd",
    "heads-size": "etcd's database",
    "failover": "The leader of three heads is lost, with 100,000 groups held and 10,000 waiting",
    "heads-agents": "The leader of three heads is lost, with 1,000 agents",
}


def session(system, names):
    print(time.strftime("%X"), f"measuring {system}:", *names, file=sys.stderr)
    # Not /tmp, which may be in memory; and short, since Ray puts sockets below it.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        if run("stat", "--file-system", "--format=%T", home).strip() == "tmpfs":
            sys.exit("/var/tmp is in memory, and the store must be measured on a disk")
        done = subprocess.run(
            [*ISOLATED, sys.executable, Path(__file__).with_name("session.py"), system, *names],
            env={
                "HOME": home,
                "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
                "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
                "LANG": "C.UTF-8",
                "GANGWAY_NO_CGROUP": "1",
            },
            cwd=home,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def measure(system, names):
    together = [name for name in names if name not in HEAD_ROWS]
    figures = session(system, together) if together else {}
    if "head-memory" in names:
        figures["head-memory"] = session(system, ["head-memory"])["head-memory"]
    if "start" in names:
        figures["start"] = median(session(system, ["start"])["start"] for _ in range(STARTS))
    return figures


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(is_met):
    return "met" if is_met else "**missed**"


def middle_and_range(values, text):
    spread = f" ({text(min(values))} to {text(max(values))})" if len(values) > 1 else ""
    return text(median(values)) + spread


def held_cells(row, ours, theirs):
    def fall(rounds, system):
        empty, full = (number(median(rates)) for rates in zip(*rounds))
        return f"{empty} → {full} {row.unit} at {system.held:,}"

    kept = [full / empty for empty, full in ours]
    cells = fall(ours, Gangway), f"Ray {fall(theirs, Ray)}"
    keeps = f"keeps {middle_and_range(kept, '{:.0%}'.format)}"
    return *cells, keeps, f"{row.factor:.0%}", verdict(median(kept) >= row.factor)


def ratio_cells(row, ours, theirs):
    factors = [a / b if row.unit.endswith("/s") else b / a for a, b in zip(ours, theirs)]
    return (
        f"{number(median(ours))} {row.unit}",
        f"{row.peer.title()} {number(median(theirs))} {row.unit}",
        middle_and_range(factors, number),
        number(row.factor),
        verdict(median(factors) >= row.factor),
    )


def print_table(heads, lines):
    for cells in heads, ["---"] * len(heads), *lines:
        print("|", " | ".join(cells), "|")
    print(flush=True)


def print_comparison(title, names, ours, theirs):
    lines = []
    for name in names:
        row = ROWS[name]
        cells = held_cells if name == "held" else ratio_cells
        lines.append([row.work, *cells(row, ours[name], theirs[row.peer][name])])
    if lines:
        print_table([title, "Gangway", "Peer", "Times better", "Target", ""], lines)


def compare(names):
    rows_of = {
        "slurm": [name for name in names if ROWS[name].peer == "slurm"],
        "gangway": names,
        "ray": [name for name in names if ROWS[name].peer == "ray"],
        "remote": [name for name in names if ROWS[name].has_client],
    }
    figures = {system: defaultdict(list) for system in rows_of}
    for repeated in [True] * ROUNDS + [False]:
        for system, rows in rows_of.items():
            due = [name for name in rows if (name in REPEATED[system]) == repeated]
            for name, figure in measure(system, due).items():
                figures[system][name].append(figure)
    print_comparison("Client on the head", names, figures["gangway"], figures)
    print_comparison("Gangway's client over TLS", rows_of["remote"], figures["remote"], figures)


def check_scale(name):
    lines = []
    for row in session("gangway", [name])[name]:
        value, unit, below = row["value"], row["unit"], row["below"]
        target = "" if below is None else "0" if not unit else f"under {number(below)} {unit}"
        outcome = verdict(value < below) if target else ""
        if least := row["least"]:
            target, outcome = f"at least {number(least)} {unit}", verdict(value >= least)
        lines.append([row["what"], f"{number(value)} {unit}".strip(), target, outcome])
    print_table([SCALE[name], "Measured", "Target", ""], lines)


def main():
    known = [*ROWS, *SCALE, "cores", "faults", "shares", "backfill", "fragmentation"]
    parser = argparse.ArgumentParser(prog="tests/bench/run.sh", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"of {', '.join(known)}; default: all"
    )
    parser.add_argument("--traces", type=Path, help="the folder of the public traces to replay")
    options = parser.parse_args()
    chosen = options.rows or known
    if unknown := set(chosen) - set(known):
        parser.error(f"there is no row {min(unknown)}: choose from {', '.join(known)}")

    compare([name for name in ROWS if name in chosen])
    for name in SCALE:
        if name in chosen:
            check_scale(name)
    if "cores" in chosen:
        print(run(TEST_PROGRAMS / "bench-cores"))
    traces = {"faults": "fault_trace.json", "shares": "philly.csv", "backfill": "philly.csv"}
    traces["fragmentation"] = "."  # it replays every list that the folder has
    for name, trace in traces.items():
        if name in chosen and options.traces:
            print(run(TEST_PROGRAMS / f"bench-{name}", options.traces / trace))
        elif name in options.rows:
            parser.error(f"{name} needs --traces")


if __name__ == "__main__":
    main()
