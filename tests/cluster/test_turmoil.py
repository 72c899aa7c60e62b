"""Many faults at once, under load, on six hosts. The ranks themselves judge the outcome.

A seed picks the jobs and the faults, though not the timing. GANGWAY_SEEDS="3 4 5" tries others.
"""

import collections
import os
import random
import time

import pytest

from harness import Witnesses, alive, freeze, kill, thaw, wait_until

SEEDS = [int(seed) for seed in os.environ.get("GANGWAY_SEEDS", "1 2").split()]
NODES = 5
RESIDENTS = 3
FAULTS_AT_ONCE = 2
FENCED = "--max-restarts 100 --fence-after 4s"


class Faults:
    def __init__(self, cluster, network):
        self.cluster = cluster
        self.network = network
        head = cluster.head_host
        self.kinds = {
            "cut off node": lambda node: network.cut_off(node.host),
            "drop from node": lambda node: network.drop(node.host, head),
            "drop to node": lambda node: network.drop(head, node.host),
            "reset node": lambda node: network.reset(node.host, head),
            "kill agent": lambda node: kill(node.pid),
            "kill sentinel": lambda node: kill(node.sentinel_pid),
            "freeze agent": lambda node: freeze(node.pid),
            "cut off head": lambda _: network.cut_off(head),
            "kill coordinator": lambda _: cluster.kill_coordinator(),
            "freeze coordinator": lambda _: self.freeze_coordinator(),
        }

    def freeze_coordinator(self):
        if alive(self.cluster.coordinator_pid):
            freeze(self.cluster.coordinator_pid)

    def mend(self):
        cluster = self.cluster
        self.network.heal()
        thaw(cluster.coordinator_pid, *(node.pid for node in cluster.nodes.values()))
        if not alive(cluster.coordinator_pid):
            cluster.restart_head()
        for node in list(cluster.nodes.values()):
            if not (alive(node.pid) and alive(node.sentinel_pid)):
                cluster.restart_node(node.name)


class Load:
    """Fenced jobs that stay, and a stream of short ones, some fenced and some not."""

    def __init__(self, cluster, witnesses, seed):
        self.cluster = cluster
        self.witnesses = witnesses
        self.random = random.Random(seed)
        self.submissions = []
        for _ in range(RESIDENTS):
            self.submit(f"-n 2 --strategy STRICT_SPREAD {FENCED}")

    def submit(self, flags, *seconds):
        run = f"run --detach --json --gpus 1 --cpus 0.1 --grace 500ms {flags}"
        self.submissions.append(self.cluster.background(run, *self.witnesses.command, *seconds))

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            choose = self.random.choice
            flags = f"-n {choose([1, 2, 3])} --strategy {choose(['PACK', 'SPREAD'])}"
            self.submit(f"{flags} {choose(['', FENCED])}", self.random.uniform(0, 3))
            time.sleep(self.random.uniform(0.2, 1))

    def acknowledged(self):
        for submission in self.submissions:
            # 3: the coordinator was out of reach for too long, and nothing was promised.
            assert submission.wait(code=None).code in (0, 3), submission
        return {submission.json()["id"] for submission in self.submissions if submission.code == 0}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.long
def test_no_gpu_is_shared_and_no_attempts_overlap_whatever_fails(cluster, network, seed):
    cluster.start_on_hosts(network, NODES, "--node-timeout 2s", gpus=3)
    witnesses = Witnesses(cluster)
    load = Load(cluster, witnesses, seed)
    faults = Faults(cluster, network)
    chance = random.Random(seed)

    kinds = chance.sample(list(faults.kinds), len(faults.kinds))
    while kinds:
        load.run_for(3)
        for name in chance.sample(list(cluster.nodes), FAULTS_AT_ONCE):
            kind = kinds.pop()
            print(time.strftime("%T"), kind, name)
            faults.kinds[kind](cluster.nodes[name])
            load.run_for(chance.uniform(0, 2))
        load.run_for(chance.uniform(2, 8))
        print(time.strftime("%T"), "mend")
        faults.mend()
        assert witnesses.overlaps() == []

    acknowledged = load.acknowledged()
    witnesses.finish()
    wait_until(lambda: not cluster.json("job list"), "every job to end", timeout=120)
    assert witnesses.overlaps() == []
    starts = witnesses.starts()
    assert [start for start, count in collections.Counter(starts).items() if count > 1] == []

    jobs = cluster.json("job list --all")
    assert acknowledged <= {job["id"] for job in jobs}
    for job in jobs:
        if job["max_restarts"]:
            assert job["state"] == "SUCCEEDED", job
        else:
            assert job["attempt"] == 0, job
            assert job["exit_code"] in (0, 125), job
        if job["state"] == "SUCCEEDED":
            assert all((job["id"], job["attempt"], r["rank"]) in starts for r in job["ranks"]), job
    assert any(job["attempt"] > 0 for job in jobs), "the faults hit no job"

    wait_until(lambda: cluster.json("status")["nodes"]["ALIVE"] == NODES, "every node to be back")
    cluster.check_all_free()
