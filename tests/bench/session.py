"""session.py SYSTEM ROW...: starts one cluster, measures on it, and prints the figures as JSON.

report.py runs this in namespaces of its own, whose end is also the end of the cluster.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path

import dashboard
import everyday
import heads
import scale
import workloads
from systems import NODES, SYSTEMS, seconds_of

HEAD_ROWS = "start", "head-memory"  # which need a session without other nodes


def measure_head(system, rows):
    figures = {"start": 1000 * seconds_of(system.start_head)}
    if "head-memory" in rows:
        figures["head-memory"] = workloads.idle_megabytes()
    return figures


def measure_cluster(system, rows):
    figures = {}
    system.start_cluster()
    head_megabytes = workloads.idle_megabytes() if "node-memory" in rows else 0
    for number in range(1, NODES):
        system.add_node(f"n{number}")
    if "node-memory" in rows:
        figures["node-memory"] = (workloads.idle_megabytes() - head_megabytes) / (NODES - 1)

    figures |= {row: work(system) for row, work in workloads.COMMANDS.items() if row in rows}
    known = workloads.CALLS | scale.CHECKS | heads.CHECKS
    known |= {"dashboard": dashboard.pauses, "everyday": everyday.everyday}
    calls = {row: work for row, work in known.items() if row in rows}
    if not calls:
        return figures
    api = system.connect()
    time.sleep(workloads.SETTLE_S)
    return figures | {row: work(system, api) for row, work in calls.items()}


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.getppid() != 1:
        sys.exit("this needs namespaces of its own: use tests/bench/run.sh")
    system = SYSTEMS[sys.argv[1]](Path.home())
    rows = sys.argv[2:]
    measure = measure_head if rows[0] in HEAD_ROWS else measure_cluster
    print(json.dumps(measure(system, rows)), flush=True)
    os._exit(0)  # without waiting for thousands of groups to be removed


if __name__ == "__main__":
    main()
