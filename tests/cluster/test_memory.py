"""Ranks cannot take each other's memory, on a node that watches them. test_cgroups.py has the rest.

Every program here stops by itself at a size that harms no machine.
"""

import re
import sys
from pathlib import Path

import pytest

from harness import alive, wait_until
from harness.web import scrape

MB = 1 << 20
PYTHON = (sys.executable, "-IS", "-c")


def holder(megabytes, then=""):
    script = f"import os, time\nheld = b'x' * ({megabytes} << 20)\n{then}\ntime.sleep(600)"
    return "--", *PYTHON, script


def hold(cluster, line, megabytes, then=""):
    job = cluster.submit(line, *holder(megabytes, then))

    def measured():
        usage = cluster.job(job)["ranks"][0]["usage"]
        return usage and usage["memory"] >= megabytes * MB

    wait_until(measured, "the rank to have its memory")
    return job


@pytest.mark.sanitized
def test_the_rank_furthest_over_its_reservation_is_killed_when_the_node_is_full(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    cluster.add_node("n1", memory="200M")
    assert cluster.node("n1")["agent"]["enforcement"] == "watch"
    assert "GANGWAY_NO_CGROUP" in cluster.run("node show n1").stdout
    borrower = hold(cluster, "--memory 16M", 70)
    slightly_over = hold(cluster, "--memory 16M", 20)
    cluster.run("restart --node-name n1")

    # It is the largest, and its three processes would be too large if pages counted for each.
    entitled = hold(cluster, "--memory 150M", 120, then="os.fork() and os.fork()")
    killed = cluster.wait_for("job", borrower, "FAILED")
    assert "was killed for memory: it reserved 16M and used 7" in killed["reason"]
    assert (killed["exit_code"], killed["failure"]["signal"]) == (137, 9)
    assert cluster.run("run --memory 16M -- sleep 0.5").code == 0
    assert [cluster.job(job)["state"] for job in (slightly_over, entitled)] == ["RUNNING"] * 2
    assert scrape(url)['gangway_ranks_killed_total{cause="node_memory"}'] == 1


def test_a_limit_is_a_ceiling_on_a_node_with_memory_to_spare(cluster, gangway):
    mapping = "import mmap; f = open('big', 'w+b'); f.truncate(96 << 20)\n"
    mapping += "m = mmap.mmap(f.fileno(), 0); m.find(b'x'); os.fork()"
    within = hold(cluster, "--memory-limit 60M", 40, then=mapping)

    over = cluster.run("run --memory-limit 60M", *holder(70), code=137)
    assert re.search(r"killed for memory: it reserved none and used [67]\d", over.stderr)
    assert "with a --memory-limit of 60M" in over.stderr
    job = gangway.run(holder(70)[1:], memory_limit=60 * MB, max_restarts=1)
    assert job.wait() == 137 and job.info()["restarts"] == 1
    assert cluster.job(within)["state"] == "RUNNING"

    assert "above zero" in cluster.run("run --memory-limit 0B -- true", code=2).stderr
    with pytest.raises(gangway.InvalidError):
        gangway.run(["true"], memory_limit=0)


@pytest.mark.sanitized
def test_a_rank_with_too_many_processes_is_killed_alone(cluster):
    cluster.start_head()
    joining = f"--address {cluster.address} --node-name n1 --num-cpus 2".split()
    cluster.spawn("prlimit", "--nproc=4000", "gangway", "start", *joining).wait()
    neighbour = cluster.occupy()
    crowd = """
import os, threading, time
threading.stack_size(1 << 16)
for _ in range(3):
    if not os.fork():
        os.setsid()
        print(os.getpid(), flush=True)
        for _ in range(700):
            threading.Thread(target=time.sleep, args=[600]).start()
        break
time.sleep(600)
"""
    ended = cluster.run("run --", *PYTHON, crowd, code=137)
    assert "was killed for having more than 2000 processes and threads" in ended.stderr
    assert [alive(int(pid)) for pid in ended.lines] == [False] * 3
    assert cluster.job(neighbour["id"])["state"] == "RUNNING"


@pytest.mark.sanitized
def test_the_kernel_would_take_a_rank_before_a_daemon(cluster):
    cluster.start_head()
    node = cluster.add_node("n1")
    script = "cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj"
    rank, supervisor = map(int, cluster.run("run -- sh -c", script).lines)
    assert rank > supervisor == int(Path(f"/proc/{node.pid}/oom_score_adj").read_text())
