"""Jobs and their output, from the Python package."""

import contextlib
import pickle
import signal
import sys
import time

import pytest

from harness import REPOSITORY, Ranks, kill, wait_until
from harness.python import PACKAGE_PATH


def shell(script):
    return ["sh", "-c", script]


def test_a_job_runs_a_rank_in_each_bundle_of_a_group(gangway, cluster):
    group = gangway.placement_group([{"CPU": 1, "GPU": 1}] * 2)
    source = "import gangway; print(gangway.get_current_placement_group().bundle_count)"
    job = gangway.run([sys.executable, "-c", source], group=group, env={"PYTHONPATH": PACKAGE_PATH})
    assert job.wait(check=True) == 0
    assert job.logs() == "2\n2\n"
    assert job.info() == cluster.job(job.id)
    assert gangway.get_current_placement_group() is None

    where = shell("echo $GANGWAY_BUNDLE_INDEX:$GANGWAY_DEVICES_GPU")
    for arguments, expected in (
        ({"bundle_index": 1}, "1:1\n"),
        ({"bundle_index": range(2)}, "0:0\n1:1\n"),
        ({"bundle_index": 1, "ranks": 2, "num_gpus": 0.5}, "1:1\n1:1\n"),
        ({"bundle_index": 0, "resources": {}}, "0:\n"),
    ):
        job = gangway.run(where, group=group, **arguments)
        assert (job.wait(), job.logs()) == (0, expected)


def test_a_job_in_a_group_of_its_own_takes_the_flags_of_run(gangway, cluster, monkeypatch):
    monkeypatch.setenv("INHERITED", "a")
    (cluster.work / "sub").mkdir()
    job = gangway.run(
        shell("echo $INHERITED $STATED $CUDA_VISIBLE_DEVICES ${PWD##*/}"),
        ranks=2,
        ranks_per_node=2,
        num_gpus=1,
        memory=2**20,
        priority=2,
        name="own",
        env={"STATED": "b=c"},
        cwd="sub",
        output=cluster.work / "out.%r",
        gpu_visibility="own",
    )
    assert job.wait() == 0
    assert job.logs() == "a b=c 0 sub\na b=c 1 sub\n"
    assert job.logs(rank=1) == (cluster.work / "out.1").read_text() == "a b=c 1 sub\n"
    group = cluster.group(job.info()["group"])
    assert (group["strategy"], group["priority"]) == ("STRICT_SPREAD", 2)
    assert group["bundles"][0]["resources"] == {"CPU": 2, "GPU": 2, "memory": 2**21}
    assert {job, gangway.get_job("own"), pickle.loads(pickle.dumps(job))} == {job}
    assert (gangway.jobs(), gangway.jobs(all=True)) == ([], cluster.json("job list --all"))


def test_a_failure_carries_its_code_and_the_end_of_stderr(gangway):
    job = gangway.run(shell("echo fine; echo out of cheese >&2; exit 7"))
    assert job.wait() == 7
    with pytest.raises(gangway.JobError, match=r"(?s)rank 0.*out of cheese") as failure:
        job.wait(check=True)
    assert failure.value.reason.count("out of cheese") == 1
    copy = pickle.loads(pickle.dumps(failure.value))
    assert (copy.reason, copy.job["exit_code"]) == (failure.value.reason, 7)
    assert (job.logs(stream="stdout"), job.logs(stream="stderr")) == ("fine\n", "out of cheese\n")
    assert gangway.run(["/absent"]).wait() == 127
    assert gangway.run(["true"], num_cpus=5, timeout=0).wait() == 124
    assert gangway.run(["sleep", "600"], time_limit=0.1).wait() == 124


@pytest.mark.usefixtures("patient")
def test_a_job_outlasts_a_wait_but_not_its_with_block(gangway, cluster):
    ranks = Ranks(cluster, setup="trap '' TERM")
    with gangway.run(ranks.command[1:], grace=0) as job:
        ranks.wait_started()
        with pytest.raises(gangway.GetTimeoutError, match="RUNNING"):
            job.wait(0.1)
        assert ranks.running()
    assert job.wait(8) == 125
    assert job.info()["state"] == "CANCELLED" and not ranks.running()


def test_only_detached_jobs_outlive_a_shutdown(gangway, cluster):
    owned, freed = gangway.run(["sleep", "600"]), gangway.run(["sleep", "600"])
    detached = gangway.run(["sleep", "600"], lifetime="detached")
    freed.detach()
    gangway.shutdown()
    cluster.wait_for("job", owned.id, "CANCELLED")
    for job in (freed, detached):
        cluster.wait_for("job", job.id, "RUNNING")


def test_followed_output_comes_as_whole_lines_of_each_attempt(gangway, cluster):
    script = r"""
        echo first; until [ -e go ]; do sleep 0.05; done
        head -c 600000 /dev/zero; printf '\377\nno newline'; [ $GANGWAY_ATTEMPT = 1 ]
    """
    job = gangway.run(shell(script), max_restarts=1)
    lines = job.lines(follow=True)
    assert next(lines) == (0, 0, "stdout", b"first\n")
    with pytest.raises(gangway.GetTimeoutError):
        lines.next(0.1)
    (cluster.work / "go").touch()
    rest = [bytes(600000) + b"\xff\n", b"no newline"]
    expected = [(0, data) for data in rest] + [(1, data) for data in [b"first\n", *rest]]
    assert [(line.attempt, line.data) for line in lines] == expected
    assert lines.next() is None
    assert job.logs(attempt=0).endswith("\0\ufffd\nno newline")


def test_output_that_cannot_be_had_is_warned_of(gangway, cluster):
    job = gangway.run(["echo", "hello"])
    assert job.wait() == 0
    kill(cluster.nodes["n1"].pid)
    wait_until(lambda: not gangway.nodes()[0]["Alive"])
    with pytest.warns(RuntimeWarning, match="n1"):
        assert job.logs() == ""


def test_a_bad_job_is_refused_by_the_call_with_its_cause(gangway):
    group = gangway.placement_group([{"CPU": 1}])
    for cause, command, arguments in (
        ("list of arguments", "echo hello", {}),
        ("command", [], {}),
        ("NUL", ["echo", "a\0b"], {}),
        ("argument", ["sleep", 1], {}),
        ("ranks", ["true"], {"ranks": 0}),
        ("ranks", ["true"], {"ranks": 2**32 + 1}),
        ("twice", ["true"], {"num_cpus": 1, "resources": {"cpu": 2}}),
        ("'='", ["true"], {"env": {"A=B": "c"}}),
        ("SEED", ["true"], {"env": {"SEED": 1}}),
        ("PlacementGroup", ["true"], {"group": "train"}),
        ("bundle_index", ["true"], {"group": group, "bundle_index": []}),
        ("strategy", ["true"], {"group": group, "strategy": "SPREAD"}),
        ("never fit", ["true"], {"group": group, "num_cpus": 2}),
    ):
        with pytest.raises((gangway.InvalidError, gangway.RefusedError), match=cause):
            gangway.run(command, **arguments)
    assert gangway.jobs(all=True) == []
    with pytest.raises(gangway.NotFoundError, match="absent"):
        gangway.get_job("absent")


def test_the_sweep_example_finds_the_best_rate_on_too_few_cpus_for_all_trials(cluster):
    cluster.start_head("--node-name n1 --num-cpus 2")
    example = REPOSITORY / "docs/examples/sweep.py"
    *trials, best = (
        cluster.spawn(sys.executable, example, env={"PYTHONPATH": PACKAGE_PATH}).wait().lines
    )
    assert (len(trials), best) == (6, "best rate: 0.45")
    assert [group["state"] for group in cluster.json("group list --all")] == ["REMOVED"] * 6


def test_waits_that_are_given_up_do_not_add_up_to_the_limit(gangway):
    job = gangway.run(["sleep", "600"])
    stuck = gangway.placement_group([{"absent": 1}])
    # A client may have 114,688 waits in flight.
    for _ in range(30):
        held = [wait() for _ in range(2000) for wait in (job.ended, stuck.ready)]
        assert job.info()["state"] in ("PENDING", "RUNNING")
        assert not any(future.done() for future in held)
    job.cancel()
    assert job.wait() == 125


@pytest.mark.usefixtures("patient")
def test_a_timeout_of_zero_takes_what_is_free_and_waits_for_nothing_else(gangway, cluster):
    def lease_being_freed():
        """It is waited for only half a second, which a slow disk can use up."""
        for _ in range(10):
            began = time.monotonic()
            with contextlib.suppress(gangway.GetTimeoutError):
                return group.lease({"CPU": 0.5}, 0, timeout=0)
            assert time.monotonic() - began >= 0.5
        raise AssertionError("freed room was never taken")

    cluster.run("run --timeout 0 -n 2 --cpus 0.5 -- true")
    group = gangway.get_placement_group(cluster.create("2:CPU=0.5", "--timeout=0")["id"])
    with group.lease({"CPU": 0.5}, 0, timeout=0):
        with pytest.raises(gangway.exceptions.GetTimeoutError):
            group.lease({"CPU": 0.5}, 0, timeout=0)
        cluster.run(f"run --timeout 0 --group {group.id} -- true", code=124)
    for _ in range(20):
        with lease_being_freed():
            pass


def test_logs_keep_apart_ranks_that_end_without_a_newline(gangway):
    job = gangway.run(shell("printf r$RANK"), ranks=2)
    assert (job.wait(), job.logs()) == (0, "r0\nr1")


def test_a_lease_keeps_its_timeout_while_the_coordinator_is_away(gangway, cluster):
    group = gangway.placement_group([{"CPU": 1}])
    gangway.get(group.ready())
    cluster.kill_coordinator()
    with pytest.raises(gangway.exceptions.GetTimeoutError, match="coordinator"):
        group.lease({"CPU": 1}, timeout=0.1)
    cluster.restart_head()
    with group.lease({"CPU": 1}, timeout=30) as lease:
        assert lease.node == "n1"


def test_a_job_is_signalled_read_from_its_end_and_forgotten(gangway):
    script = "trap 'echo $RANK heard; exit 0' USR1; seq 3; while :; do sleep 0.05; done"
    job = gangway.run(["sh", "-c", script], ranks=2)
    wait_until(lambda: job.logs().count("3") == 2, "the ranks to be ready")
    with pytest.raises(gangway.InvalidError):
        job.signal(0)
    with pytest.raises(gangway.RefusedError):
        job.forget()
    assert job.signal(signal.SIGUSR1, rank=1) == 1
    wait_until(lambda: job.info()["ranks"][1]["state"] == "SUCCEEDED", "rank 1 to end")
    with pytest.raises(gangway.RefusedError, match="rank 1 is not running"):
        job.signal(signal.SIGUSR1, rank=1)
    assert job.signal(signal.SIGUSR1) == 1
    assert job.wait() == 0
    assert job.logs(stream="stdout", tail=2) == "3\n0 heard\n3\n1 heard\n"
    job.forget()
    with pytest.raises(gangway.NotFoundError):
        job.info()


def test_a_job_may_name_its_node_and_unset_variables(gangway, cluster):
    cluster.add_node("n2")
    command = ["sh", "-c", "echo $GANGWAY_NODE ${RANK-unset}"]
    for node in ("n1", "n2"):
        job = gangway.run(command, node=node, unset_env=["RANK"])
        job.wait(check=True)
        assert job.logs() == f"{node} unset\n"
    for names in ("RANK", ["A=b"], [""]):
        with pytest.raises(gangway.InvalidError):
            gangway.run(command, unset_env=names)
