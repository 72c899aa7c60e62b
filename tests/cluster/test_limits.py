"""Hang timeouts, the signal before a time limit, requeueing, and pointless restarts."""

import signal
import sys
import time

import pytest

# Leaves at USR1, as a training script would after saving. Its work is done in the second attempt.
RESUMES = """
import os, signal, sys, time
attempt = int(os.environ["GANGWAY_ATTEMPT"])
def leave(*_):
    print(attempt, float(os.environ["GANGWAY_DEADLINE"]) - time.time())
    sys.exit(1 if attempt == 0 else 0)
signal.signal(signal.SIGUSR1, leave)
time.sleep(600)
"""


def test_a_hang_names_the_rank_that_froze_and_the_job_starts_again_elsewhere(cluster):
    cluster.start_head()
    cluster.add_nodes(3, cpus=1)
    script = """
        [ $GANGWAY_ATTEMPT = 0 ] || exit 0
        echo step
        [ $RANK = 1 ] && kill -STOP $$
        for step in $(seq 12); do sleep 0.5; echo step; done
        touch waited; exec sleep 600"""
    job = cluster.json("run -n 2 --hang-timeout 5s --max-restarts 1 -- sh -c", script)
    first, second = job["attempts"]
    assert "no rank wrote output for 5s; rank 1 on node n2 fell silent first" in first["outcome"]
    assert (cluster.work / "waited").exists()
    assert (first["nodes"], second["nodes"]) == (["n1", "n2"], ["n1", "n3"])


def test_a_job_is_signalled_before_its_limit_and_requeued(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    flags = "--name j --time-limit 1m --signal USR1@55s --requeue"
    ran = cluster.run(f"run {flags} --", sys.executable, "-IS", "-c", RESUMES)
    attempts, left = zip(*map(str.split, ran.lines))
    assert attempts == ("0", "1")
    assert all(25 < float(seconds) <= 55 for seconds in left)
    cluster.wait_for("job", "j", "SUCCEEDED", attempt=1, restarts=0)
    cluster.check_all_free()


def test_a_rank_has_no_deadline_but_that_of_its_own_job(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    show = "sh -c 'echo ${GANGWAY_DEADLINE-none}'"
    assert cluster.run(f"run -- {show}", env={"GANGWAY_DEADLINE": "1"}).lines == ["none"]
    before = int(time.time())
    (deadline,) = cluster.run(f"run --time-limit 1h -- {show}").lines
    assert before <= int(deadline) - 3600 <= time.time()


def test_an_exit_code_can_rule_out_a_restart(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    flags = "--max-restarts 9 --no-restart-on 2,64-78"
    job = cluster.json(f"run {flags} -- sh -c", "exit $((63 + GANGWAY_ATTEMPT))", code=64)
    assert job["restarts"] == 1


def test_bad_limits_are_refused_without_a_cluster(cluster):
    for flags, complaint in (
        ("--signal USR1@5s", "--signal needs --time-limit"),
        ("--requeue", "--requeue needs --time-limit"),
        ("--time-limit 1m --signal USR1", "as in USR1@5m"),
        ("--time-limit 1m --signal USR1@1m", "less than the limit of 1m"),
        ("--time-limit 1m --signal USR9@5s", "'USR9' is not a signal"),
        ("--hang-timeout 0", "above zero"),
        ("--no-restart-on 0", "from 1 to 255"),
        ("--no-restart-on 200-256", "from 1 to 255"),
    ):
        assert complaint in cluster.run(f"run {flags} -- true", code=2).stderr


def test_the_python_package_has_the_same_limits(gangway):
    hung = gangway.run(["sleep", "600"], hang_timeout=0.2, max_restarts=3, no_restart_on=124)
    script = "[ $GANGWAY_ATTEMPT = 1 ] || exec sleep 600"
    requeued = gangway.run(
        ["sh", "-c", script], time_limit=60, signal=(signal.SIGUSR1, 55), requeue=True
    )
    assert (hung.wait(), hung.info()["attempt"]) == (124, 0)
    assert (requeued.wait(), requeued.info()["attempt"]) == (0, 1)
    for wrong in (
        {"signal": signal.SIGUSR1},
        {"signal": (65, 1), "time_limit": 60},
        {"requeue": True},
        {"hang_timeout": 0},
        {"no_restart_on": [256]},
    ):
        with pytest.raises(ValueError):
            gangway.run(["true"], **wrong)
