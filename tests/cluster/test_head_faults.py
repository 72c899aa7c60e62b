"""Three heads and three members of etcd under load, and the faults that can come between them.

The judges are the ranks' own locks and what a client was told. Faults come one after another, and a
seed picks the last. GANGWAY_HEAD_FAULTS=all runs all, and GANGWAY_HEAD_FAULTS='kill etcd' that.
"""

import collections
import functools
import itertools
import os
import random
import time

import pytest

from harness import Witnesses, alive, freeze, kill, nodes_of, thaw, wait_until
from harness.etcd import Etcd, needs_etcd
from harness.heads import Heads
from harness.python import start_python

pytestmark = needs_etcd

NODES = 3
FENCE_S = 10
PARTIES = ("leader", "standbys", "etcd", "agents")

# One client, which tells of each change once it is acknowledged.
CLIENT = """
import gangway, itertools, os, sys, time
gangway.init(timeout=60)
for number in itertools.count():
    if os.path.exists("enough"):
        break
    group = gangway.placement_group([{"CPU": 0.001}], name=f"g{number}", lifetime="detached")
    gangway.get(group.ready())
    if number % 2:
        gangway.remove_placement_group(group)
        print("removed", group.id, "-")
    else:
        print("created", group.id, gangway.placement_group_table(group)["bundles_to_node_id"][0])
    if number % 10 == 0:
        job = gangway.run(
            [*sys.argv[2:], "0.2"], ranks=2, num_gpus=1, num_cpus=0.1, grace=0.5,
            max_restarts=100, fence_after=float(sys.argv[1]), lifetime="detached",
        )
        print("submitted", job.id, "-")
    time.sleep(0.05)
"""
COUNTING = "n=0; until [ -e finish ]; do echo $n; n=$((n + 1)); sleep 0.1; done; echo $n >counted"


def partitions():
    for one, other in itertools.combinations(PARTIES, 2):
        yield from (f"part {one} {other}", f"drop {one} {other}", f"drop {other} {one}")


FAULTS = [
    *(f"{verb} {party}" for verb in ("kill", "pause") for party in ("leader", "standbys", "etcd")),
    *("kill member", "pause member", "kill leader member", "pause agents", "isolate leader"),
    *partitions(),
]


def stops_service(fault):
    """Heads pass no request on, and a leader that only its agents have lost goes on leading."""
    parties = fault.split()[1:]
    return parties in (["etcd"], ["agents"]) or set(parties) == {"leader", "agents"}


class World:
    def __init__(self, cluster, network, head_flags, fence_s):
        self.cluster, self.network = cluster, network
        self.etcd = Etcd(cluster, network.add_hosts(3))
        self.heads = Heads(cluster, self.etcd, network.add_hosts(3), head_flags)
        # Nodes and the client are told of one standby only.
        cluster.address = self.heads.standbys()[0].address
        self.nodes = [
            cluster.add_nodes(1, host=host, gpus=6)[0] for host in network.add_hosts(NODES)
        ]
        told = {"GANGWAY_ADDRESS": cluster.address, "GANGWAY_TOKEN_FILE": cluster.home / "token"}
        self.desk = {"host": self.nodes[0].host, "env": told}

        self.witnesses = Witnesses(cluster)
        fenced = f"--gpus 1 --cpus 0.1 --grace 500ms --max-restarts 100 --fence-after {fence_s}s"
        spread = f"{fenced} -n 2 --strategy STRICT_SPREAD"
        self.residents = [cluster.submit(spread, *self.witnesses.command) for _ in range(3)]
        wait_until(lambda: len(self.witnesses.starts()) >= 6, "the residents")
        self.client = start_python(
            cluster, CLIENT, fence_s, *self.witnesses.command[1:], **self.desk
        )
        self.await_service()

    def await_service(self):
        wanted = len(self.client.lines) + 3

        def served():
            assert self.client.code is None, self.client
            return len(self.client.lines) >= wanted

        wait_until(served, "the client to be served", timeout=60)

    def inflict(self, fault):
        leader = self.heads.leader()
        parties = {
            "leader": [leader],
            "standbys": [head for head in self.heads.all if head is not leader],
            "etcd": self.etcd.members,
            "member": self.etcd.members[:1],  # the one that heads ask first
            "agents": self.nodes,
        }
        verb, *names = fault.split()
        if verb in ("kill", "pause"):
            pids = [each.pid for name in names for each in parties[name]]
            (kill if verb == "kill" else freeze)(*pids)
        elif verb == "isolate":
            self.network.cut_off(leader.host)
        else:
            for source, destination in itertools.product(*(parties[name] for name in names)):
                self.network.drop(source.host, destination.host)
                if verb == "part":
                    self.network.drop(destination.host, source.host)

    def mend(self):
        self.network.heal()
        thaw(*(each.pid for each in (*self.heads.all, *self.etcd.members, *self.nodes)))
        for each in (*self.etcd.members, *self.heads.all):
            if not alive(each.pid):
                each.start()
        self.await_service()
        self.heads.wait_in_step()

    def suffer(self, fault, seconds, until=lambda: True):
        """The fault lasts at least that long, and the cluster must serve during it if it can."""
        print(time.strftime("%T"), fault)
        self.inflict(fault)
        time.sleep(seconds)
        if not stops_service(fault):
            self.await_service()
        wait_until(until, f"the effect of '{fault}'", timeout=60)
        self.mend()
        assert self.witnesses.overlaps() == []

    def has_restarted(self, job):
        return any(id == job["id"] and n > job["attempt"] for id, n, _ in self.witnesses.starts())

    def judge(self):
        """Returns the jobs, and the groups that are not on the node that the client was told of."""
        cluster = self.cluster
        (cluster.work / "enough").touch()
        told = [line.split() for line in self.client.wait().lines]
        self.witnesses.finish()
        wait_until(lambda: not cluster.json("job list"), "every job to end", timeout=90)
        assert self.witnesses.overlaps() == []
        starts = self.witnesses.starts()
        assert [start for start, count in collections.Counter(starts).items() if count > 1] == []

        jobs = [job for job in cluster.json("job list --all") if job["name"] != "attached"]
        submitted = [id for what, id, _ in told if what == "submitted"]
        assert sorted(job["id"] for job in jobs) == sorted(self.residents + submitted)
        for job in jobs:
            assert job["state"] == "SUCCEEDED", job
            assert all((job["id"], job["attempt"], r["rank"]) in starts for r in job["ranks"]), job

        created = {id: node for what, id, node in told if what == "created"}
        wait_until(lambda: {g["state"] for g in cluster.json("group list")} == {"CREATED"})
        groups = {
            group["id"]: group["bundles"][0]["node_id"] for group in cluster.json("group list")
        }
        assert groups.keys() == created.keys()
        cluster.check_books()
        return jobs, [id for id in groups if groups[id] != created[id]]


def cases(seed, *always):
    wanted = os.environ.get("GANGWAY_HEAD_FAULTS")
    if wanted:
        faults = (
            [FAULTS[i : i + 5] for i in range(0, len(FAULTS), 5)] if wanted == "all" else [[wanted]]
        )
    else:
        faults = [[*always, random.Random(seed).choice(FAULTS)]]
    return pytest.mark.parametrize("faults", faults, ids=", ".join)


@pytest.mark.long
@cases(5, "kill leader", "isolate leader")
def test_no_rank_stops_no_bundle_moves_and_no_line_is_lost(cluster, network, faults):
    world = World(cluster, network, "--node-timeout 10m", fence_s=600)
    attached = cluster.background("run --name attached --cpus 0.1 -- sh -c", COUNTING, **world.desk)
    wait_until(lambda: attached.lines, "its first line")
    for fault in faults:
        world.suffer(fault, 3)
    jobs, moved = world.judge()
    assert moved == [] and {job["attempt"] for job in jobs} == {0}
    attached.wait()
    assert attached.lines == [str(n) for n in range(int((cluster.work / "counted").read_text()))]


@pytest.mark.long
@cases(9, "pause leader")
def test_no_attempts_overlap_when_a_node_is_cut_off_as_well(cluster, network, faults):
    world = World(cluster, network, "--node-timeout 5s", FENCE_S)
    for fault in faults:
        # Its rank runs on until its fence, and the fault comes while the leader waits for that.
        job = cluster.wait_for("job", world.residents[0], "RUNNING")
        node = cluster.nodes[max(nodes_of(job))]
        network.cut_off(node.host)
        cluster.wait_for("node", node.name, "DEAD")
        if stops_service(fault):
            world.suffer(fault, FENCE_S)
        else:
            world.suffer(fault, 0, until=functools.partial(world.has_restarted, job))
        wait_until(lambda: cluster.json("status")["nodes"]["ALIVE"] == NODES, "every node")
    world.judge()
