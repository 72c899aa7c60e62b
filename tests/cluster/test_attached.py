"""An attached `run`: signals, input and output, and its job when it sleeps or is cut off."""

import os
import random
import re
import signal
import sys
import time

import pytest

from harness import freeze, holds_for, kill, thaw, wait_until

# Handlers interrupt each other, so a line is one write. pause() would miss a signal just before it.
LISTENER = """
import os, signal, time
def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\\n")
heard = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP}
for number in heard:
    signal.signal(number, lambda number, _: say(os.environ["RANK"], number))
say("ready")
while True:
    time.sleep(0.1)
"""
USR1, USR2, HUP = map(int, (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP))


def listening(cluster, flags="-n 2 --ranks-per-node 1", ranks=2):
    run = cluster.background(f"run --name job {flags} --", sys.executable, "-c", LISTENER)
    wait_until(lambda: run.lines == ["ready"] * ranks, "the ranks to be ready")
    return run


def heard(run, *expected):
    wanted = sorted(f"{rank} {number}" for rank, number in expected)
    wait_until(lambda: sorted(set(run.lines) - {"ready"}) == sorted(set(wanted)), str(wanted))
    assert sorted(line for line in run.lines if line != "ready") == wanted


@pytest.fixture
def nodes(cluster):
    cluster.start_head("--owner-timeout 5s")
    return cluster.add_nodes(2)


@pytest.mark.sanitized
def test_a_signal_reaches_every_rank_or_the_one_that_is_named(cluster, nodes):
    run = listening(cluster)
    sent = cluster.json("job signal job usr1")
    assert sent == {"id": cluster.job("job")["id"], "attempt": 0, "signal": USR1, "ranks": 2}
    assert "to 1 rank of" in cluster.run("job signal job SIGUSR2 --rank 1").stdout
    cluster.run(f"job signal job {HUP} --rank 0")
    heard(run, (0, USR1), (1, USR1), (1, USR2), (0, HUP))


def test_a_signal_that_can_reach_nobody_is_refused(cluster, nodes):
    cluster.occupy("--name job")
    for name in ("USR3", "0", "65", "SIG"):
        assert "signal" in cluster.run("job signal job", name, code=2).stderr
    assert "no rank 1" in cluster.run("job signal job USR1 --rank 1", code=1).stderr
    waiting = cluster.submit("--gpus 1 -- true")
    assert "PENDING" in cluster.run("job signal", waiting, "USR1", code=1).stderr
    cluster.run("job signal job KILL")
    cluster.run("job wait job", code=137)
    assert "FAILED" in cluster.run("job signal job USR1", code=1).stderr


@pytest.mark.sanitized
def test_a_signal_whose_answer_is_lost_is_delivered_once(cluster):
    cluster.start_head()
    nodes = cluster.add_nodes(2)
    run = listening(cluster)
    first, second = (cluster.nodes[rank["node"]] for rank in cluster.job("job")["ranks"])
    assert {first.name, second.name} == {node.name for node in nodes}
    freeze(second.pid)
    sending = cluster.background("job signal job USR1 --json")
    heard(run, (0, USR1))
    # The question waits in the agent's socket, and the coordinator dies without its answer.
    cluster.wait_for("node", second.name, "SUSPECT")
    freeze(cluster.coordinator_pid)
    thaw(second.pid)
    cluster.restart_head()
    assert sending.wait().json()["ranks"] == 2
    cluster.run("job signal job USR2")
    heard(run, (0, USR1), (1, USR1), (0, USR2), (1, USR2))


@pytest.mark.sanitized
def test_an_attached_run_passes_usr1_and_usr2_on(cluster, nodes):
    run = listening(cluster)
    os.kill(run.pid, signal.SIGUSR1)
    os.kill(run.pid, signal.SIGUSR2)
    heard(run, (0, USR1), (1, USR1), (0, USR2), (1, USR2))
    assert run.code is None


@pytest.mark.sanitized
def test_a_suspended_run_leaves_its_job_detached_and_takes_it_up_again(cluster, nodes):
    run = listening(cluster)
    freeze(run.pid)
    cluster.wait_for("job", "job", "RUNNING", detached=True)
    cluster.run("job signal job USR1 --rank 0")
    thaw(run.pid)
    cluster.wait_for("job", "job", "RUNNING", detached=False)
    heard(run, (0, USR1))
    os.kill(run.pid, signal.SIGINT)
    run.wait(125)
    assert cluster.job("job")["state"] == "CANCELLED"


def test_a_suspended_run_with_a_terminal_loses_its_job(cluster, nodes):
    run = cluster.background("run --name job --pty -- sh -c", "echo ready; sleep 600")
    wait_until(lambda: "ready" in run.stdout, "the rank to start")
    freeze(run.pid)
    cluster.wait_for("job", "job", "CANCELLED")


@pytest.mark.parametrize("suspended", [False, True])
def test_a_killed_run_cancels_its_job(cluster, suspended):
    cluster.start_head("--owner-timeout 2s")
    cluster.add_nodes(2)
    for _ in range(5):
        run = listening(cluster)
        heard_after = time.monotonic()
        if suspended:
            os.kill(run.pid, signal.SIGUSR1)
            heard(run, (0, USR1), (1, USR1))
            freeze(run.pid)
            cluster.wait_for("job", "job", "RUNNING", detached=True)
        kill(run.pid)
        cluster.run("status")
        # A close after 5 s of silence is taken for a new dial, and cancels nothing.
        if not suspended or time.monotonic() - heard_after < 5:
            break
        cluster.run("job cancel job")
        cluster.run("job wait job", code=125)
    else:
        pytest.fail("the machine is too slow to kill a run within 5 s of suspending it")
    cluster.wait_for("job", "job", "CANCELLED")


def test_ctrl_c_during_an_outage_says_how_to_end_the_job(cluster, nodes):
    run = listening(cluster)
    cluster.kill_coordinator()
    os.kill(run.pid, signal.SIGINT)
    advice = re.search(r"'gangway (job cancel \w+)' ends it", run.wait(125).stderr)[1]
    cluster.restart_head()
    holds_for(0.3, lambda: cluster.job("job")["state"] == "RUNNING")
    cluster.run(advice)
    cluster.wait_for("job", "job", "CANCELLED")


@pytest.mark.parametrize(
    ("flags", "flooded", "ending", "code"),
    [("", 1, 0, 1), ("", 1, 7, 7), ("", 2, 0, 0), ("--json", 1, 0, 0)],
)
def test_a_run_whose_standard_output_is_incomplete_does_not_succeed(
    cluster, flags, flooded, ending, code
):
    cluster.start_head("--node-name n1 --num-cpus 1 --output-limit 1M")
    flood = f"seq 500000 >&{flooded}; exit {ending}"
    script = f"touch up; until [ -e go ]; do sleep 0.02; done; {flood}"
    run = cluster.background(f"run --name job {flags} -- sh -c", script)
    wait_until((cluster.work / "up").exists, "the rank to start")
    freeze(run.pid)
    (cluster.work / "go").touch()
    cluster.run("job wait job", code=ending)
    thaw(run.pid)
    assert "are missing here" in run.wait(code).stderr


@pytest.mark.sanitized
def test_each_attempt_reads_a_file_of_any_size_from_where_it_stood(cluster):
    cluster.start_head("--node-name n1 --num-cpus 1")
    size = 65 << 20
    with (cluster.work / "input").open("w+b", buffering=0) as file:
        file.write(b"skipped first")
        file.seek(size)
        file.write(b"last")
        file.seek(len("skipped "))
        script = """case $GANGWAY_ATTEMPT in
            0) cat > /dev/null; exit 1;;
            1) head -c 5; exit 1;;
            2) cmp - input 0 8;;
        esac"""
        # A thousand round trips, each through three processes that must get a processor.
        run = cluster.run("run --max-restarts 2 -- sh -c", script, stdin=file, timeout=500)
        assert run.stdout == "first"
        assert file.tell() == len("skipped ")


def run_behind_a_pipe(cluster, source, script):
    pipeline = f'{source} | gangway run --name job --max-restarts 1 -- sh -c "$0"'
    return cluster.spawn("sh", "-c", pipeline, script)


@pytest.mark.sanitized
@pytest.mark.parametrize("first_attempt", ["head -c 1000", "cat"])
def test_a_new_attempt_gets_all_of_a_pipe_again(cluster, first_attempt):
    cluster.start_head("--node-name n1 --num-cpus 1")
    (cluster.work / "input").write_bytes(random.Random(1).randbytes(3 << 20))
    script = f"[ $GANGWAY_ATTEMPT = 1 ] && exec cmp - input; {first_attempt} > /dev/null; exit 1"
    run_behind_a_pipe(cluster, "cat input", script).wait()


@pytest.mark.sanitized
def test_a_job_whose_pipe_is_too_long_to_repeat_does_not_succeed_without_it(cluster):
    cluster.start_head("--node-name n1 --num-cpus 1")
    script = "cat > /dev/null; [ $GANGWAY_ATTEMPT = 1 ]"
    assert "64 MiB" in run_behind_a_pipe(cluster, "head -c 65M /dev/zero", script).wait(1).stderr
    cluster.run("job wait job", code=125)
