"""Sharing a busy cluster: drain, preemption, resize, yielding and watching."""

import json

import pytest

from harness import Ranks, holds_for, kill, nodes_of, wait_until

pytestmark = pytest.mark.sanitized

CHECKPOINT_ON_SIGTERM = "trap 'sleep 0.5; touch checkpoint; exit 1' TERM"


def wait_placed(cluster, group, nodes):
    def placed():
        view = cluster.group(group)
        assert (view["state"], nodes_of(view)) == ("CREATED", nodes), view
        return view

    return wait_until(placed, f"{group} to be on {nodes}")


def state_when_heard(cluster, node):
    state = cluster.node(node)["state"]
    return state != "SUSPECT" and state


def test_a_drain_moves_idle_bundles_and_lets_a_rank_finish(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    cluster.reserve("CPU=1 --name idle")
    cluster.reserve("CPU=1 --name busy")
    ranks = Ranks(cluster)
    job = cluster.submit("--group busy", *ranks.command)
    ranks.wait_started()
    cluster.add_node("n2", cpus=16)

    cluster.run("node drain n1 --reason", "new fan")
    assert wait_until(lambda: state_when_heard(cluster, "n1")) == "DRAINING"
    assert "new fan" in cluster.run("node show n1").stdout
    assert nodes_of(cluster.reserve("CPU=1")) == ["n2"]
    wait_placed(cluster, "idle", ["n2"])
    assert nodes_of(cluster.group("busy")) == ["n1"]

    ranks.finish()
    cluster.run("job wait", job)
    wait_placed(cluster, "busy", ["n2"])
    cluster.check_books()
    assert cluster.node("n1")["bundles"] == 0


def test_an_idle_bundle_stays_on_a_drained_node_until_there_is_room_elsewhere(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    cluster.reserve("CPU=1 --name g")
    cluster.run("node drain n1")
    job = cluster.submit("--group g -- printenv GANGWAY_NODE")
    holds_for(1, lambda: nodes_of(cluster.group("g")) == ["n1"], "the bundle staying")
    assert "drain" in cluster.wait_for("job", job, "PENDING")["reason"].lower()
    cluster.add_node("n2")
    cluster.run("job wait", job)
    assert cluster.run("job logs", job).lines == ["n2"]


def test_at_a_drains_deadline_ranks_get_their_grace_and_run_again_elsewhere(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    ranks = Ranks(cluster, setup=CHECKPOINT_ON_SIGTERM)
    job = cluster.submit("--max-restarts 1", *ranks.command)
    ranks.wait_started()
    cluster.add_node("n2")
    cluster.run("node drain n1 --deadline 1s")
    (again,) = ranks.wait_started(attempt=1)
    assert again.node == "n2"
    assert (cluster.work / "checkpoint").exists()
    assert ranks.running() == [again]
    assert cluster.job(job)["restarts"] == 0


def test_draining_one_device_leaves_the_nodes_other_work_alone(cluster):
    def gpus(group):
        return cluster.group(group)["bundles"][0]["devices"].get("GPU")

    cluster.start_head()
    cluster.add_node("n1", gpus=3)
    ranks = Ranks(cluster)
    cluster.submit("--gpus 1", *ranks.command)
    running = ranks.wait_started()
    cluster.reserve("GPU=1 --name idle")
    assert gpus("idle") == ["1"]

    cluster.run("node drain n1 --device GPU=1")
    wait_until(lambda: gpus("idle") == ["2"], "the idle bundle to leave the device")
    assert wait_until(lambda: state_when_heard(cluster, "n1")) == "ALIVE"
    cluster.reserve("CPU=1")
    cluster.run("group create GPU=1 --timeout 500ms", code=124)

    cluster.run("node resume n1 --device GPU=1")
    cluster.reserve("GPU=1 --name next")
    assert gpus("next") == ["1"]
    assert ranks.running() == running
    cluster.check_books()


def test_a_drain_outlasts_a_coordinator_restart_and_a_rejoin(cluster):
    cluster.start_head()
    node = cluster.add_node("n1")
    cluster.run("node drain n1 --reason", "bad memory")
    cluster.create("CPU=1 --name g")
    cluster.restart_head()
    before = cluster.wait_for("node", "n1", "DRAINING")
    kill(node.pid)
    cluster.restart_node("n1")
    after = cluster.wait_for("node", "n1", "DRAINING")
    assert after["id"] != before["id"]
    assert [drain["reason"] for drain in after["drains"]] == ["bad memory"]
    assert cluster.group("g")["state"] == "PENDING"

    cluster.run("node resume n1")
    wait_placed(cluster, "g", ["n1"])


def states(cluster):
    return {group["name"]: group["state"] for group in cluster.json("group list")}


def test_an_urgent_group_evicts_as_few_as_it_can(cluster):
    cluster.start_head()
    cluster.add_node("n1", cpus=4)
    for name, cpus in (("one", 1), ("two", 2), ("another", 1)):
        cluster.reserve(f"CPU={cpus} --preemptible --name {name}")
    cluster.reserve("CPU=2 --priority 1 --name urgent")
    assert [name for name, state in states(cluster).items() if state != "CREATED"] == ["two"]
    assert nodes_of(cluster.group("two")) == [None]
    cluster.run("group remove urgent")
    wait_placed(cluster, "two", ["n1"])
    cluster.check_books()


def test_the_lowest_priority_is_evicted_first(cluster):
    cluster.start_head()
    cluster.add_node("n1", cpus=3)
    for name, priority in (("middle", 2), ("low", 1), ("high", 3)):
        cluster.reserve(f"CPU=1 --preemptible --priority {priority} --name {name}")
    cluster.reserve("CPU=1 --priority 9 --name urgent")
    assert [name for name, state in states(cluster).items() if state != "CREATED"] == ["low"]


@pytest.mark.parametrize(
    "waiter", ["CPU=3 --priority 1", "CPU=2 --priority 0"], ids=["would_not_fit", "same_priority"]
)
def test_nothing_is_evicted_in_vain_or_for_an_equal(cluster, waiter):
    cluster.start_head()
    cluster.add_node("n1", cpus=4)
    cluster.reserve("CPU=2 --name firm")
    ranks = Ranks(cluster)
    cluster.submit("--cpus 2 --preemptible", *ranks.command)
    running = ranks.wait_started()
    cluster.run(f"group create {waiter} --timeout 1s", code=124)
    assert ranks.running() == running


def test_a_preempted_job_checkpoints_and_runs_again_from_its_old_place_in_the_queue(cluster):
    cluster.start_head()
    cluster.add_node("n1", cpus=1)
    ranks = Ranks(cluster, setup=CHECKPOINT_ON_SIGTERM)
    victim = cluster.background("run --preemptible --name victim", *ranks.command)
    ranks.wait_started()
    cluster.create("CPU=1 --name later")

    cluster.run("run --priority 1 -- test -e checkpoint")
    ranks.wait_started(attempt=1)
    assert cluster.group("later")["state"] == "PENDING"
    ranks.finish()
    victim.wait()
    assert cluster.job("victim")["restarts"] == 0
    wait_placed(cluster, "later", ["n1"])


def indices(group):
    return [bundle["index"] for bundle in group["bundles"] if bundle["node"]]


def test_a_group_in_use_grows_all_or_nothing_and_shrinks(cluster):
    cluster.start_head()
    cluster.add_node("n1", cpus=3)
    before = cluster.reserve("2:CPU=1 --name g")["bundles"]
    kept, dropped = Ranks(cluster, "kept"), Ranks(cluster, "dropped")
    cluster.submit("--group g --bundle-index 1 --cpus 0.5", *kept.command)
    cluster.submit("--group g --bundle-index 0", *dropped.command)
    running = kept.wait_started()
    dropped.wait_started()

    cluster.run("group resize g --add 2:CPU=1")
    cluster.run("run --group g --bundle-index 1 --cpus 0.5 -- true")
    group = cluster.group("g")
    assert (group["state"], indices(group)) == ("CREATED", [0, 1])
    agent = wait_until(lambda: cluster.node("n1")["agent"], "the agent to answer")
    assert agent["available"]["CPU"] == 1

    cluster.add_node("n2", cpus=1)
    wait_until(lambda: indices(cluster.group("g")) == [0, 1, 2, 3], "both bundles to be added")
    assert cluster.group("g")["bundles"][:2] == before

    cluster.run("group resize g --drop 0")
    wait_until(lambda: not dropped.running(), "the dropped bundle's rank to stop")
    cluster.run("group resize g --add CPU=1 --wait")
    cluster.restart_head()
    assert indices(cluster.group("g")) == [1, 2, 3, 4]
    assert kept.running() == running
    cluster.check_books()


def test_added_bundles_follow_the_groups_strategy(cluster):
    cluster.start_head()
    cluster.add_nodes(2)
    cluster.reserve("CPU=1 --strategy STRICT_SPREAD --name g")
    cluster.run("group resize g --add CPU=1 --wait")
    assert sorted(nodes_of(cluster.group("g"))) == ["n1", "n2"]
    cluster.run("group resize g --add CPU=1 --timeout 500ms", code=124)
    assert indices(cluster.group("g")) == [0, 1]


def damage_two_groups(cluster, on_loss):
    cluster.start_head()
    cluster.add_nodes(4, gpus=1)
    groups = [cluster.reserve(f"2:GPU=1 --on-loss {on_loss} --name {n}") for n in ("old", "new")]
    for group in reversed(groups):
        lost = nodes_of(group)[1]
        kill(cluster.nodes[lost].pid)
        cluster.wait_for("node", lost, "DEAD")
    return [nodes_of(group)[0] for group in groups]


def test_the_later_of_two_damaged_groups_yields(cluster):
    survivors = damage_two_groups(cluster, "yield")
    wait_placed(cluster, "old", survivors)
    assert nodes_of(cluster.group("new")) == [None, None]
    cluster.add_nodes(2, gpus=1)
    cluster.run("group wait new --timeout 20s")
    cluster.check_books()


def test_damaged_groups_that_keep_say_what_they_lack_and_who_has_it(cluster):
    survivors = damage_two_groups(cluster, "keep")
    for name, other, survivor in zip(("old", "new"), ("new", "old"), survivors):
        group = cluster.wait_blocked(name, "NO_RESOURCES")
        assert (group["state"], nodes_of(group)) == ("RESCHEDULING", [survivor, None])
        assert "GPU" in group["reason"]
        assert other in group["reason"]
        assert [held["name"] for held in cluster.json("group explain", name)["held_by"]] == [other]


def test_a_watcher_sees_which_bundles_were_lost_and_where_they_went(cluster):
    cluster.start_head()
    cluster.add_nodes(3)
    watcher = cluster.background("events --json")

    def watching():
        cluster.run("group remove", cluster.create("CPU=1")["id"])
        return watcher.lines

    wait_until(watching, "the watcher to subscribe")
    before = nodes_of(cluster.reserve("2:CPU=1 --strategy STRICT_SPREAD --name g"))
    (spare,) = set(cluster.nodes) - set(before)
    kill(cluster.nodes[before[1]].pid)

    def recovery():
        events = [json.loads(line) for line in watcher.stdout.split("\n")[:-1]]
        events = [event for event in events if event["name"] == "g"][-2:]
        assert [event["state"] for event in events] == ["RESCHEDULING", "CREATED"]
        return events

    lost, placed = wait_until(recovery)
    assert [bundle["index"] for bundle in lost["bundles"]] == [1]
    assert placed["bundles"] == [{"index": 1, "node": spare}]
    assert lost["seq"] < placed["seq"]
