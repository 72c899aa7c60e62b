"""The `gangway` command as a program: help, exit codes, tables, colour and its standard streams."""

import contextlib
import fcntl
import json
import os
import re
import signal
import socket
import struct
import subprocess
import termios

import pytest

from harness import BIN, REPOSITORY, frozen, wait_until


def commands_of(cluster):
    listed = cluster.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [re.split(r"\s{2,}", line.strip())[0] for line in listed.splitlines()]


def on_terminal(cluster, line, rows=24, columns=100, **options):
    """What the command writes to a terminal of that size."""
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    command = cluster.background(line, stdout=theirs, **options)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while part := terminal.read(4096):
            shown += part
    command.wait()
    return shown.decode()


@pytest.fixture
def one_node(cluster):
    cluster.start_head()
    cluster.add_node("n1", gpus=2)
    return cluster


def test_every_command_has_help_with_an_example_and_is_in_the_reference(cluster):
    reference = (REPOSITORY / "docs" / "cli.md").read_text()
    commands = commands_of(cluster)
    assert {"start", "run", "group create", "job logs", "node drain"} <= set(commands)
    for command in commands:
        text = cluster.run(f"{command} --help").stdout
        assert f"gangway {command}" in text.split("\nExample:\n")[1]
        assert f"gangway {command}" in reference
        for flag in re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE):
            assert flag in reference, f"{command} {flag} is not in docs/cli.md"


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("stauts", "did you mean 'status'?"),
        ("group craete", "did you mean 'group create'?"),
        ("run --gpsu 1 -- true", "did you mean --gpus?"),
        ("run --num-gpus 1 -- true", "did you mean --gpus?"),
        ("run --time 1h -- true", "did you mean --time"),
        ("logs j", "try 'job logs'"),
        ("job kill j", "'job cancel'"),
        ("run --name --detach -- true", "--name needs a value, but '--detach' follows"),
        ("run --output '' -- true", "--output is empty"),
        ("run --output /dev/stderr -- true", "/dev/stderr is not yours"),
        ("run --output /dev/fd/63 -- true", "/dev/fd/63 is not yours"),
        ("group", "group create"),
        ("group show", "needs GROUP"),
        ("status now", "does not expect 'now'"),
        ("group wait g --timeout", "needs a value"),
        ("group wait g --timeout soon", "duration"),
        ("group list --state WAITING", "PENDING"),
        ("group create CPU=1 --strategy TIGHT", "STRICT_SPREAD"),
        ("run", "COMMAND"),
        ("run --cpus 1 --cpus 2 -- true", "twice"),
        ("run --gpus 1 --resources gpu=1 -- true", "twice"),
        ("run --group g --priority 1 -- true", "--priority cannot be used with --group"),
        ("run --bundle-index 0 -- true", "needs --group"),
        ("run -n 3 --ranks-per-node 2 -- true", "cannot be split"),
        ("run --fence-after 1m -- true", "needs --max-restarts"),
        ("run --env NAME -- true", "NAME=VALUE"),
    ],
)
def test_a_mistake_gives_2_and_the_mend(cluster, line, told):
    refused = cluster.run(line, code=2)
    assert told in refused.stderr
    assert refused.stdout == ""


def test_no_coordinator_gives_3(cluster):
    assert "gangway start --head" in cluster.run("status", code=3).stderr
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        refused = cluster.run("status --address", address, code=3, env={"GANGWAY_TOKEN": "0" * 32})
    assert address in refused.stderr


def test_a_wrong_token_gives_3_and_a_token_saved_on_windows_works(cluster):
    cluster.start_head()
    assert "token" in cluster.run("status", code=3, env={"GANGWAY_TOKEN": "0" * 32}).stderr
    token = (cluster.home / "token").read_text().strip()
    (cluster.work / "token").write_bytes(f"\ufeff{token}\r\n".encode())
    cluster.run("--token-file token status", env={"GANGWAY_TOKEN": "0" * 32})


def test_a_coordinator_that_never_answers_gives_3(cluster):
    cluster.start_head()
    with frozen(cluster.coordinator_pid):
        assert "may be frozen" in cluster.run("group list", code=3, timeout=30).stderr


@pytest.mark.sanitized
def test_refusals_give_1_and_timeouts_124(one_node):
    assert "nothing" in one_node.run("group show nothing", code=1).stderr
    big = one_node.create("GPU=4 --name big")
    one_node.run("group create CPU=1 --name big", code=1)
    waited = one_node.run("group wait big --timeout 100ms --json", code=124)
    assert waited.json()["state"] == "PENDING"
    assert waited.json()["reason"] in waited.stderr
    one_node.run("group remove big nothing", code=1)
    assert one_node.group(big["id"][:8])["state"] == "PENDING"
    one_node.run("group remove big")
    one_node.run("group remove big")
    one_node.run("group wait big", code=1)


def test_a_wait_that_runs_out_during_an_outage_gives_124(one_node):
    one_node.create("GPU=4 --name big")
    waiting = one_node.background("group wait big --timeout 10s")
    wait_until(lambda: "waiting" in waiting.stderr)
    one_node.kill_coordinator()
    assert "outage" in waiting.wait(124).stderr


@pytest.mark.sanitized
def test_tables_show_what_json_does(one_node):
    one_node.reserve("2:CPU=1,GPU=0.5 --name 学習")
    one_node.create("GPU=2 --name big")
    job = one_node.submit("--group 学習 --bundle-index 0 -- sleep 600")
    one_node.wait_for("job", job, "RUNNING")
    listed = one_node.run("group list").stdout
    assert re.search(r"学習  CREATED +PACK +2:CPU=1,GPU=0.5 +n1", listed)
    assert re.search(r"big   PENDING", listed)
    assert re.search(r"n1 .*ALIVE .* 2/4 +1/2 +16G/16G", one_node.run("node list").stdout)
    label = re.compile(r"bundle_group_0_\w+ +1000 +999.999")
    wait_until(lambda: label.search(one_node.run("node show n1").stdout), "the agent's answer")
    assert re.search(r"0-1 +CPU=1,GPU=0.5 +n1 +GPU=0", one_node.run("group show 学習").stdout)
    assert re.search(r"HELD BY.*\n学習", one_node.run("group explain big").stdout)
    assert re.search(r"RUNNING .*sleep 600", one_node.run("job list --mine").stdout)
    assert one_node.json("job list --mine", env={"USER": "somebody-else"}) == []
    status = one_node.run("status").stdout
    assert re.search(r"CPU +4 +2 +1 +2 +0 +\[#{6}={6}\.{12}\]", status)
    assert one_node.group("big")["reason"][:30] in status


def test_status_fits_one_screen_and_has_colour_only_on_a_terminal(cluster):
    cluster.start_head()
    cluster.add_node("n1", "--resources", ",".join(f"r{i}=1" for i in range(100)))
    for cpus in range(5, 25):
        cluster.create(f"CPU={cpus}")
    assert "\x1b[32mALIVE" in on_terminal(cluster, "status")
    assert "\x1b" not in cluster.run("status").stdout
    plain = on_terminal(cluster, "status", columns=80, env={"NO_COLOR": "1"})
    assert "\x1b" not in plain
    assert sum(1 + max(len(line) - 1, 0) // 80 for line in plain.splitlines()) < 24


def test_status_and_events_can_be_watched_across_a_restart(one_node):
    status = one_node.background("status --watch --json")
    events = one_node.background("events --json")
    wait_until(lambda: "watching" in events.stderr and status.lines)
    before = one_node.reserve("CPU=1")["id"]
    wait_until(lambda: "CREATED" in events.stdout)
    one_node.restart_head()
    after = one_node.reserve("CPU=1")["id"]

    def created():
        seen = [json.loads(line) for line in events.lines]
        return [event["id"] for event in seen if event["state"] == "CREATED"]

    wait_until(lambda: after in created())
    assert created() == [before, after]
    wait_until(lambda: json.loads(status.lines[-1])["groups"]["CREATED"] == 2)


@pytest.mark.sanitized
def test_logs_choose_rank_and_attempt_and_keep_the_streams_apart(one_node):
    script = "echo out $GANGWAY_ATTEMPT.$RANK; echo err >&2; [ $GANGWAY_ATTEMPT.$RANK != 0.0 ]"
    job = one_node.submit("-n 2 --max-restarts 1 -- sh -c", script)
    one_node.run("job wait", job)
    latest = one_node.run("job logs --tag-output", job)
    assert sorted(latest.lines) == ["[0] out 1.0", "[1] out 1.1"]
    first = one_node.run("job logs --attempt 0 --rank 0 --follow", job)
    assert (first.stdout, first.stderr) == ("out 0.0\n", "err\n")
    assert "no attempt 2" in one_node.run("job logs --attempt 2", job, code=1).stderr
    assert "no rank 2" in one_node.run("job logs --rank 2", job, code=1).stderr


def test_run_with_json_prints_only_the_job_on_standard_output(one_node):
    ran = one_node.run("run --json -- sh -c", "echo hello; exit 4", code=4)
    assert ran.json()["exit_code"] == 4
    # A start that takes a while is remarked on first.
    assert re.match(r"(gangway: .*\n)*hello\n", ran.stderr), ran


def test_a_closed_pipe_ends_the_job(one_node):
    running = one_node.background("run --name endless -- yes", stdout=subprocess.PIPE)
    assert running.process.stdout.readline() == b"y\n"
    running.process.stdout.close()
    running.wait(128 + signal.SIGPIPE)
    # Not by the coordinator, which would do it ten seconds after the owner's end.
    one_node.wait_for("job", "endless", "CANCELLED", cancelled_by="administrator")


def test_run_in_a_loop_leaves_the_loops_input_alone(one_node):
    (one_node.work / "list").write_text("a\nb\nc\n")
    loop = "while read -r word; do gangway run {} -- echo $word; done"
    assert one_node.spawn("sh", "-c", loop.format("") + " <list").wait().lines == ["a", "b", "c"]
    piped = one_node.spawn("sh", "-c", "cat list | " + loop.format("--no-input"))
    assert piped.wait().lines == ["a", "b", "c"]


def test_run_in_the_background_of_a_terminal_is_not_stopped_by_typing(one_node):
    ours, theirs = os.openpty()
    rank = "echo up; until [ -e typed ]; do sleep 0.05; done; sleep 1; echo done"
    script = f"{BIN}/gangway run -- sh -c '{rank}' & wait $!"
    shell = one_node.spawn("setsid", "--ctty", "--wait", "bash", "-mc", script, stdin=theirs)
    wait_until(lambda: shell.lines == ["up"])
    os.write(ours, b"for the shell\n")
    (one_node.work / "typed").touch()
    assert shell.wait().lines == ["up", "done"]
    os.close(ours)
    os.close(theirs)


def test_a_second_interrupt_does_not_wait_for_the_grace_time(one_node):
    running = one_node.background("run --grace 1h -- sh -c", "trap '' TERM; echo up; sleep 600")
    wait_until(lambda: running.lines == ["up"])
    running.signal(signal.SIGINT)
    wait_until(lambda: "cancelling" in running.stderr)
    running.signal(signal.SIGINT)
    running.wait(125)


@pytest.mark.parametrize(("flag", "state"), [("--timeout 1h", "REMOVED"), ("--wait", "PENDING")])
def test_an_interrupted_create_removes_a_group_that_had_a_timeout(one_node, flag, state):
    command = one_node.background(f"group create GPU=3 --name big {flag}")
    wait_until(lambda: "waiting" in command.stderr, "the reason")
    command.signal(signal.SIGTERM)
    assert command.wait(code=None).code in (128 + signal.SIGTERM, -signal.SIGTERM)
    assert one_node.group("big")["state"] == state


def test_cancelling_a_job_that_has_ended_says_so(one_node):
    one_node.run("run --name quick -- true")
    assert one_node.run("job cancel quick").lines == ["Job quick had already ended: SUCCEEDED"]


def test_a_quoted_tilde_is_the_users_folder(one_node):
    home = {"HOME": one_node.folder, "GANGWAY_HOME": "~/home"}
    one_node.run("run --cwd '~/work' --output '~/out.log' -- pwd", env=home)
    assert (one_node.folder / "out.log").read_text() == f"{one_node.work}\n"
    assert not (one_node.work / "~").exists()


def test_a_script_can_tell_that_a_node_already_runs(one_node):
    told = one_node.json("start --address auto --node-name n1", code=1)
    assert told == {"node": "n1", "agent_pid": one_node.nodes["n1"].pid, "already_running": True}
