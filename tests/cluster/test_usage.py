"""What ranks are measured to use: in `job show`, `top`, the metrics and the libraries."""

import json
import sys

import psutil
import pytest

from harness import wait_until
from harness.web import scrape

MB = 1 << 20
PYTHON = (sys.executable, "-IS", "-c")

# It takes 64M, shares them with three children, and works for 0.3 s.
SHARER = """
import os, time
held = b"x" * (64 << 20)
while time.process_time() < 0.3:
    pass
if all(os.fork() for _ in range(3)):
    print(os.getpid(), flush=True)
time.sleep(600)
"""


def usage_of(cluster, job, ready):
    def measured():
        rank = cluster.job(job)["ranks"][0]
        assert rank["usage"] and ready(rank["usage"]), rank
        return rank

    return wait_until(measured, "the rank's usage")


@pytest.mark.sanitized
def test_a_running_rank_is_measured_with_shared_pages_counted_once(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    cluster.add_node("n1")
    job = cluster.submit("--name train --cpus 2 --memory 1G --", *PYTHON, SHARER)
    cluster.wait_for("job", job, "RUNNING")
    syncs = scrape(url)["gangway_store_sync_seconds_count"]

    def is_whole(usage):
        """A look that overlaps the forks may find a part of the memory."""
        return (
            usage["last_output_at"] and usage["memory"] >= 64 * MB and usage["cpu_seconds"] > 0.25
        )

    rank = usage_of(cluster, job, is_whole)
    usage = rank["usage"]
    assert rank["pid"] == int(wait_until(lambda: cluster.run("job logs", job).stdout, "its line"))
    first = psutil.Process(rank["pid"])
    assert len(first.children()) == 3
    assert rank["address"] == "127.0.0.1"
    assert usage["memory"] <= usage["peak_memory"] < 100 * MB
    spent = sum(sum(process.cpu_times()[:2]) for process in [first, *first.children()])
    assert usage["cpu_seconds"] < spent + 0.2
    assert usage["last_output_at"] >= cluster.job(job)["started_at"]
    assert (usage["gpu_utilization"], usage["gpu_memory"]) == (None, None)
    assert f" {rank['pid']} " in cluster.run("job show", job).stdout

    def whole_row():
        (row,) = cluster.json("top")
        return is_whole(row["usage"]) and row

    row = wait_until(whole_row, "the whole rank in top")
    assert (row["id"], row["ranks"], row["reserved"]) == (job, 1, {"CPU": 2, "memory": 1024 * MB})
    assert row["usage"]["memory"] < 100 * MB
    assert "M/1G" in cluster.run("top").stdout
    wait_until(lambda: scrape(url)['gangway_resource_measured{resource="memory"}'] >= 64 * MB)
    assert scrape(url)["gangway_store_sync_seconds_count"] == syncs


@pytest.mark.sanitized
def test_an_ended_job_keeps_its_totals_and_a_peak_between_two_looks(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    ended = cluster.json("run --", *PYTHON, 'b"x" * (48 << 20)')
    usage = ended["ranks"][0]["usage"]
    assert 40 * MB < usage["peak_memory"] < 80 * MB
    assert usage["cpu_seconds"] > 0
    assert (usage["cpus"], usage["last_output_at"]) == (0, None)
    assert cluster.json("top") == []
    cluster.restart_head()
    assert cluster.job(ended["id"])["ranks"] == ended["ranks"]


def test_top_puts_reserved_gpus_on_which_nothing_runs_first(cluster, gangway):
    cluster.occupy("--name worker --cpus 2")
    group = cluster.reserve("2:GPU=1 --name forgotten")
    cluster.occupy("--group forgotten --gpus 0.5")

    (idle,) = [row for row in gangway.top() if row["kind"] == "group"]
    assert (idle["id"], idle["idle_gpus"], idle["usage"]) == (group["id"], 1.5, None)
    lines = cluster.run("top").stdout.splitlines()
    assert "forgotten" in lines[1] and "1.5" in lines[1] and "worker" in lines[3]
    assert cluster.json("top --mine", env={"USER": "another"}) == []

    watching = cluster.background("top --watch --json")
    wait_until(lambda: watching.stdout.count("\n") >= 2, "two frames")
    assert len(json.loads(watching.stdout.splitlines()[1])) == 3
