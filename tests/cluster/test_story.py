"""The product's first page: join, reserve, run, lose a node, stop."""

import json
import time
from datetime import datetime

import pytest

from harness import kill, nodes_of, processes, wait_until

pytestmark = pytest.mark.sanitized

SOONER_THAN_BY_SILENCE_S = 20  # the node timeout is 30 s


def test_a_group_is_reserved_used_and_made_whole_after_an_agent_is_killed(cluster):
    cluster.start_head("--node-name n1 --num-cpus 8 --num-gpus 2")
    watcher = cluster.background("events --json")
    wait_until(lambda: "watching" in watcher.stderr, "the watcher to connect")
    cluster.add_nodes(2, cpus=8, gpus=2)
    group = cluster.json("group create 2:CPU=2,GPU=1 --strategy STRICT_SPREAD --name train --wait")
    assert group["state"] == "CREATED"
    survivor, victim = nodes_of(group)
    (spare,) = set(cluster.nodes) - {survivor, victim}

    greet = "echo $RANK on $GANGWAY_NODE has GPU $CUDA_VISIBLE_DEVICES"
    ran = cluster.run("run --group train -- sh -c", greet)
    assert sorted(ran.lines) == [f"0 on {survivor} has GPU 0", f"1 on {victim} has GPU 0"]

    def recovered_at():
        """By the event's time, which leaves out how long a busy machine takes to ask."""
        for event in map(json.loads, watcher.stdout.split("\n")[:-1]):
            if event["state"] == "CREATED" and event["bundles"] == [{"index": 1, "node": spare}]:
                return datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
        return None

    killed_at = time.time()
    kill(cluster.nodes[victim].pid)
    assert wait_until(recovered_at) - killed_at < SOONER_THAN_BY_SILENCE_S
    assert nodes_of(cluster.group("train")) == [survivor, spare]
    ran = cluster.run("run --group train -- sh -c", greet)
    assert sorted(ran.lines) == [f"0 on {survivor} has GPU 0", f"1 on {spare} has GPU 0"]

    status = cluster.json("status")
    assert (status["nodes"]["ALIVE"], status["nodes"]["DEAD"]) == (2, 1)
    assert status["groups"]["CREATED"] == 1
    gpus = {"total": 4, "reserved": 2, "used": 0, "out_of_service": 0, "free": 2}
    assert status["resources"]["GPU"] == gpus
    assert victim in cluster.run("status").stdout
    label = f"bundle_group_1_{group['id']}"
    wait_until(lambda: label in cluster.run("node show", spare).stdout, "the agent's labels")
    cluster.check_books()

    kill(watcher.pid)
    cluster.run("stop")
    wait_until(lambda: not processes.descendants(), "every daemon to end")
    cluster.run("status", code=3)


def test_the_death_of_a_sentinel_is_proven_as_fast_as_an_agents(cluster):
    cluster.start_head()
    cluster.add_nodes(2)
    (holder,) = nodes_of(cluster.reserve("CPU=1 --name g"))
    kill(cluster.nodes[holder].sentinel_pid)
    cluster.wait_for("node", holder, "DEAD", timeout=SOONER_THAN_BY_SILENCE_S)
    assert nodes_of(cluster.wait_for("group", "g", "CREATED")) != [holder]
    cluster.check_books()
