"""Looking after jobs from day to day, and placing a framework's own workers."""

import sys

import pytest

from harness import REPOSITORY, Ranks, holds_for, wait_until
from harness.python import PACKAGE_PATH
from test_cli import on_terminal


@pytest.fixture
def one_node(cluster):
    cluster.start_head()
    cluster.add_node("n1", gpus=2)
    return cluster


def test_a_rerun_is_the_same_job_with_the_present_environment(one_node):
    cluster = one_node
    (cluster.work / "sub").mkdir()
    flags = "--name a -n 2 --gpus 0.5 --cwd sub --priority 2 --time-limit 1h --unset-env GONE"
    script = 'echo "$RANK $SHELLS $KEY $GONE ${PWD##*/}"; exit 7'
    cluster.run(f"run {flags} --env KEY=swordfish -- sh -c", script, env={"SHELLS": "old"}, code=7)
    first = cluster.job("a")
    assert "swordfish" not in str(first) + cluster.run("job show a").stdout

    assert "--env KEY=VALUE" in cluster.run("job rerun a", code=1).stderr
    again = cluster.run("job rerun a --env KEY=k", env={"SHELLS": "new", "GONE": "x"}, code=7)
    assert " new k  sub\n" in again.stdout
    second = cluster.job("a")
    assert second["id"] != first["id"]
    asked = {"priority": 2, "time_limit_ms": 3_600_000, "gpus": 1, "cwd": str(cluster.work / "sub")}
    asked["resources"] = {"CPU": 1, "GPU": 0.5}
    assert {key: second[key] for key in asked} == asked
    (attempt,) = second["attempts"]
    assert second["started_at"] == attempt["started_at"] <= attempt["ended_at"]
    assert cluster.json("job rerun a --detach --env KEY=k")["detached"]


def test_a_waiting_job_is_explained_listed_updated_and_cancelled(one_node):
    cluster = one_node
    cluster.submit("--name holder --gpus 2 -- sleep 600", env={"USER": "alice"})
    holder = cluster.wait_for("job", "holder", "RUNNING")
    for name in ("first", "second"):
        cluster.submit(f"--name {name} --gpus 1 -- sleep 600", env={"USER": "bob"})
    assert "held by job holder of alice" in cluster.json("job explain second")["reason"]
    assert cluster.json("job update second --priority 4")["priority"] == 4
    assert cluster.json("job explain second")["group"]["queue_position"] == 1
    assert "place 2 of 2" in cluster.run("job explain first").stdout
    assert cluster.json("job explain holder")["group"] is None
    cluster.run("job update first", code=2)

    for reference in ("holder", holder["id"], holder["id"][:8]):
        assert cluster.group(reference)["id"] == holder["group"]
    assert [job["name"] for job in cluster.json("job list --group first")] == ["first"]
    assert cluster.run("run --group holder --cpus 0 -- printenv GANGWAY_NODE").stdout == "n1\n"

    lines = on_terminal(cluster, "job list", columns=80, env={"NO_COLOR": 1}).splitlines()
    assert max(map(len, lines)) == 80
    assert lines[1].split()[1:7] == ["holder", "RUNNING", "2", "n1", "0", "alice"]

    assert cluster.json("job cancel --mine --state running", env={"USER": "bob"}) == []
    cluster.run("job cancel --state PENDING first", code=2)
    cluster.run("job cancel", code=2)
    assert cluster.run("job cancel --mine", env={"USER": "bob"}).stdout == "Cancelled 2 jobs\n"
    assert [job["name"] for job in cluster.json("job list")] == ["holder"]
    assert [job["name"] for job in cluster.json("job cancel --user alice")] == ["holder"]


def test_a_shared_group_is_not_removed_by_the_name_of_a_job_in_it(one_node):
    one_node.reserve("CPU=1 --name pool")
    one_node.occupy("--name guest --group pool")
    assert "group remove pool" in one_node.run("group remove guest", code=1).stderr
    assert "no priority" in one_node.run("job update guest --priority 1", code=1).stderr
    one_node.submit("--name next --group pool -- true")
    assert "such as job guest" in one_node.job("next")["reason"]


def test_a_drain_waits_only_for_what_it_covers(one_node):
    ranks = Ranks(one_node)
    job = one_node.submit("--gpus 1", *ranks.command)
    ranks.wait_started()
    (used,) = one_node.job(job)["ranks"][0]["devices"]["GPU"]
    one_node.run(f"node drain n1 --device GPU={1 - int(used)} --wait")
    drain = one_node.background("node drain n1 --wait --json")
    wait_until(lambda: "waiting for" in drain.stderr)
    holds_for(0.3, lambda: drain.code is None)
    ranks.finish()
    assert drain.wait().json()["leases"] == 0


def test_ranks_follow_the_order_of_the_given_bundles(one_node):
    one_node.reserve("4:CPU=1,GPU=0.5 --name pool")
    script = "echo $RANK $GANGWAY_BUNDLE_INDEX"
    for flags, bundles in (
        ("--per-bundle --gpus 0.1", [0, 1, 2, 3]),
        ("--per-bundle --gpus 0.1 --bundle-index 3,0,2", [3, 0, 2]),
        ("--bundle-index 2,1", [2, 1]),
    ):
        lines = one_node.run(f"run --group pool {flags} -- sh -c", script).stdout.splitlines()
        assert sorted(lines) == [f"{rank} {bundle}" for rank, bundle in enumerate(bundles)]
    assert "never fit" in one_node.run("run --group pool --per-bundle --gpus 1 true", code=1).stderr
    one_node.run("run --per-bundle -- true", code=2)


def test_python_handles_jobs_as_the_command_does(gangway, cluster):
    holder = gangway.run(["sleep", "600"], num_gpus=2, name="holder")
    waiter = gangway.run(["printenv", "KEY"], num_gpus=1, env={"KEY": "a"})
    waiter.update(priority=-2, time_limit=90)
    assert (waiter.info()["priority"], waiter.info()["time_limit_ms"]) == (-2, 90_000)
    wait_until(lambda: "held by job holder" in waiter.explain()["reason"])
    assert [job["id"] for job in gangway.jobs(group=holder.placement_group())] == [holder.id]
    cluster.wait_for("job", "holder", "RUNNING")
    assert gangway.cancel_my_jobs(state="PENDING") == [waiter]

    gangway.drain_node("n1", deadline=0, reason="new kernel")
    holder.cancel()
    gangway.drain_node("n1", wait=True)
    assert cluster.node("n1")["leases"] == 0
    gangway.resume_node("n1")
    with pytest.raises(gangway.RefusedError, match="KEY"):
        waiter.rerun()
    again = waiter.rerun(env={"KEY": "b"})
    assert (again.wait(), again.logs()) == (0, "b\n")
    with gangway.placement_group([{"CPU": 1}]).lease({"CPU": 1}) as lease:
        assert lease.address == cluster.node("n1")["address"]


def test_the_example_of_a_trainer_and_servers_that_share_gpus(one_node):
    example = REPOSITORY / "docs/examples/colocate.py"
    lines = one_node.spawn(sys.executable, example, env={"PYTHONPATH": PACKAGE_PATH}).wait().stdout
    assert lines.splitlines() == [
        f"trainer {rank} on GPU {rank} got rollouts from the server on GPU {rank}"
        for rank in (0, 1)
    ]
    one_node.check_all_free()
