"""The product's first page: join, reserve, run, lose a node, stop."""

import time

import pytest

from harness import kill, nodes_of, processes, wait_until

pytestmark = pytest.mark.sanitized


def test_a_group_is_reserved_used_and_made_whole_after_an_agent_is_killed(cluster):
    cluster.start_head("--node-name n1 --num-cpus 8 --num-gpus 2")
    cluster.add_nodes(2, cpus=8, gpus=2)
    group = cluster.json("group create 2:CPU=2,GPU=1 --strategy STRICT_SPREAD --name train --wait")
    assert group["state"] == "CREATED"
    survivor, victim = nodes_of(group)
    (spare,) = set(cluster.nodes) - {survivor, victim}

    greet = "echo $RANK on $GANGWAY_NODE has GPU $CUDA_VISIBLE_DEVICES"
    ran = cluster.run("run --group train -- sh -c", greet)
    assert sorted(ran.lines) == [f"0 on {survivor} has GPU 0", f"1 on {victim} has GPU 0"]

    kill(cluster.nodes[victim].pid)
    killed_at = time.monotonic()
    wait_until(lambda: nodes_of(cluster.group("train")) == [survivor, spare])
    cluster.wait_for("group", "train", "CREATED")
    assert time.monotonic() - killed_at < 2
    ran = cluster.run("run --group train -- sh -c", greet)
    assert sorted(ran.lines) == [f"0 on {survivor} has GPU 0", f"1 on {spare} has GPU 0"]

    status = cluster.json("status")
    assert (status["nodes"]["ALIVE"], status["nodes"]["DEAD"]) == (2, 1)
    assert status["groups"]["CREATED"] == 1
    assert status["resources"]["GPU"] == {"total": 4, "reserved": 2, "used": 0}
    assert victim in cluster.run("status").stdout
    assert f"bundle_group_1_{group['id']}" in cluster.run("node show", spare).stdout
    cluster.check_books()

    cluster.run("stop")
    wait_until(lambda: not processes.descendants(), "every daemon to end")
    cluster.run("status", code=3)


def test_the_death_of_a_sentinel_is_proven_as_fast_as_an_agents(cluster):
    cluster.start_head()
    cluster.add_nodes(2)
    (holder,) = nodes_of(cluster.reserve("CPU=1 --name g"))
    kill(cluster.nodes[holder].sentinel_pid)
    cluster.wait_for("node", holder, "DEAD", timeout=10)
    assert nodes_of(cluster.wait_for("group", "g", "CREATED")) != [holder]
    cluster.check_books()
