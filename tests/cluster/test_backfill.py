"""Backfill and estimated starts, as a user sees them."""

from datetime import datetime, timedelta

import pytest

from harness import wait_until


def moment(text):
    return datetime.fromisoformat(text)


@pytest.mark.sanitized
def test_a_short_job_runs_before_a_large_one_whose_start_is_shown(cluster):
    cluster.start_head()
    cluster.add_node("n1", gpus=2)
    cluster.submit("--name holder --gpus 1 --time-limit 2h --grace 1m -- sleep 600")
    holder = cluster.wait_for("job", "holder", "RUNNING")
    assert "STARTS" not in cluster.run("job list").stdout

    waiting = cluster.background("run --name large --gpus 2 --time-limit 59m --grace 1m -- true")
    wait_until(lambda: "; estimated start " in waiting.stderr)
    start = cluster.job("large")["estimated_start"]
    assert moment(start) == moment(holder["started_at"]) + timedelta(hours=2, minutes=1)
    assert start in waiting.stderr
    for command in ("job explain", "job show", "group explain", "group show"):
        assert cluster.json(command, "large")["estimated_start"] == start
        assert f"Starts by   {start} (in " in cluster.run(command, "large").stdout
    for command in ("job list", "group list"):
        assert [view["estimated_start"] for view in cluster.json(command)] == [None, start]
        assert "STARTS" in cluster.run(command).stdout

    cluster.submit("--name long --gpus 1 --time-limit 3h -- true")
    cluster.submit("--name short --gpus 1 --time-limit 5m -- sleep 600")
    cluster.wait_for("job", "short", "RUNNING")
    assert moment(cluster.job("long")["estimated_start"]) == moment(start) + timedelta(hours=1)
    assert "would delay it" in cluster.run("job update short --time-limit 3h", code=1).stderr

    cluster.run("job cancel short holder")
    long = cluster.wait_for("job", "long", "SUCCEEDED")
    assert cluster.job("large")["ended_at"] <= long["started_at"]
    assert long["estimated_start"] is None


def test_python_shows_a_start_for_as_long_as_limits_say_one(gangway, cluster):
    holder = gangway.run(["sleep", "600"], num_gpus=1, time_limit=7200, grace=60)
    began = moment(cluster.wait_for("job", holder.id, "RUNNING")["started_at"])
    large = gangway.run(["sleep", "600"], num_gpus=2)
    start = wait_until(lambda: large.info()["estimated_start"])
    assert moment(start) == began + timedelta(hours=2, minutes=1)
    group = large.placement_group()
    for view in (large.explain(), group.explain(), gangway.placement_group_table(group)):
        assert view["estimated_start"] == start

    unknown = gangway.run(["true"], num_gpus=2)
    assert unknown.info()["estimated_start"] is None
    starts = {view["id"]: view["estimated_start"] for view in gangway.jobs()}
    assert starts == {holder.id: None, large.id: start, unknown.id: None}

    holder.update(time_limit=3600)
    sooner = began + timedelta(hours=1, minutes=1)
    wait_until(lambda: moment(large.info()["estimated_start"]) == sooner)
