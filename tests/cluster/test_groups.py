"""Reserving groups and leasing from their bundles: all or nothing, and nothing stranded."""

import os
import random
import time

import psutil
import pytest

from harness import freeze, frozen, holds_for, kill, nodes_of, wait_until
from harness.wire import Wire, member

EXTENSION_S = 0.5


def agent_of(cluster, name):
    return wait_until(lambda: cluster.node(name)["agent"], f"the agent of {name} to answer")


def test_a_timeout_of_zero_takes_room_that_is_there(cluster):
    cluster.start_head()
    cluster.add_nodes(2, cpus=1)

    def reserve_at_once():
        """The timeout is put off for the last group's release, but a slow one outlasts that."""
        for _ in range(20):
            began = time.monotonic()
            created = cluster.run("group create 2:CPU=1 --timeout 0 --json", code=None)
            if created.code == 0:
                return created.json()
            assert created.code == 124 and time.monotonic() - began >= EXTENSION_S, created
            cluster.check_all_free()
        pytest.fail(f"no reservation took less than {EXTENSION_S} s")

    for _ in range(10):
        group = reserve_at_once()
        assert group["state"] == "CREATED"
        assert "ends it" not in cluster.run("group create CPU=1 --timeout 0", code=124).stderr
        cluster.run("group remove", group["id"])


def test_a_thousand_waiting_groups_cost_nothing_and_one_free_slot_serves_one(cluster):
    cluster.start_head()
    cluster.add_node("n1", cpus=2)
    cluster.reserve("CPU=1")
    cluster.reserve("CPU=1 --name leaver")
    first = cluster.create("CPU=1")
    # On one connection: a command for each would spend half a minute on handshakes.
    spec = {"detached": True, "bundles": [{"count": 1, "resources": {"CPU": 10000}}]}
    creates = [{"group_create": {"id": os.urandom(16), "spec": spec}} for _ in range(999)]
    with Wire(cluster) as wire:
        list(wire.secure(member(cluster)).upgrade().call())
        list(wire.call(*creates))

    coordinator = psutil.Process(cluster.coordinator_pid)
    wait_until(lambda: coordinator.cpu_percent(interval=2) < 3, "the coordinator to rest")

    cluster.run("group remove leaver")
    cluster.run("group wait --timeout 20s", first["id"])
    groups = cluster.json("status")["groups"]
    assert (groups["CREATED"], groups["PENDING"]) == (2, 999)
    cluster.check_books()


@pytest.mark.sanitized
def test_a_lease_of_nothing_runs_in_a_full_bundle_and_labels_count_it(cluster):
    cluster.start_head()
    cluster.add_nodes(2, cpus=1)
    group = cluster.reserve("CPU=1 20:CPU=0.01 --name g")
    big, small = nodes_of(group)[:2]
    assert nodes_of(group) == [big] + [small] * 20
    assert big != small

    cluster.occupy("--group g --bundle-index 0 --cpus 1")
    fillers = [cluster.occupy("--group g --cpus 0.01") for _ in range(20)]
    assert sorted(job["ranks"][0]["bundle_index"] for job in fillers) == list(range(1, 21))
    cluster.run("group wait g --timeout 10s")
    for index, node in ((0, big), (7, small)):
        ran = cluster.run(f"run --group g --bundle-index {index} --cpus 0 -- printenv GANGWAY_NODE")
        assert ran.lines == [node]

    labels = agent_of(cluster, small)["group_resources"]
    assert labels[f"bundle_group_7_{group['id']}"] == {"total": 1000, "available": 999.999}
    assert labels[f"bundle_group_{group['id']}"] == {"total": 20000, "available": 19999.98}
    assert labels[f"CPU_group_7_{group['id']}"] == {"total": 0.01, "available": 0}
    assert labels[f"CPU_group_{group['id']}"] == {"total": 0.2, "available": 0}

    cluster.run("group remove g")
    cluster.check_all_free()
    assert [agent_of(cluster, name)["group_resources"] for name in (big, small)] == [{}, {}]


@pytest.mark.sanitized
def test_a_group_that_half_fits_takes_nothing(cluster):
    cluster.start_head()
    cluster.add_node("n1", "--resources a=1,b=1")
    cluster.reserve("b=1")
    cluster.create("a=1,b=1 --name both")
    cluster.wait_blocked("both", "NO_RESOURCES")
    assert agent_of(cluster, "n1")["available"]["a"] == 1
    cluster.reserve("a=1")
    cluster.check_books()


@pytest.mark.sanitized
def test_a_lease_that_half_fits_takes_nothing(cluster):
    cluster.start_head()
    cluster.add_node("n1", "--resources a=1,b=1")
    group = cluster.reserve("a=1,b=1 --name g")
    cluster.occupy("--group g --resources b=1")
    both = cluster.submit("--group g --resources a=1,b=1 -- true")
    assert cluster.job(both)["state"] == "PENDING"
    labels = agent_of(cluster, "n1")["group_resources"]
    assert labels[f"a_group_0_{group['id']}"]["available"] == 1
    cluster.run("run --group g --resources a=1 --timeout 20s -- true")


def holders_and_spares(cluster):
    cluster.start_head()
    cluster.add_nodes(5)
    holders = nodes_of(cluster.reserve("3:CPU=4 --strategy STRICT_SPREAD --name g"))
    spares = sorted(set(cluster.nodes) - set(holders))
    return [[cluster.nodes[name] for name in names] for names in (holders, spares)]


def check_whole_again(cluster, survivor, others):
    def whole():
        group = cluster.group("g")
        placed = nodes_of(group)
        assert placed[0] == survivor.name, group
        return group["state"] == "CREATED" and set(placed[1:]) == {node.name for node in others}

    wait_until(whole, "the group to be whole on the live nodes")
    cluster.check_books()


@pytest.mark.sanitized
def test_two_holders_die_at_once(cluster):
    (survivor, first, second), spares = holders_and_spares(cluster)
    kill(first.pid, second.pid)
    check_whole_again(cluster, survivor, spares)


@pytest.mark.sanitized
def test_a_second_holder_dies_while_the_group_is_queued(cluster):
    (survivor, first, second), spares = holders_and_spares(cluster)
    cluster.reserve("2:CPU=4 --name blocker")
    for node in (first, second):
        kill(node.pid)
        cluster.wait_for("node", node.name, "DEAD")
        cluster.wait_for("group", "g", "RESCHEDULING")
    cluster.run("group remove blocker")
    check_whole_again(cluster, survivor, spares)


@pytest.mark.sanitized
def test_a_second_holder_dies_while_a_prepare_is_unanswered(cluster):
    (survivor, first, second), spares = holders_and_spares(cluster)
    with frozen(*(node.pid for node in spares)):
        for node in (first, second):
            kill(node.pid)
            cluster.wait_for("node", node.name, "DEAD")
        assert cluster.group("g")["state"] != "CREATED"
    check_whole_again(cluster, survivor, spares)


@pytest.mark.sanitized
def test_the_replacement_dies_before_it_answers(cluster):
    (survivor, first, second), (doomed, spare) = holders_and_spares(cluster)
    cluster.reserve(f"CPU=4 --name blocker --selector gangway/node={spare.name}")
    freeze(doomed.pid)
    kill(first.pid)
    cluster.wait_for("group", "g", "RESCHEDULING")
    kill(doomed.pid)
    cluster.run("group remove blocker")
    check_whole_again(cluster, survivor, [second, spare])


@pytest.mark.heavy
def test_a_hundred_clients_competing_for_one_gpu_all_get_their_turn(cluster):
    cluster.start_head()
    cluster.add_node("n1", "--resources x=1", cpus=12, gpus=1)
    client = """
        set -e
        gangway group create CPU=1,GPU=1,x=0.01 --strategy STRICT_PACK --name $0 --wait
        gangway run --group $0 -- sh -c "echo $0 >> turns"
        gangway run --group $0 -- sh -c "echo $0 >> turns"
        gangway group remove $0
    """
    names = [f"client{number}" for number in range(100)]
    clients = [cluster.spawn("sh", "-c", client, name) for name in names]
    seen = set()

    def all_finished():
        seen.update(group["stats"]["scheduling_state"] for group in cluster.json("group list"))
        return all(client.code is not None for client in clients)

    wait_until(all_finished, timeout=300)
    for client in clients:
        client.wait()
    assert "INFEASIBLE" not in seen
    turns = (cluster.work / "turns").read_text().split()
    assert turns[0::2] == turns[1::2]
    assert sorted(turns[0::2]) == sorted(names)
    cluster.check_all_free()


@pytest.mark.parametrize("seed", [None, 1], ids=["small_first", "shuffled"])
def test_small_leases_do_not_strand_big_ones(cluster, seed):
    cluster.start_head()
    cluster.add_nodes(2, "--resources worker=1000", cpus=36, memory="64G")
    cluster.reserve("CPU=1 36:CPU=1,memory=400M,worker=1 5:CPU=1,memory=1200M,worker=1 --name g")
    worker = "--resources worker=1 --memory"
    leases = [""] + [f"{worker} 400M"] * 36 + [f"{worker} 1200M"] * 5
    if seed:
        random.Random(seed).shuffle(leases)
    for lease in leases:
        cluster.submit(f"--group g --cpus 1 {lease} -- sleep 600")
    wait_until(lambda: cluster.json("status")["jobs"]["RUNNING"] == 42, "all 42 to run")


def test_a_create_that_times_out_removes_its_group(cluster):
    cluster.start_head()
    cluster.run("group create CPU=1 --name late --timeout 200ms", code=124)
    assert cluster.group("late")["state"] == "REMOVED"
    cluster.add_node("n1")
    holds_for(0.5, lambda: cluster.node("n1")["available"]["CPU"] == 4, "the node staying free")


def test_a_name_is_free_again_once_its_group_is_removed(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    old = cluster.reserve("CPU=1 --name g")
    assert "name" in cluster.run("group create CPU=1 --name g", code=1).stderr
    cluster.run("group remove g")
    cluster.run("group remove g")
    new = cluster.reserve("CPU=2 --name g")
    assert cluster.group("g")["id"] == new["id"] != old["id"]
    assert [group["id"] for group in cluster.json("group list")] == [new["id"]]
    assert len(cluster.json("group list --all")) == 2
