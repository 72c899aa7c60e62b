"""Owners that vanish, jobs that restart, and the fence that keeps two attempts apart."""

import time

import pytest

from harness import Ranks, Witnesses, freeze, holds_for, kill, last_moment, nodes_of, wait_until
from harness.tools import preloading

pytestmark = pytest.mark.sanitized


def test_killing_an_attached_run_frees_its_group_after_ten_seconds(cluster):
    cluster.start_head("--owner-timeout 15s")
    cluster.add_node("n1")
    ranks = Ranks(cluster)
    owner = cluster.background("run --name j", *ranks.command)
    ranks.wait_started()
    killed_at = time.monotonic()
    kill(owner.pid)
    wait_until(lambda: not ranks.running(), "the rank to be stopped", timeout=60)
    assert time.monotonic() - killed_at > 9
    job = cluster.wait_for("job", "j", "CANCELLED")
    # A coordinator that has stalled leaves it to the owner timeout.
    log = (cluster.home / "coordinator/coordinator.log").read_text()
    assert "closed its connection" in job["reason"] or "timeouts start afresh" in log
    assert cluster.group(job["group"])["state"] == "REMOVED"
    cluster.check_all_free()


def test_restarts_back_off_get_a_new_port_and_run_out(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    fail = "echo $GANGWAY_ATTEMPT $MASTER_PORT $(date +%s.%N); exit 5"
    ran = cluster.run("run --name j --max-restarts 2 -- sh -c", fail, code=5)
    attempts, ports, times = zip(*map(str.split, ran.lines))
    assert attempts == ("0", "1", "2")
    assert ports[0] != ports[1] != ports[2]
    assert float(times[2]) - float(times[1]) >= 1
    cluster.wait_for("job", "j", "FAILED", attempt=2, restarts=2, exit_code=5)
    cluster.check_all_free()


def test_a_proven_death_restarts_a_job_without_waiting_for_the_fence(cluster):
    cluster.start_head()
    cluster.add_nodes(3)
    ranks = Ranks(cluster)
    caller = cluster.background("run -n 2 --strategy SPREAD --max-restarts 1", *ranks.command)
    survivor, victim = ranks.wait_started(2)
    kill(cluster.nodes[victim.node].pid)
    again = ranks.wait_started(2, attempt=1)
    assert again[0].node == survivor.node
    assert again[1].node != victim.node
    assert ranks.running() == again
    ranks.finish()
    caller.wait()


def test_an_outage_fences_only_a_restartable_job_and_uses_up_no_restart(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    fenced, plain = Ranks(cluster, "fenced", setup="trap '' TERM"), Ranks(cluster, "plain")
    job = cluster.submit("--max-restarts 1 --fence-after 8s", *fenced.command)
    cluster.submit("", *plain.command)
    fenced.wait_started()
    running = plain.wait_started()
    holds_for(9, fenced.running, "contact keeping the fence away")

    cluster.kill_coordinator()
    killed_at = time.monotonic()
    assert last_moment(fenced.running, "the fence") - killed_at < 9
    cluster.restart_head()
    fenced.wait_started(attempt=1)
    assert cluster.job(job)["restarts"] == 0
    assert plain.running() == running


@pytest.mark.parametrize("fault", ["cut_off", "unheard", "deaf", "frozen"])
def test_the_next_attempt_waits_until_an_unreachable_rank_is_fenced(cluster, network, fault):
    # The node is declared dead long before its fence, so only the wait keeps the attempts apart.
    cluster.start_on_hosts(network, 3, "--node-timeout 5s", gpus=1)
    witnesses = Witnesses(cluster)
    flags = "-n 2 --gpus 1 --max-restarts 1 --fence-after 10s --grace 200ms"
    job = cluster.submit(flags, *witnesses.command)
    wait_until(lambda: len(witnesses.starts()) == 2)
    victim = cluster.nodes[nodes_of(cluster.job(job))[1]]

    if fault == "cut_off":
        network.cut_off(victim.host)
    elif fault == "unheard":
        network.drop(victim.host, cluster.head_host)
    elif fault == "deaf":
        network.drop(cluster.head_host, victim.host)
    else:
        freeze(victim.pid, victim.sentinel_pid)

    wait_until(lambda: len(witnesses.starts()) == 4, "the next attempt", timeout=60)
    assert witnesses.overlaps() == []
    assert victim.name not in nodes_of(cluster.job(job))
    witnesses.finish()
    cluster.run("job wait", job)


SLOW_SYNC = """
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
int fdatasync(int file)
{
    for (; access(getenv("SLOW"), F_OK) == 0; usleep(10000))
        close(creat(getenv("SYNCING"), 0600));
    return fsync(file);
}
"""


def test_a_slow_sync_on_a_node_delays_a_ranks_start_but_not_the_agent(cluster):
    slow, syncing = cluster.work / "slow", cluster.work / "syncing"
    preload = preloading(cluster, SLOW_SYNC)
    cluster.start_head()
    cluster.add_node("n1", env={**preload, "SLOW": slow, "SYNCING": syncing})
    slow.touch()
    job = cluster.submit("-- touch started")
    wait_until(syncing.exists, "the sync to begin")
    wait_until(lambda: cluster.node("n1")["agent"], "the agent to answer")
    assert not (cluster.work / "started").exists()
    slow.unlink()
    cluster.run("job wait", job)
