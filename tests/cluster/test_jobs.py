"""`gangway run` and `gangway job`: shapes of jobs, their environment, input, and how they end."""

import contextlib
import os
import random
import signal
import termios

import pytest

from harness import Ranks, alive, holds_for, kill, nodes_of, wait_until

pytestmark = pytest.mark.sanitized


@pytest.fixture(autouse=True)
def two_nodes(cluster):
    cluster.start_head()
    cluster.add_nodes(2, cpus=4, gpus=2)


def test_a_rank_can_call_gangway_itself(cluster):
    ask = "GANGWAY_HOME=$PWD/empty gangway job show --json $GANGWAY_JOB_ID"
    assert cluster.run("run --name curious -- sh -c", ask).json()["name"] == "curious"


def test_bundle_ranges_choose_the_bundles_that_get_a_rank(cluster):
    cluster.reserve("6:CPU=1 --name g")
    show = "echo $RANK $GANGWAY_BUNDLE_INDEX"
    lines = cluster.run("run --group g --bundle-index 0-2,5 -- sh -c", show).lines
    assert sorted(lines) == ["0 0", "1 1", "2 2", "3 5"]
    assert cluster.group("g")["state"] == "CREATED"


def test_standard_input_reaches_rank_0_unchanged_and_no_other(cluster):
    data = random.Random(1).randbytes(3 << 20)
    cluster.run("run -n 2 -- sh -c", "cat > input.$RANK", input=data)
    assert (cluster.work / "input.0").read_bytes() == data
    assert (cluster.work / "input.1").read_bytes() == b""


def test_pty_gives_a_shell_that_follows_the_terminal_and_then_restores_it(cluster):
    keyboard, terminal = os.openpty()
    termios.tcsetwinsize(keyboard, (31, 97))
    settings = termios.tcgetattr(terminal)
    os.set_blocking(keyboard, False)
    screen = bytearray()

    def shows(text):
        with contextlib.suppress(BlockingIOError):
            screen.extend(os.read(keyboard, 4096))
        assert text in screen
        return True

    def enter(keys, expected):
        os.write(keyboard, keys)
        wait_until(lambda: shows(expected))

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    run = ["gangway", "run", "--pty", "--env", "PS1=ready>", "--", "sh"]
    shell = cluster.spawn("setsid", "--ctty", *run, **streams)
    enter(b"", b"ready>")
    enter(b"stty size\r", b"31 97")
    termios.tcsetwinsize(keyboard, (40, 120))
    enter(b"until stty size | grep 40; do sleep 0.1; done\r", b"40 120")
    enter(b"sh -c 'echo asleep$RANK; exec sleep 600'\r", b"asleep0")
    enter(b"\x03", b"^C")
    enter(b"echo awake$RANK\r", b"awake0")
    os.write(keyboard, b"exit 7\r")
    shell.wait(code=7)
    assert termios.tcgetattr(terminal) == settings
    os.close(keyboard)
    os.close(terminal)


def test_a_detached_job_is_listed_shown_waited_for_and_its_group_removed(cluster):
    ranks = Ranks(cluster, setup="echo rank $RANK")
    (job,) = cluster.run("run --detach -n 2 --gpus 2 --name train", *ranks.command).lines
    started = ranks.wait_started(2)
    shown = cluster.wait_for("job", "train", "RUNNING", id=job, exit_code=None, ended_at=None)
    assert nodes_of(shown) == [rank.node for rank in started]
    assert [rank["devices"] for rank in shown["ranks"]] == [{"GPU": ["0", "1"]}] * 2
    assert [listed["id"] for listed in cluster.json("job list")] == [job]
    cluster.run("job wait train --timeout 200ms", code=124)

    ranks.finish()
    cluster.run("job wait train")
    assert cluster.json("job list") == []
    assert [listed["state"] for listed in cluster.json("job list --all")] == ["SUCCEEDED"]
    assert cluster.run("job logs train --rank 1").lines == ["rank 1"]
    assert cluster.group(shown["group"])["state"] == "REMOVED"
    cluster.check_all_free()


def test_job_detach_frees_a_job_from_its_caller(cluster):
    ranks = Ranks(cluster)
    caller = cluster.background("run --name j", *ranks.command)
    running = ranks.wait_started()
    cluster.run("job detach j")
    kill(caller.pid)
    holds_for(12, lambda: ranks.running() == running, "the rank outliving its caller")
    ranks.finish()
    cluster.run("job wait j")


@pytest.mark.parametrize("how", ["cancel", "interrupt", "remove_group"])
def test_a_job_that_is_ended_from_outside_stops_every_rank(cluster, how):
    ranks = Ranks(cluster)
    caller = cluster.background("run -n 2 --strategy SPREAD --name j", *ranks.command)
    ranks.wait_started(2)
    if how == "cancel":
        cluster.run("job cancel j")
    elif how == "interrupt":
        caller.signal(signal.SIGINT)
    else:
        cluster.run("group remove", cluster.job("j")["group"])
    caller.wait(code=125)
    cluster.wait_for("job", "j", "CANCELLED")
    assert not ranks.running()
    cluster.check_all_free()


def test_a_time_limit_fails_the_job_with_124(cluster):
    ran = cluster.run("run --name j --time-limit 500ms -- sleep 600", code=124)
    assert "time limit" in ran.stderr
    cluster.wait_for("job", "j", "FAILED", exit_code=124)


def test_a_job_that_cannot_start_in_time_fails_with_124_and_the_reason(cluster):
    ran = cluster.run("run --name j --gpus 3 --timeout 500ms -- touch ran", code=124)
    assert "largest has 2" in ran.stderr
    cluster.wait_for("job", "j", "FAILED", exit_code=124)
    assert cluster.json("group list") == []


@pytest.mark.parametrize(
    ("ending", "code", "number"), [("exit 3", 3, None), ("kill -KILL $$", 137, 9)]
)
def test_the_first_failure_stops_the_rest_and_is_the_one_reported(cluster, ending, code, number):
    fail = f"until [ -e fail ]; do sleep 0.1; done; echo out of cheese >&2; {ending}"
    rest = Ranks(cluster, setup=f"trap 'exit 9' TERM; [ $RANK != 2 ] || {{ {fail}; }}")
    caller = cluster.background("run -n 4 --strategy SPREAD --name j", *rest.command)
    rest.wait_started(3)
    (cluster.work / "fail").touch()
    caller.wait(code=code)
    assert not rest.running()

    job = cluster.job("j")
    node = nodes_of(job)[2]
    failure = job["failure"]
    assert (failure["rank"], failure["node"], failure["signal"]) == (2, node, number)
    assert "out of cheese" in failure["stderr_tail"]
    assert [rank["state"] for rank in job["ranks"]] == ["STOPPED", "STOPPED", "FAILED", "STOPPED"]
    for text in (caller.stderr, cluster.run("job wait j", code=code).stderr):
        assert all(part in text for part in ("rank 2", node, "out of cheese")), text


def test_a_command_that_cannot_start_gives_the_shells_codes(cluster):
    (cluster.work / "data").write_text("not a program")
    assert "no-such-program" in cluster.run("run -- no-such-program", code=127).stderr
    assert "./data" in cluster.run("run -- ./data", code=126).stderr
    assert "/no/such" in cluster.run("run --cwd /no/such -- true", code=126).stderr
    cluster.check_all_free()


def test_a_job_whose_node_is_lost_fails_with_125_and_is_not_started_again(cluster):
    ranks = Ranks(cluster)
    caller = cluster.background("run -n 2 --strategy SPREAD --name j", *ranks.command)
    started = ranks.wait_started(2)
    kill(cluster.nodes[started[1].node].pid)
    assert started[1].node in caller.wait(code=125).stderr
    cluster.wait_for("job", "j", "FAILED", attempt=0)
    cluster.check_all_free()
    assert ranks.starts() == started
    assert not any(alive(rank.pid) for rank in started)


def test_a_job_that_waits_for_its_group_says_why(cluster):
    cluster.reserve("2:GPU=2 --name hog")
    caller = cluster.background("run --gpus 1 --name j -- true")
    wait_until(lambda: "GPU" in caller.stderr, "the reason to be printed")
    assert "hog" in cluster.wait_for("job", "j", "PENDING")["reason"]
    cluster.run("group remove hog")
    caller.wait()


def test_a_job_takes_all_its_leases_or_none_and_says_what_it_lacks(cluster):
    cluster.reserve("2:CPU=1 --name g")
    holder = cluster.occupy("--group g --bundle-index 1")
    job = cluster.submit("--group g -- true")
    reason = cluster.wait_for("job", job, "PENDING")["reason"]
    assert "needs 2 whole bundles" in reason
    assert "room for 1" in reason
    assert cluster.json("status")["resources"]["CPU"]["used"] == 1
    cluster.run("job cancel", holder["id"])
    cluster.run("job wait", job)


def test_an_attached_run_rides_out_coordinator_restarts_without_losing_a_line(cluster):
    count = """
        i=0
        until [ -e enough ]; do echo $RANK $i; i=$((i + 1)); sleep 0.05; done
        echo $i > count.$RANK
    """
    caller = cluster.background("run -n 2 --strategy SPREAD -- sh -c", count)
    for _ in range(2):
        seen = len(caller.lines)
        wait_until(lambda seen=seen: len(caller.lines) > seen + 20, "more lines")
        cluster.restart_head()
    (cluster.work / "enough").touch()
    lines = [line.split() for line in caller.wait().lines]
    for rank in "01":
        written = int((cluster.work / f"count.{rank}").read_text())
        assert [int(number) for writer, number in lines if writer == rank] == list(range(written))


def test_a_job_that_ends_during_an_outage_is_reported_afterwards(cluster):
    ranks = Ranks(cluster, setup="trap 'echo last words; exit 4' EXIT")
    caller = cluster.background("run", *ranks.command)
    ranks.wait_started()
    cluster.kill_coordinator()
    ranks.finish()
    wait_until(lambda: not ranks.running())
    cluster.restart_head()
    assert caller.wait(code=4).lines == ["last words"]
