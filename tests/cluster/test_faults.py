"""Frozen, cut-off and killed daemons, one fault at a time."""

import shutil
import signal

import pytest

from harness import Ranks, alive, freeze, frozen, holds_for, kill, nodes_of, thaw, wait_until
from harness.python import start_python


@pytest.mark.sanitized
def test_a_frozen_node_delays_only_its_own_groups_and_leaks_nothing(cluster):
    cluster.start_head()
    cluster.add_node("a")
    b = cluster.add_node("b")
    with frozen(b.pid):
        cluster.create("2:CPU=2 --strategy STRICT_SPREAD --name across")
        cluster.reserve("CPU=2 --selector gangway/node=a --name beside")
        assert cluster.group("across")["state"] != "CREATED"
        cluster.run("group remove across beside")
        cluster.reserve("CPU=4 --selector gangway/node=a --name whole")
    cluster.run("group remove whole")
    cluster.wait_for("node", "b", "ALIVE")
    cluster.check_all_free()


@pytest.mark.sanitized
def test_a_group_removed_while_its_node_is_cut_off_is_released_afterwards(cluster, network):
    (node,) = cluster.start_on_hosts(network, 1)
    cluster.reserve("CPU=4 --name g")
    ranks = Ranks(cluster)
    cluster.submit("--group g", *ranks.command)
    ranks.wait_started()
    network.cut_off(node.host)
    cluster.run("group remove g")
    suspect = cluster.wait_for("node", "n1", "SUSPECT")
    assert suspect["available"]["CPU"] == 0
    network.heal()
    cluster.wait_for("node", suspect["id"], "ALIVE")
    cluster.check_all_free()
    assert not ranks.running()


def test_groups_back_to_back_get_a_node_each_though_one_answers_late(cluster):
    cluster.start_head()
    late, _ = cluster.add_nodes(2, gpus=8)
    with frozen(late.pid):
        groups = [cluster.create("GPU=8")["id"] for _ in range(2)]
    placed = [nodes_of(cluster.json("group wait --timeout 20s", group)) for group in groups]
    assert sorted(placed) == [["n1"], ["n2"]]
    cluster.check_books()


@pytest.mark.heavy
def test_groups_in_flight_when_the_coordinator_is_killed_exist_exactly_once(cluster):
    cluster.start_head()
    nodes = cluster.add_nodes(2, cpus=200)
    create = "group create 2:CPU=1 --strategy STRICT_SPREAD --wait --json"
    with frozen(nodes[1].pid):
        clients = [cluster.background(create) for _ in range(100)]
        wait_until(lambda: len(cluster.json("group list")) >= 50, "half to have arrived")
        arrived = {group["id"] for group in cluster.json("group list")}
        cluster.restart_head()
    # A client whose first dial falls in the outage gives up with 3, having asked for nothing.
    assert {client.wait(code=None).code for client in clients} <= {0, 3}
    told = [client.json() for client in clients if client.code == 0]
    assert arrived <= {group["id"] for group in told}
    groups = cluster.json("group list --all")
    assert {group["id"]: group["bundles"] for group in groups} == {
        group["id"]: group["bundles"] for group in told
    }
    assert [group["state"] for group in groups] == ["CREATED"] * len(told)
    cluster.check_books()


@pytest.mark.sanitized
def test_a_coordinator_killed_between_two_commits_finishes_on_the_same_nodes(cluster, network):
    deaf, slow, _ = cluster.start_on_hosts(network, 3)
    create = "2:CPU=1 --strategy STRICT_SPREAD --selector gangway/node=in(n1,n2) --name g"

    def prepared_on_n1():
        agent = cluster.node("n1")["agent"]
        return agent["available"]["CPU"] == 3 and agent

    def decided():
        """Once n1 is SUSPECT, the commits either have gone out or never will."""
        suspect = cluster.node("n1")["state"] == "SUSPECT"
        state = cluster.group("g")["state"]
        return (suspect or state == "PREPARED") and state

    def commit_on_one_node_only():
        """Fails if it is so slow that a node turns SUSPECT, and is then tried again."""
        network.heal()
        for group in cluster.json("group list"):
            cluster.run("group remove", group["id"])
        cluster.check_all_free()
        with frozen(slow.pid):
            cluster.create(create)
            assert not wait_until(prepared_on_n1, timeout=1)["group_resources"]
            # The coordinator does not take a long pause of its own for a node's silence.
            with frozen(cluster.coordinator_pid):
                network.drop(cluster.head_host, deaf.host)
                thaw(slow.pid)
        return wait_until(decided) == "PREPARED"

    wait_until(commit_on_one_node_only, timeout=300)
    wait_until(lambda: cluster.node("n2")["agent"]["group_resources"], "the commit on n2")
    before = cluster.group("g")
    assert before["state"] == "PREPARED"
    cluster.kill_coordinator()
    network.heal()
    cluster.restart_head()
    after = cluster.json("group wait g --timeout 30s")
    assert sorted(nodes_of(after)) == ["n1", "n2"]
    assert before["bundles"] == after["bundles"]
    assert after["stats"]["scheduling_attempt"] == before["stats"]["scheduling_attempt"]
    cluster.check_books()


def test_an_owner_that_died_during_an_outage_loses_its_group_afterwards(cluster):
    cluster.start_head("--owner-timeout 5s")
    cluster.add_node("n1")
    owned, followed, detached = (Ranks(cluster, name) for name in ("owned", "followed", "detached"))
    script = "import gangway, sys; gangway.init(); gangway.run(sys.argv[1:], name='owned').wait()"
    owner = start_python(cluster, script, *owned.command[1:])
    follower = cluster.background("run --name followed", *followed.command)
    cluster.submit("--name detached", *detached.command)
    owned.wait_started()
    running = followed.wait_started(), detached.wait_started()
    cluster.kill_coordinator()
    kill(owner.pid)
    kill(follower.pid)
    cluster.restart_head()
    job = cluster.wait_for("job", "owned", "CANCELLED")
    cluster.wait_for("group", job["group"], "REMOVED")
    assert not owned.running()
    # Nobody saw `run` die, and it may only be asleep.
    wait_until(lambda: cluster.job("followed")["detached"], "the job of `run` to be detached")
    assert (followed.running(), detached.running()) == running
    assert cluster.job("detached")["state"] == "RUNNING"
    cluster.check_books()


class Bystanders:
    """An attached and a detached job, each with a rank on every node, which must notice nothing."""

    def __init__(self, cluster, client_host=None):
        self.cluster = cluster
        self.ranks = Ranks(cluster)
        count = len(cluster.nodes)
        run = f"-n {count} --strategy STRICT_SPREAD"
        self.attached = cluster.background(f"run {run}", *self.ranks.command, host=client_host)
        self.detached = cluster.submit(run, *self.ranks.command)
        self.started = self.ranks.wait_started(2 * count)
        self.node_ids = [node["id"] for node in cluster.json("node list")]

    def run_on_for(self, seconds):
        holds_for(seconds, lambda: self.ranks.running() == self.started, "every rank running")

    def finish(self):
        for node in self.node_ids:
            self.cluster.wait_for("node", node, "ALIVE")
        self.run_on_for(2)
        self.ranks.finish()
        self.attached.wait()
        self.cluster.run("job wait", self.detached)
        assert self.ranks.starts() == self.started
        self.cluster.check_all_free()


# The node timeout is 5 s rather than the least, 1 s, so that a busy machine alone kills no node.
TWENTY_NODE_TIMEOUTS_S = 100
SHORT_TIMEOUTS = "--node-timeout 5s --owner-timeout 10s"


@pytest.mark.long
def test_a_paused_coordinator_stops_no_job(cluster):
    cluster.start_head(SHORT_TIMEOUTS)
    cluster.add_nodes(3)
    jobs = Bystanders(cluster)
    with frozen(cluster.coordinator_pid):
        jobs.run_on_for(TWENTY_NODE_TIMEOUTS_S)
    jobs.finish()


@pytest.mark.long
def test_a_coordinator_cut_off_from_every_node_stops_no_job(cluster, network):
    nodes = cluster.start_on_hosts(network, 3, SHORT_TIMEOUTS)
    jobs = Bystanders(cluster, client_host=nodes[0].host)
    network.cut_off(cluster.head_host)
    jobs.run_on_for(TWENTY_NODE_TIMEOUTS_S)
    status = cluster.json("status")
    assert status["nodes"]["SUSPECT"] == 3
    assert status["warnings"]
    network.heal()
    jobs.finish()


def test_a_coordinator_outage_stops_no_job(cluster):
    cluster.start_head(SHORT_TIMEOUTS)
    cluster.add_nodes(2)
    jobs = Bystanders(cluster)
    cluster.kill_coordinator()
    jobs.run_on_for(15)
    cluster.restart_head()
    jobs.finish()


def test_a_cable_pulled_for_eight_seconds_stops_no_job(cluster, network):
    node, _ = cluster.start_on_hosts(network, 2)
    jobs = Bystanders(cluster, client_host=node.host)
    network.cut_off(node.host)
    jobs.run_on_for(8)
    network.heal()
    jobs.finish()


def test_reset_connections_stop_no_job(cluster, network):
    node, _ = cluster.start_on_hosts(network, 2)
    jobs = Bystanders(cluster, client_host=node.host)
    network.reset(node.host, cluster.head_host)
    cluster.wait_for("node", node.name, "SUSPECT")
    network.heal()
    # Longer than an owner is given to come back after its connection has closed.
    jobs.run_on_for(11)
    jobs.finish()


@pytest.mark.sanitized
def test_a_second_machine_cannot_claim_a_live_nodes_name(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    jobs = Bystanders(cluster)
    joining = ["--address", cluster.address, "--token-file", cluster.home / "token"]
    elsewhere = {"GANGWAY_HOME": cluster.folder / "elsewhere"}
    refused = cluster.run("start --node-name n1", *joining, env=elsewhere, code=1)
    assert "n1" in refused.stderr
    jobs.finish()


@pytest.mark.sanitized
def test_a_head_restored_from_an_old_backup_stops_nothing_and_repeats_nothing(cluster):
    store, backup = cluster.home / "coordinator", cluster.folder / "backup"
    cluster.start_head()
    cluster.add_node("n1", cpus=1)
    cluster.reserve("CPU=1 --name blocker")
    cluster.submit("--name once -- sh -c", "echo ran >> runs")
    cluster.run("stop --coordinator-only")
    shutil.copytree(store, backup, ignore=shutil.ignore_patterns("*sock*"))

    cluster.restart_head()
    cluster.run("group remove blocker")
    cluster.run("job wait once")
    ranks = Ranks(cluster)
    cluster.submit("", *ranks.command)
    running = ranks.wait_started()

    cluster.kill_coordinator()
    shutil.rmtree(store)
    backup.rename(store)
    cluster.restart_head()
    holds_for(4, lambda: ranks.running() == running, "the rank running")
    ranks.finish()
    cluster.run("group remove blocker")
    cluster.run("run --timeout 40s -- true")
    assert cluster.job("once")["state"] in ("FAILED", "CANCELLED")
    assert (cluster.work / "runs").read_text() == "ran\n"
    cluster.check_all_free()


def test_an_agent_that_meets_a_wiped_store_joins_once_its_ranks_have_ended(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    ranks = Ranks(cluster)
    cluster.submit("", *ranks.command)
    running = ranks.wait_started()
    cluster.restart_head("--fresh")
    holds_for(4, lambda: ranks.running() == running, "the rank running")
    assert cluster.json("status")["nodes"]["ALIVE"] == 0
    ranks.finish()
    cluster.wait_for("node", "n1", "ALIVE")
    cluster.check_all_free()


@pytest.mark.sanitized
def test_a_node_declared_dead_stops_what_it_ran_and_joins_under_a_new_id(cluster):
    cluster.start_head("--node-timeout 5s")
    node = cluster.add_node("n1")
    ranks = Ranks(cluster)
    job = cluster.submit("", *ranks.command)
    (rank,) = ranks.wait_started()
    freeze(node.pid)
    dead = cluster.wait_for("node", "n1", "DEAD")
    cluster.run("job wait", job, code=125)
    assert alive(rank.pid)
    thaw(node.pid)
    assert cluster.wait_for("node", "n1", "ALIVE")["id"] != dead["id"]
    assert not alive(rank.pid)
    cluster.check_all_free()


def test_node_remove_gives_up_on_a_silent_node_at_once(cluster):
    cluster.start_head()
    cluster.add_nodes(2)
    (holder,) = nodes_of(cluster.reserve("CPU=1 --name g"))
    freeze(cluster.nodes[holder].pid)
    cluster.run("node remove", holder)
    assert nodes_of(cluster.json("group wait g --timeout 20s")) != [holder]


@pytest.mark.parametrize("flags", ["--wait", "--timeout 1h"])
def test_an_interrupt_during_an_outage_says_which_group_is_left(cluster, flags):
    cluster.start_head()
    command = cluster.background(f"group create GPU=1 {flags}")
    wait_until(lambda: "waiting" in command.stderr, "the group to wait")
    [group] = cluster.json("group list")
    cluster.kill_coordinator()

    def interrupted():
        command.signal(signal.SIGINT)
        return command.code is not None

    wait_until(interrupted, "the command to leave")
    assert command.code == -signal.SIGINT
    assert f"gangway group remove {group['id']}" in command.stderr
