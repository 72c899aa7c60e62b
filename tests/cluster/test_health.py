"""Bad GPUs, health checks and --power-off. tests/unit/coordinator/health.c has the finer cases."""

import os

import psutil
import pytest

from harness import Ranks, alive, freeze, holds_for, kill, nodes_of, thaw, wait_until
from harness.gpus import add_gpu_node
from harness.processes import named

GIB = 2**30
RESERVED = 600 * 2**20  # by the stand-in's driver


def drains(cluster, name="n1"):
    return {(d["source"], d["device"]): d["reason"] for d in cluster.node(name)["drains"]}


def wait_drained(cluster, source, device, name="n1"):
    return wait_until(lambda: drains(cluster, name).get((source, device)), f"a drain by {source}")


def watchers(cluster, name="n1"):
    return named("gangway-gpu-wat", cluster.nodes[name].pid)


def gpus_of(job):
    return [rank["devices"]["GPU"] for rank in job["ranks"]]


@pytest.mark.sanitized
def test_an_xid_drains_just_its_gpu_and_the_job_runs_again_without_a_restart(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "HHH")
    ranks = Ranks(cluster)
    job = cluster.submit("-n 2 --gpus 1", *ranks.command)
    ranks.wait_started(2)
    gpus.xid(0, 13)
    gpus.xid(1, 48)
    ranks.wait_started(2, attempt=1)
    assert drains(cluster) == {("gpu-error", "1"): "Xid 48 (a double-bit ECC error)"}
    view = cluster.job(job)
    assert (view["restarts"], sorted(gpus_of(view))) == (0, [["0"], ["2"]])
    assert "GPU 1 of node n1 failed: Xid 48" in view["attempts"][0]["outcome"]
    assert "GPU 1 of node n1 is drained: Xid 48" in cluster.run("status").stdout
    assert "GPU=1, by gpu-error: Xid 48" in cluster.run("node show n1").stdout
    wait_until(lambda: len(watchers(cluster)) == 2, "the GPU to be let go of")

    cluster.restart_head()
    cluster.wait_for("node", "n1", "ALIVE")
    assert list(drains(cluster)) == [("gpu-error", "1")]
    cluster.run("node resume n1")
    assert cluster.run("run --gpus 1 -- printenv CUDA_VISIBLE_DEVICES").lines == ["1"]


def test_a_rank_that_dies_of_its_gpu_at_once_uses_no_restart(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "HH")
    script = f'[ "$CUDA_VISIBLE_DEVICES" = 1 ] || {{ echo 79 >> {gpus.folder}/0.xids; exit 1; }}'
    cluster.run("run --gpus 1 -- sh -c", script)
    assert list(drains(cluster)) == [("gpu-error", "0")]


def test_an_operator_chooses_the_xids_and_a_split_gpu_takes_its_slices_with_it(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "HMH", "--fatal-xids 109,200-210")
    cluster.run("run --gpus 4 -- true")
    gpus.xid(0, 79)
    gpus.xid(1, 109)
    expected = {("gpu-error", "MIG-0"): "Xid 109", ("gpu-error", "MIG-2"): "Xid 109"}
    wait_until(lambda: drains(cluster) == expected, "both slices to be drained")
    log = cluster.nodes["n1"].folder / "agent.log"
    wait_until(lambda: "Xid 79 (it has fallen off the bus), which does not" in log.read_text())


def test_a_vanished_gpu_is_drained_again_if_it_is_resumed_too_soon(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "HH")
    gpus.set(0, "lost")
    assert "vanished" in wait_drained(cluster, "gpu-error", "0")
    cluster.run("node resume n1")
    assert cluster.run("run --gpus 1 -- printenv CUDA_VISIBLE_DEVICES").lines == ["1"]
    assert "vanished" in wait_drained(cluster, "gpu-error", "0")


def test_a_call_that_hangs_or_fails_drains_its_gpu_until_nvml_answers(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "HH")
    cluster.run("run --gpus 2 -- true")
    for state, reason in (("hang", "a call to NVML hangs"), ("error=999", "NVML gives error 999")):
        gpus.set(0, state)
        assert wait_drained(cluster, "gpu-stall", "0") == reason
        assert cluster.run("run --gpus 1 -- printenv CUDA_VISIBLE_DEVICES").lines == ["1"]
        gpus.set(0)
        wait_until(lambda: not drains(cluster), "the drain to end")


@pytest.mark.long
def test_a_call_that_stays_hung_fails_its_gpu_when_unpinning_cannot_explain_it(cluster, network):
    head, host = network.add_hosts(2)
    cluster.start_head(host=head)
    # With 8 GiB in use, 2 s are added to the usual 30.
    meminfo = cluster.work / "meminfo"
    meminfo.write_text(f"MemTotal: {64 * 2**20} kB\nMemAvailable: {56 * 2**20} kB\n")
    mounted = f'mount --bind {meminfo} /proc/meminfo && exec "$@"'
    host.prefix += ["unshare", "--mount", "sh", "-c", mounted, "sh"]
    gpus = add_gpu_node(cluster, "n1", "H", host=host)
    cluster.run("run --gpus 1 -- true")
    gpus.set(0, "hang")
    reason = wait_until(lambda: drains(cluster).get(("gpu-error", "0")), "the GPU to fail", 90)
    assert reason == "a call to NVML hangs, for 32s"


def test_a_watcher_is_replaced_when_killed_and_spared_when_a_lost_rank_is_swept(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "H")
    ranks = Ranks(cluster)
    job = cluster.submit("--gpus 1", *ranks.command)
    (rank,) = ranks.wait_started()
    (watcher,) = watchers(cluster)
    kill(psutil.Process(rank.pid).ppid())
    cluster.wait_for("job", job, "FAILED")
    assert watchers(cluster) == [watcher]
    kill(watcher.pid)
    gpus.set(0, "lost")
    wait_drained(cluster, "gpu-error", "0")


@pytest.mark.sanitized
def test_a_restarted_agent_watches_on_and_runs_the_check_that_was_cut_short_again(cluster):
    cluster.start_head()
    pids = cluster.work / "checks"
    check = f"echo $$ >> {pids}; [ $(wc -l < {pids}) != 2 ] || sleep 600"
    gpus = add_gpu_node(cluster, "n1", "HH", "--health-check", check)
    cluster.run("run --gpus 2 -- true")
    job = cluster.submit("--gpus 1 -- false")
    wait_until(lambda: len(pids.read_text().split()) == 2, "the check after the failure")
    earlier = watchers(cluster)
    cluster.run("restart --node-name n1")
    cluster.wait_for("job", job, "FAILED")
    cut_short = int(pids.read_text().split()[1])
    wait_until(lambda: not any(map(alive, [cut_short, *(watcher.pid for watcher in earlier)])))
    gpus.xid(1, 79)
    wait_drained(cluster, "gpu-error", "1")


def test_no_rank_starts_until_its_gpus_memory_is_given_back(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "H")
    cluster.run("run --gpus 1 -- sh -c", f"echo used={40 * GIB} > {gpus.folder}/0")
    ranks = Ranks(cluster)
    cluster.wait_for("job", cluster.submit("--gpus 1", *ranks.command), "RUNNING")
    holds_for(1, lambda: not ranks.starts(), "the rank to wait")
    gpus.set(0)
    ranks.wait_started()


def test_a_ranks_gpus_are_measured_and_an_idle_one_shows(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "HHH")
    ranks = Ranks(cluster)
    job = cluster.submit("--gpus 2", *ranks.command)
    (rank,) = ranks.wait_started()
    gpus.set(0, f"utilization=90 process={rank.pid}:{10 * GIB}")
    gpus.set(2, f"utilization=100 used={50 * GIB}")

    def measured():
        usage = cluster.job(job)["ranks"][0]["usage"] or {}
        return usage.get("gpu_utilization"), usage.get("gpu_memory"), usage.get("idle_gpus")

    expected = (45, 10 * GIB + 2 * RESERVED, 1)
    wait_until(lambda: measured() == expected, "the GPUs' use to show")
    assert [row["idle_gpus"] for row in cluster.json("top")] == [1]
    outsiders = wait_until(lambda: cluster.node("n1")["outsiders"], "the third GPU's sample")
    assert [outsider["gpu"] for outsider in outsiders] == ["2"]
    ranks.finish()
    cluster.wait_for("job", job, "SUCCEEDED")
    assert measured() == expected


def test_an_outsiders_gpu_is_shown_and_placed_last(cluster):
    cluster.start_head()
    gpus = add_gpu_node(cluster, "n1", "HH")
    gpus.set(1, f"drawing={os.getppid()}:{20 * GIB}")
    gpus.set(0, f"process={os.getpid()}:{GIB}")
    expected = [{"gpu": "0", "pids": [os.getpid()]}]
    wait_until(lambda: cluster.node("n1")["outsiders"] == expected, "the outsider to show")
    assert f"host process {os.getpid()}" in cluster.run("node show n1").stdout
    assert gpus_of(cluster.occupy("--gpus 1")) == [["1"]]
    assert gpus_of(cluster.occupy("--gpus 1")) == [["0"]]
    gpus.set(0)
    wait_until(lambda: not cluster.node("n1")["outsiders"], "the outsider to go")


@pytest.mark.sanitized
def test_a_failing_check_drains_its_node_with_its_last_line_until_it_passes(cluster):
    cluster.start_head()
    sick = cluster.work / "sick"
    check = (
        f'[ ! -e {sick} ] || {{ seq 9999; printf "$GANGWAY_NODE:\\033 ib0\\n\\n" >&2; exit 1; }}'
    )
    cluster.add_node("n1", "--health-interval 100ms --health-check", check)
    sick.touch()
    cluster.wait_for("node", "n1", "DRAINING", reason="n1:? ib0")
    cluster.run("node drain n1 --reason cables")
    sick.unlink()
    wait_until(lambda: drains(cluster) == {("operator", None): "cables"}, "the check to pass")


def test_a_check_that_takes_too_long_is_killed_and_has_failed(cluster):
    cluster.start_head()
    pid = cluster.work / "pid"
    check = f"sleep 600 & echo $! > {pid}; echo waiting; wait"
    cluster.add_node("n1", "--health-timeout 5s --health-check", check)
    cluster.wait_for("node", "n1", "DRAINING", reason="it did not finish within 5s: waiting")
    wait_until(lambda: not alive(int(pid.read_text())), "the check's child to be killed")


def test_a_failure_after_which_the_check_fails_uses_no_restart(cluster):
    cluster.start_head()
    check = f"! grep . {cluster.work}/sick-$GANGWAY_NODE"
    for name in ("n1", "n2"):
        cluster.add_node(name, "--health-interval 1h --health-check", check)
    script = '[ $GANGWAY_ATTEMPT = 1 ] || { echo "no link" > sick-$GANGWAY_NODE; exit 1; }'
    view = cluster.wait_for("job", cluster.submit("-- sh -c", script), "SUCCEEDED", restarts=0)
    (first,), (second,) = (attempt["nodes"] for attempt in view["attempts"])
    assert first != second
    assert drains(cluster, first) == {("health-check", None): "no link"}


@pytest.mark.parametrize(
    "flags", [("--fatal-xids", "79,x"), ("--health-interval", "0"), ("--health-check", "x" * 5000)]
)
def test_bad_health_flags_are_refused(cluster, flags):
    assert flags[0] in cluster.run("start --head --bind 127.0.0.1", *flags, code=2).stderr


@pytest.mark.sanitized
def test_a_job_whose_machine_is_powered_off_runs_again_without_waiting_for_its_fence(cluster):
    asked, works = cluster.work / "asked", cluster.work / "works"
    command = f"echo $GANGWAY_NODE >> {asked}; [ -e {works} ] || {{ echo no BMC; exit 1; }}"
    cluster.start_head("--node-timeout 5s --power-off", command)
    cluster.add_nodes(3)
    ranks = Ranks(cluster)
    job = cluster.submit("--max-restarts 1", *ranks.command)
    (first,) = ranks.wait_started()
    idle = min(set(cluster.nodes) - {first.node})

    freeze(cluster.nodes[idle].pid)
    reason = "it was silent for 5s, and could not be powered off: no BMC"
    cluster.wait_for("node", idle, "DEAD", reason=reason)
    thaw(cluster.nodes[idle].pid)
    cluster.wait_for("node", idle, "ALIVE")

    works.touch()
    node = cluster.nodes[first.node]
    freeze(node.sentinel_pid)
    kill(node.pid)
    kill(node.sentinel_pid)
    ranks.wait_started(attempt=1)
    assert nodes_of(cluster.job(job)) != [first.node]
    assert cluster.node(first.node)["reason"] == "it was silent for 5s, and was powered off"
    assert asked.read_text().split() == [idle, first.node]
