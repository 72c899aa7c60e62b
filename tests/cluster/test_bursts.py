"""Ranks that start in a burst get their supervisors from a spawner, and are like any others."""

import os
from pathlib import Path

import psutil
import pytest

from harness import alive, kill, processes, wait_until

RANKS = 16


@pytest.fixture
def node(cluster):
    cluster.start_head()
    return cluster.add_node("n1", cpus=2 * RANKS)


def kinds_of_files(pid):
    return sorted(os.readlink(path).partition(":")[0] for path in Path(f"/proc/{pid}/fd").iterdir())


@pytest.mark.sanitized
def test_the_last_rank_of_a_burst_is_supervised_like_the_first(cluster, node):
    job = cluster.occupy(f"-n {RANKS}")["id"]
    assert cluster.run("run -- cat", input="typed\n").lines == ["typed"]
    ranks = sorted(processes.named("sleep"), key=lambda rank: int(rank.environ()["RANK"]))
    for rank in ranks:
        supervisor = rank.parent()
        assert supervisor.ppid() == node.pid
        assert supervisor.name() == "gangway-supervisor"
        assert os.getsid(supervisor.pid) == supervisor.pid
    wait_until(lambda: all(kinds_of_files(r.pid) == ["/dev/null", "pipe", "pipe"] for r in ranks))
    wait_until(lambda: len(psutil.Process(node.pid).children()) == RANKS, "the spawner to end")

    kill(ranks[-1].ppid())
    assert "its supervisor was killed" in cluster.run("job wait", job, code=125).stderr
    assert not [rank for rank in ranks if alive(rank.pid)]


@pytest.mark.sanitized
def test_an_array_of_many_jobs_prints_each_once_and_in_order(cluster, node):
    done = cluster.run("run --array 0-19,25,30-70:2 -- sh -c 'echo $GANGWAY_ARRAY_INDEX'")
    assert done.lines == [str(index) for index in (*range(20), 25, *range(30, 71, 2))]


@pytest.mark.sanitized
def test_output_is_whole_whether_a_rank_ends_before_or_after_its_threads_start(cluster, node):
    script = "sleep $(printf 0.%03d $GANGWAY_ARRAY_INDEX); echo out; echo err >&2; exit 3"
    array = cluster.submit("--array 0-40:2 --output %j.log -- sh -c", script)
    cluster.run("job wait", array, code=3)
    for index in range(0, 41, 2):
        job = cluster.job(f"{array}.{index}")
        assert job["failure"]["stderr_tail"] == "err"
        assert cluster.run("job logs", job["id"]).lines == ["out"]
        assert sorted((cluster.work / f"{job['id']}.log").read_text().split()) == ["err", "out"]
