"""However a rank ends, none of its processes is left; and it starts with a clean slate."""

import contextlib
import fcntl
import json
import os
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from harness import (
    BIN,
    BUILD,
    alive,
    freeze,
    frozen,
    holds_for,
    kill,
    last_moment,
    thaw,
    wait_until,
)

# Leaves a child, and a daemon that forked twice into a session of its own. Both ignore SIGTERM,
# and have no variable left that names their job, as after setproctitle, nor any of its files.
# It writes the three pids to a file, and exits when the file "quit" appears.
STUBBORN = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
reader, writer = os.pipe()
def stay():
    os.closerange(0, 100)
    os.execve("/bin/sleep", ["worker", "600"], {})
if (child := os.fork()) == 0:
    stay()
if os.fork() == 0:
    os.setsid()
    if (daemon := os.fork()) == 0:
        stay()
    os.write(writer, b"%10d" % daemon)
    os._exit(0)
os.wait()
signal.signal(signal.SIGTERM, signal.SIG_DFL)
pids = [os.getpid(), child, int(os.read(reader, 10))]
for pid in pids[1:]:
    while not open(f"/proc/{pid}/cmdline").read().startswith("worker"):
        time.sleep(0.005)
with open("pids.new", "w") as file:
    print(*pids, file=file)
os.rename("pids.new", "pids")
while not os.path.exists("quit"):
    time.sleep(0.02)
"""


@pytest.fixture
def node(cluster):
    cluster.start_head()
    return cluster.add_node("n1", gpus=1)


def start_stubborn(cluster, flags):
    """Returns the job's id, and the pids of the rank's first process, its child and its daemon."""
    job = cluster.submit(f"{flags} --", sys.executable, "-c", STUBBORN)
    file = cluster.work / "pids"
    wait_until(file.exists, "the rank to start its children")
    return job, [int(pid) for pid in file.read_text().split()]


def survivors(pids):
    return [pid for pid in pids if alive(pid)]


def supervisor_of(pids):
    return psutil.Process(pids[0]).ppid()


@pytest.mark.sanitized
@pytest.mark.parametrize("how", ["exit", "cancel", "group removal", "stop", "node remove"])
def test_no_process_is_left_after_an_orderly_end(cluster, node, how):
    cluster.reserve("CPU=1 --name g")
    job, pids = start_stubborn(cluster, "--group g --grace 300ms")
    if how == "exit":
        (cluster.work / "quit").touch()
    elif how == "node remove":
        cluster.run("node remove n1")
        wait_until(lambda: not alive(node.sentinel_pid), "the agent to exit")
    else:
        lines = {"cancel": f"job cancel {job}", "group removal": "group remove g"}
        cluster.run(lines.get(how, "stop --node-name n1 --force"))
    cluster.run("job wait", job, code=0 if how == "exit" else 125)
    if how in ("cancel", "group removal"):
        cluster.run("group remove g")
        cluster.check_all_free()
    assert survivors(pids) == []
    assert list((node.folder / "ranks").iterdir()) == []


@pytest.mark.sanitized
@pytest.mark.parametrize("victim", ["agent", "sentinel", "supervisor", "agent and supervisor"])
def test_after_a_kill_the_processes_are_gone_before_the_job_is_said_to_be(cluster, node, victim):
    job, pids = start_stubborn(cluster, "--grace 1h")
    named = {"agent": node.pid, "sentinel": node.sentinel_pid, "supervisor": supervisor_of(pids)}
    victims = [named[name] for name in victim.split(" and ")]
    freeze(*victims)
    kill(*victims)
    cluster.run("job wait", job, code=125)
    assert survivors(pids) == []
    if victim == "supervisor":
        cluster.run("run -- true")
    else:
        cluster.wait_for("node", "n1", "DEAD")
        wait_until(lambda: not survivors([node.pid, node.sentinel_pid]), "both daemons to end")


def test_a_killed_supervisor_takes_no_other_job_with_it(cluster, node):
    bystander = cluster.occupy()["id"]
    job, pids = start_stubborn(cluster, "")
    kill(supervisor_of(pids))
    cluster.run("job wait", job, code=125)
    assert cluster.job(bystander)["state"] == "RUNNING"


def test_when_agent_and_sentinel_die_the_next_agent_waits_for_the_ranks(cluster, node):
    _, pids = start_stubborn(cluster, "--grace 1h")
    old_id = cluster.node("n1")["id"]
    with frozen(supervisor_of(pids)):
        freeze(node.pid, node.sentinel_pid)
        kill(node.pid, node.sentinel_pid)
        starting = cluster.background("start --node-name n1 --address", cluster.address)
        log = node.folder / "agent.log"
        wait_until(lambda: "still has processes" in log.read_text(), "the new agent to wait")
        assert cluster.node("n1")["id"] == old_id
        assert survivors(pids) == pids
    starting.wait()
    assert survivors(pids) == []
    assert cluster.node(old_id)["state"] == "DEAD"


def test_the_next_agent_waits_for_a_supervisor_that_only_its_lock_shows(cluster, node):
    """As one in an earlier container would be."""
    cluster.run("run -- true")
    cluster.run("stop --node-name n1")
    with (node.folder / "ranks/earlier.0.0").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        starting = cluster.background("start --node-name n1 --address", cluster.address)
        log = node.folder / "agent.log"
        wait_until(lambda: "ranks/earlier.0.0" in log.read_text(), "the new agent to wait")
        assert cluster.node("n1")["state"] == "DEAD"
    starting.wait()
    assert cluster.node("n1")["state"] == "ALIVE"


@pytest.mark.parametrize("folder", ["kept", "deleted"])
def test_the_next_agent_kills_what_outlived_every_gangway_process(cluster, node, folder):
    neighbour = cluster.add_node("n2")
    bystander = cluster.occupy("--node n2")["id"]
    _, pids = start_stubborn(cluster, "--node n1")
    everyone = [node.sentinel_pid, node.pid, supervisor_of(pids)]
    freeze(*everyone)
    kill(*everyone)
    wait_until(lambda: survivors(pids) == pids[2:], "the rank's group to die with its supervisor")
    if folder == "deleted":
        shutil.rmtree(node.folder)
        cluster.run("node remove n1")
    cluster.restart_node("n1")
    assert survivors(pids) == []
    assert alive(neighbour.pid)
    assert cluster.job(bystander)["state"] == "RUNNING"


def test_the_next_agent_finds_survivors_where_file_locks_are_capped(cluster):
    cluster.start_head()
    locks = psutil.RLIMIT_LOCKS
    node = cluster.add_node("n1", preexec_fn=lambda: resource.setrlimit(locks, (1024, 1024)))
    _, pids = start_stubborn(cluster, "")
    everyone = [node.sentinel_pid, node.pid, supervisor_of(pids)]
    freeze(*everyone)
    kill(*everyone)
    cluster.restart_node("n1")
    assert survivors(pids) == []


@pytest.mark.sanitized
def test_a_node_whose_folder_is_deleted_makes_it_again_and_runs_on(cluster, node):
    job, pids = start_stubborn(cluster, "--gpus 1")
    with frozen(node.sentinel_pid, node.pid):  # or the folder may be made again before it is gone
        shutil.rmtree(node.folder.parent)
    log = node.folder / "agent.log"
    wait_until(lambda: log.exists() and "was deleted" in log.read_text(), "it to be noticed")
    second = cluster.run("start --node-name n1 --num-gpus 1 --address", cluster.address, code=None)
    assert "already running" in second.stdout + second.stderr
    assert survivors(pids) == pids
    cluster.run("run -- sh -c", "GANGWAY_HOME=$PWD/empty gangway status")
    # The sentinel can say goodbye only if it has put the node's id back.
    kill(node.pid)
    cluster.run("job wait", job, code=125)


def test_no_agent_starts_beside_one_that_has_yet_to_notice_its_folder_gone(cluster, node):
    _, pids = start_stubborn(cluster, "--gpus 1")
    with frozen(node.sentinel_pid):
        shutil.rmtree(node.folder.parent)
        second = cluster.background("start --node-name n1 --num-gpus 1 --address", cluster.address)
        log = node.folder / "agent.log"
        wait_until(
            lambda: second.code is not None or (log.exists() and "earlier agent" in log.read_text())
        )
        assert survivors(pids) == pids
        wait_until(lambda: [listed["state"] for listed in cluster.json("node list")] == ["ALIVE"])


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_rank_that_loses_its_supervisor_says_so(cluster, node, sent):
    job, pids = start_stubborn(cluster, "--grace 100ms")
    os.kill(supervisor_of(pids), sent)
    assert "its supervisor was" in cluster.run("job wait", job, code=125).stderr


def test_a_gpu_is_not_given_out_while_a_daemon_of_its_last_rank_lives(cluster, node):
    job, pids = start_stubborn(cluster, "--gpus 1 --grace 1h")
    successor = cluster.submit("--gpus 1 -- touch successor")
    cluster.background("job cancel", job)
    wait_until(lambda: not alive(pids[0]), "the first process to obey SIGTERM")
    kill(pids[1])
    holds_for(1, lambda: not (cluster.work / "successor").exists(), "the GPU to stay taken")
    kill(pids[2])
    cluster.run("job wait", successor)


def test_sigterm_reaches_a_process_in_another_session_even_if_it_is_stopped(cluster, node):
    inner = 'trap "touch saved; exit" TERM; echo $$ > pid; kill -STOP $$'
    job = cluster.submit("--grace 1h -- sh -c", 'setsid sh -c "$0" & wait', inner)
    file = cluster.work / "pid"
    process = psutil.Process(int(wait_until(lambda: file.exists() and file.read_text())))
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED, "it to stop itself")
    cluster.run("job cancel", job)
    cluster.check_all_free()
    assert (cluster.work / "saved").exists()


def test_a_supervisor_fences_its_rank_while_the_agent_is_frozen(cluster, node):
    _, pids = start_stubborn(cluster, "--max-restarts 1 --fence-after 8s --grace 1h")
    holds_for(9, lambda: survivors(pids) == pids, "the rank to outlive a fence that moves")
    with frozen(node.pid):
        wait_until(lambda: not survivors(pids), "the fence to kill the rank")


def covered_groups(supervisor):
    """The supervisor holds a pipe, with O_ASYNC on both ends, for each group that dies with it."""
    ends = 0
    for path in Path(f"/proc/{supervisor}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            ends += bool(int(path.read_text().split()[3], 8) & os.O_ASYNC)
    return ends // 2


@pytest.mark.parametrize("fault", ["killed", "stopped"])
def test_a_fenced_rank_ends_though_no_process_of_gangways_runs(cluster, node, fault):
    job, pids = start_stubborn(cluster, "--max-restarts 1 --fence-after 8s --grace 1h")
    supervisor = supervisor_of(pids)
    wait_until(lambda: covered_groups(supervisor) >= 2, "the daemon's group to be noticed")
    # The pipe is made first, and then aimed at the group.
    wait_until(lambda: psutil.Process(supervisor).status() == psutil.STATUS_SLEEPING)
    freeze(node.sentinel_pid, node.pid, supervisor)
    frozen_at = time.monotonic()
    if fault == "killed":
        kill(node.sentinel_pid, node.pid, supervisor)
    ran_until = last_moment(lambda: survivors(pids), "the kernel to kill the rank")
    # The coordinator waits for the fence, a tenth more and a second.
    assert ran_until - frozen_at < 9.8
    if fault == "stopped":
        thaw(node.sentinel_pid, node.pid)
        cluster.wait_for("job", job, "RUNNING", attempt=1, restarts=0)


def test_a_rank_that_signals_its_own_group_hits_nothing_of_gangways(cluster, node):
    cluster.run("run -- sh -c", "kill -KILL 0", code=128 + signal.SIGKILL)
    cluster.run("run -- true")


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", ["", "--pty", "--output copy"])
def test_a_rank_inherits_no_descriptor_or_signal_mask(cluster, flags):
    def dirty():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    cluster.start_head()
    with Path(os.devnull).open() as stray:
        cluster.add_node("n1", preexec_fn=dirty, pass_fds=[stray.fileno()])
    for line in cluster.run(f"run -n 2 {flags} -- grep ^Sig[BI] /proc/self/status").lines:
        assert int(line.split()[1], 16) == 0, line
    listed = cluster.run(f"run {flags} -- sh -c", "ls /proc/$$/fd")
    assert listed.stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("program", ["bash --norc", "sh"])
def test_a_shell_on_a_terminal_ends_with_its_input(cluster, node, program):
    run = cluster.run(f"run --pty -- {program}", input="echo $((6 * 7))\n")
    assert "42" in run.stdout


def test_arguments_arrive_as_typed(cluster, node):
    arguments = ["two words", "'\"", "$HOME", "a\nb", "", "*", "--json", "\\", "é"]
    show = "import json, sys; print(json.dumps(sys.argv[1:]))"
    assert json.loads(cluster.run("run --", sys.executable, "-c", show, *arguments).stdout) == (
        arguments
    )
    assert cluster.run("run -- printf %s", b"\xff\xfe").stdout_bytes == b"\xff\xfe"


def test_the_command_is_looked_up_on_the_ranks_path(cluster, node):
    tool = cluster.work / "tools" / "tool"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\necho found\n")
    tool.chmod(0o755)
    assert cluster.run(f"run --env PATH={tool.parent} -- tool").lines == ["found"]
    assert "PATH" in cluster.run(f"run --env PATH={tool.parent} -- ls", code=127).stderr


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("-- ./windows.sh", 127, "line endings"),
        ("-- 'echo hello'", 127, "sh -c"),
        ("-- /", 126, "Permission denied"),
        ("--cwd /no/such/place -- true", 126, "/no/such/place"),
        ("--output windows.sh/log -- true", 126, "--output"),
    ],
)
def test_a_command_that_cannot_start_says_why(cluster, node, line, code, cause):
    script = cluster.work / "windows.sh"
    script.write_bytes(b"#!/bin/sh\r\necho hello\r\n")
    script.chmod(0o755)
    job = cluster.submit(line)
    assert cause in cluster.run("job wait", job, code=code).stderr
    assert cause in cluster.run("job logs", job, code=None).stderr


def test_two_hundred_ranks_on_a_node_leave_the_agent_no_descriptor(cluster, node):
    agent = psutil.Process(node.pid)
    cluster.run("run -- true")
    before = agent.num_fds()
    ranks = cluster.run("run -n 200 --cpus 0.01 -- printenv RANK").lines
    assert sorted(map(int, ranks)) == list(range(200))
    # The beacon's connection may have come up meanwhile.
    wait_until(lambda: agent.num_fds() <= before + 1, "the descriptors to be closed")


def test_ranks_still_start_after_the_programs_were_replaced(cluster):
    installed = cluster.folder / "bin"
    shutil.copytree(BIN, installed)
    cluster.start_head()
    flags = ["--node-name", "n1", "--num-cpus", "1", "--address", cluster.address]
    libraries = {"LD_LIBRARY_PATH": BUILD / "lib"}
    cluster.spawn(installed / "gangway", "start", *flags, env=libraries).wait()
    shutil.rmtree(installed)
    assert cluster.run("run -- echo started").lines == ["started"]


def test_master_port_is_outside_the_ephemeral_range(cluster, node):
    first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    ports = {int(cluster.run("run -- printenv MASTER_PORT").stdout) for _ in range(3)}
    assert len(ports) == 3
    if first > 20000:
        assert not any(first <= port <= last for port in ports)
