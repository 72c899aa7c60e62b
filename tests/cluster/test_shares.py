"""Teams' guarantees and limits, and the record of usage, as their users meet them."""

import math
import time

import pytest

from harness import wait_until
from harness.people import Person, add_node_as, make_accounts


def gpu_seconds(cluster, flags):
    rows = cluster.json(f"usage {flags}")
    return {row["name"]: row["hours"].get("GPU", 0) * 3600 for row in rows}


def test_a_team_takes_back_its_guarantee_and_stops_at_its_limit(cluster):
    make_accounts(cluster)
    cluster.start_head()
    add_node_as(cluster, "n1", "root", gpus=4)
    alice, bob = Person(cluster, "alice", "--team vision"), Person(cluster, "bob", "--team speech")
    cluster.run("team set vision --guarantee GPU=2")
    cluster.run("team set vision --limit GPU=2,FPGA=0 --max-time-limit 1d")
    cluster.run("team set speech --min-runtime 0s")
    assert "administrator" in alice.run("team set vision --limit none", code=1).stderr
    assert "above the limit" in cluster.run("team set vision --guarantee GPU=3", code=2).stderr
    assert "longest, 1d" in alice.run("run --time-limit 2d -- true", code=1).stderr

    for name in ["old", "new"]:
        bob.run(f"run --detach --gpus 2 --name {name} -- sleep 600")
        cluster.wait_for("job", name, "RUNNING")
    alice.run("run --detach --gpus 2 --name hers -- sleep 600")
    cluster.wait_for("job", "hers", "RUNNING")
    assert cluster.job("old")["state"] == "RUNNING"
    assert "its room was borrowed" in cluster.job("new")["reason"]
    alice.run("run --detach --gpus 1 --name more -- true")
    assert "team vision holds 2 of its limit of 2 GPUs" in cluster.job("more")["reason"]

    cluster.restart_head()
    vision = bob.json("team list")[1]
    assert (vision["limit"], vision["held"]) == ({"FPGA": 0, "GPU": 2}, {"CPU": 1, "GPU": 2})
    assert (vision["waiting"], vision["max_time_limit_ms"]) == (1, 86_400_000)
    assert "FPGA=0,GPU=2" in cluster.run("team list").stdout
    assert set(gpu_seconds(cluster, "--by team")) == {"speech", "vision"}
    alice.run("job cancel hers")
    assert len(cluster.wait_for("job", "new", "RUNNING")["attempts"]) == 2
    cluster.run("team remove speech")
    assert [team["name"] for team in cluster.json("team list")] == ["vision"]


@pytest.mark.sanitized
def test_usage_outlasts_a_crash_and_the_job_itself(cluster):
    cluster.start_head("--keep 5s")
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
    asked = time.time()
    lately = gpu_seconds(cluster, "--by job --since 10ms")
    assert list(lately) == ["standing"]
    assert 0.009 < lately["standing"] < 0.011 + time.time() - asked
    (total,) = gpu_seconds(cluster, "").values()
    assert total >= sum(by_job.values())
    assert "brief" in cluster.run("usage --by job").stdout


def test_python_sets_teams_and_reads_usage(gangway):
    gangway.set_team("vision", guarantee={"gpu": 1}, limit={"GPU": 2}, default_time_limit=60)
    gangway.set_team("vision", limit={}, min_runtime=0)
    with pytest.raises(gangway.InvalidError, match="min_runtime must be a finite"):
        gangway.set_team("vision", min_runtime=math.inf)
    (team,) = gangway.teams()
    assert (team["guarantee"], team["limit"]) == ({"GPU": 1}, {})
    assert (team["min_runtime_ms"], team["default_time_limit_ms"]) == (0, 60_000)
    gangway.remove_team("vision")
    assert gangway.teams() == []

    job = gangway.run(["sleep", "0.05"], name="nap")
    assert job.wait() == 0
    assert [(row["name"], row["id"]) for row in gangway.usage(by="job")] == [("nap", job.id)]
