"""Teams' guarantees and limits, and the record of usage, as their users meet them."""

import time

import pytest

from harness import wait_until


def gpu_seconds(cluster, flags):
    rows = cluster.json(f"usage {flags}")
    return {row["name"]: row["hours"].get("GPU", 0) * 3600 for row in rows}


@pytest.mark.sanitized
def test_usage_outlasts_a_crash_and_the_job_itself(cluster):
    cluster.start_head("--keep 1s")
    cluster.add_node("n1", gpus=4)
    began = time.time()
    cluster.run("run --name brief --gpus 2 -- sleep 0.3")
    longest = time.time() - began
    cluster.reserve("GPU=1 --name standing")
    cluster.restart_head()
    wait_until(lambda: not cluster.json("job list --all"), "the job to be forgotten")

    by_job = gpu_seconds(cluster, "--by job")
    assert 2 * 0.3 <= by_job["brief"] <= 2 * longest
    assert 0 < by_job["standing"] < time.time() - began
    assert gpu_seconds(cluster, "--by job --since 10ms") == {"standing": pytest.approx(0.01)}
    (total,) = gpu_seconds(cluster, "").values()
    assert total >= sum(by_job.values())
    assert "brief" in cluster.run("usage --by job").stdout


def test_python_sets_teams_and_reads_usage(gangway):
    gangway.set_team("vision", guarantee={"gpu": 1}, limit={"GPU": 2}, default_time_limit=60)
    gangway.set_team("vision", limit={}, min_runtime=0)
    (team,) = gangway.teams()
    assert (team["guarantee"], team["limit"]) == ({"GPU": 1}, {})
    assert (team["min_runtime_ms"], team["default_time_limit_ms"]) == (0, 60_000)
    gangway.remove_team("vision")
    assert gangway.teams() == []

    job = gangway.run(["sleep", "0.05"], name="nap")
    assert job.wait() == 0
    assert [(row["name"], row["id"]) for row in gangway.usage(by="job")] == [("nap", job.id)]
