"""`gangway restart`: the daemons become the installed programs, and their ranks run on."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import psutil
import pytest

from harness import BIN, BUILD, Ranks, alive, files_under, frozen, holds_for, kill, wait_until
from harness.tools import write_program

NEXT_RELEASE = BUILD / "tests/next-release"
PROGRAMS = [f"gangway{end}" for end in ("", "-agent", "-coordinator", "-mpi", "-supervisor")]


class Installation:
    """A folder of programs that a test can replace, as a package manager would."""

    def __init__(self, cluster, name="installed"):
        self.cluster = cluster
        self.folder = cluster.folder / name
        self.folder.mkdir()
        for program in PROGRAMS:
            shutil.copy(BIN / program, self.folder)

    def install(self, source):
        (self.folder / source.name).unlink()
        shutil.copy(source, self.folder)

    def install_script(self, name, script):
        (self.folder / name).unlink(missing_ok=True)
        write_program(self.folder / name, script)

    def restart(self, *flags, code=0):
        __tracebackhide__ = True
        return self.cluster.spawn(self.folder / "gangway", "restart", *flags).wait(code)

    def runs(self, name, *pids):
        file = (self.folder / name).stat()
        return all(os.path.samestat(os.stat(f"/proc/{pid}/exe"), file) for pid in pids)


@pytest.fixture
def installed(cluster):
    return Installation(cluster)


@pytest.fixture
def node(cluster):
    cluster.start_head()
    return cluster.add_node("n1", gpus=2)


def places(view):
    return [(part["node_id"], part["devices"]) for part in view["bundles"]]


def supervisor_of(rank):
    return psutil.Process(rank.pid).ppid()


def install_agent_that_waits(installed):
    """It passes its trial. Then it makes the file "between", and takes over once that is gone."""
    between = installed.cluster.work / "between"
    real = installed.folder / "real"
    (installed.folder / "gangway-agent").rename(real)
    installed.install_script(
        "gangway-agent",
        f"""exec /usr/bin/python3 -IS -c '
import os, time
if os.getsid(0) != os.getpid():
    open("{between}", "w").close()
    while os.path.exists("{between}"):
        time.sleep(0.01)
os.execv("{real}", ["gangway-agent"])'""",
    )
    return between


@pytest.mark.sanitized
def test_a_head_and_its_node_become_the_installed_programs_and_nothing_moves(cluster, installed):
    started = cluster.start_head("--node-name n1 --num-cpus 8 --num-gpus 2 --fresh --env A=kept")
    node = cluster.nodes["n1"]
    group = cluster.reserve("--name held 2:CPU=1,GPU=0.5")
    ranks = Ranks(cluster)
    job = cluster.submit("-n 2 --gpus 0.5", *ranks.command)
    before = ranks.wait_started(2)
    node_id = cluster.node("n1")["id"]

    assert installed.restart("--json").json() == {"nodes": ["n1"], "coordinator": True}
    assert installed.runs("gangway-agent", node.pid, node.sentinel_pid)
    assert installed.runs("gangway-coordinator", cluster.coordinator_pid)
    assert {psutil.Process(pid).name() for pid in (node.pid, node.sentinel_pid)} == {
        "gangway-agent"
    }
    view = cluster.node("n1")
    assert (view["id"], view["state"]) == (node_id, "ALIVE")
    assert places(cluster.group("held")) == places(group)
    assert ranks.running() == before
    cluster.check_books()
    assert cluster.run("run -- printenv A").lines == ["kept"]
    assert started["metrics_url"].removesuffix("metrics") in cluster.run("dashboard").stdout

    ranks.finish()
    cluster.wait_for("job", job, "SUCCEEDED", attempt=0)
    cluster.run("group remove held")
    cluster.check_all_free()
    assert cluster.json("stop") == {"nodes": ["n1"], "coordinator": True}


@pytest.mark.sanitized
def test_no_line_of_input_or_output_is_lost_or_repeated(cluster, node):
    run = cluster.background("run -- sh -c", "cat; exit 7", stdin=subprocess.PIPE)
    lines = [f"{number:0100}" for number in range(6000)]
    for start in range(0, len(lines), 1000):
        run.process.stdin.write("".join(f"{line}\n" for line in lines[start:][:1000]).encode())
        run.process.stdin.flush()
        wait_until(lambda: run.stdout, "the rank to echo")
        if start == 0:
            at_start = run.stderr  # if that was slow, it has said what it waited for
        cluster.run("restart --nodes-only")
    run.process.stdin.close()
    assert run.wait(7).lines == lines
    assert "gangway:" not in run.stderr.removeprefix(at_start).replace("gangway: job", "")


@pytest.mark.sanitized
def test_what_happens_to_ranks_between_the_two_programs_is_reported(cluster, node, installed):
    ends = Ranks(cluster, "ends", setup="trap 'echo last words; echo why >&2; exit 9' EXIT")
    loses = Ranks(cluster, "loses")
    run = cluster.background("run --name ends", *ends.command)
    cluster.submit("--name loses", *loses.command)
    (ending,), (lost,) = ends.wait_started(), loses.wait_started()
    between = install_agent_that_waits(installed)
    restart = cluster.spawn(installed.folder / "gangway", "restart", "--nodes-only")
    wait_until(between.exists, "the agent to be between programs")
    assert "under way" in cluster.run("restart --nodes-only", code=1).stderr

    supervisor = supervisor_of(ending)
    ends.finish()
    wait_until(lambda: not alive(supervisor), "the rank to end")
    kill(supervisor_of(lost))
    between.unlink()
    restart.wait()
    assert run.wait(9).lines == ["last words"] and "why" in run.stderr
    assert (
        "supervisor was killed by signal 9" in cluster.wait_for("job", "loses", "FAILED")["reason"]
    )
    cluster.check_all_free()


@pytest.mark.sanitized
def test_jobs_that_start_print_and_end_amid_restarts_lose_nothing(cluster, node):
    cluster.add_node("n2")
    script = "seq 2000; sleep 0.0$RANK; seq 2001 4000; [ $RANK = 0 ] || sleep 0.1"
    loop = (
        'for i in 1 2 3 4 5 6; do gangway run -n 4 --ranks-per-node 2 -- sh -c "$0" || exit; done'
    )
    jobs = cluster.spawn("sh", "-c", loop, script)
    pauses = random.Random(17)
    while jobs.code is None:
        cluster.run("restart --nodes-only")
        time.sleep(pauses.uniform(0, 0.2))
    printed = Counter(line.split()[-1] for line in jobs.wait().lines)
    assert printed == {str(number): 6 * 4 for number in range(1, 4001)}
    cluster.check_all_free()


def test_a_stop_between_the_two_programs_is_heeded(cluster, node, installed):
    between = install_agent_that_waits(installed)
    restart = cluster.spawn(installed.folder / "gangway", "restart", "--nodes-only")
    wait_until(between.exists, "the agent to be between programs")
    os.kill(node.sentinel_pid, signal.SIGTERM)
    between.unlink()
    cluster.wait_for("node", "n1", "DEAD")
    wait_until(lambda: not alive(node.sentinel_pid), "the node to end")
    restart.wait(None)


def test_a_fence_is_still_renewed_and_still_falls(cluster, node):
    ranks = Ranks(cluster)
    cluster.submit("--max-restarts 1 --fence-after 7s --grace 0s", *ranks.command)
    before = ranks.wait_started()
    cluster.run("restart")
    holds_for(7.5, lambda: ranks.running() == before, "the fenced rank's life")
    with frozen(cluster.coordinator_pid):
        wait_until(lambda: not ranks.running(), "the fence to fall")
    ranks.wait_started(attempt=1)


@pytest.mark.parametrize("victim", ["pid", "sentinel_pid"])
def test_a_restarted_node_that_is_killed_is_still_a_dead_node(cluster, node, victim):
    ranks = Ranks(cluster)
    cluster.reserve("--name held GPU=1")
    cluster.submit("", *ranks.command)
    ranks.wait_started()
    cluster.run("restart --node-name n1")
    cluster.add_node("n2", gpus=2)
    kill(getattr(node, victim))
    cluster.wait_for("node", "n1", "DEAD", timeout=20)
    assert not ranks.running()
    assert cluster.wait_for("group", "held", "CREATED")["bundles"][0]["node"] == "n2"


@pytest.mark.sanitized
def test_a_program_that_cannot_take_over_costs_no_rank(cluster, node, installed):
    ranks = Ranks(cluster)
    job = cluster.submit("", *ranks.command)
    before = ranks.wait_started()
    agent = installed.folder / "gangway-agent"
    supervisor = installed.folder / "gangway-supervisor"

    def refused(cause):
        __tracebackhide__ = True
        assert cause in installed.restart("--nodes-only", code=1).stderr
        # The refusal is sent just before the earlier program is executed.
        wait_until(lambda: os.path.samefile(f"/proc/{node.pid}/exe", BIN / "gangway-agent"))
        assert cluster.run("run -- echo new").lines == ["new"]

    # It passes its trial, and the installation breaks before it takes over.
    real = agent.rename(installed.folder / "real")
    tried = installed.folder / "tried"
    script = f"! [ -e {tried} ] || rm {supervisor}; touch {tried}; exec {real}"
    installed.install_script(agent.name, script)
    refused("could not take over: cannot run")
    real.rename(agent)
    refused("cannot take over: cannot run")
    agent.write_bytes(agent.read_bytes()[:100])
    refused("Exec format error")
    for script, cause in {
        "exit 0": "only exited, with code 0",
        "echo libx.so is missing >&2; exit 127": "libx.so is missing",
        "kill -KILL $$": "killed by signal 9",
    }.items():
        installed.install_script(agent.name, script)
        refused(cause)
    agent.unlink()
    refused("No such file")

    assert ranks.running() == before
    cluster.run("restart --nodes-only")
    ranks.finish()
    cluster.wait_for("job", job, "SUCCEEDED")


@pytest.mark.sanitized
def test_a_program_that_crashes_as_it_takes_over_costs_no_rank(cluster, node, installed):
    ranks = Ranks(cluster)
    job = cluster.submit("", *ranks.command)
    before = ranks.wait_started()
    # A program that takes over opens the log, and waits there for this pipe to be read.
    log = node.folder / "agent.log"
    kept = log.rename(node.folder / "kept")
    os.mkfifo(log)
    restart = cluster.spawn(installed.folder / "gangway", "restart", "--nodes-only")

    def handles_crashes():
        caught = re.search(r"SigCgt:\s(\w+)", Path(f"/proc/{node.pid}/status").read_text())[1]
        return int(caught, 16) >> (signal.SIGABRT - 1) & 1

    wait_until(handles_crashes, "the new program to begin")
    os.kill(node.pid, signal.SIGABRT)
    wait_until(lambda: not installed.runs("gangway-agent", node.pid), "the earlier one to be back")
    reader = os.open(log, os.O_RDONLY | os.O_NONBLOCK)
    kept.rename(log)
    assert "the new program crashed" in restart.wait(1).stderr
    os.close(reader)
    assert ranks.running() == before
    assert cluster.run("run -- echo new").lines == ["new"]
    ranks.finish()
    cluster.wait_for("job", job, "SUCCEEDED")


def test_a_program_that_hangs_is_given_up_while_the_node_serves(cluster, node, installed):
    installed.install_script("gangway-agent", f"echo $$ >{cluster.work}/trial; exec sleep 600")
    restart = cluster.spawn(installed.folder / "gangway", "restart", "--nodes-only")
    trial = cluster.work / "trial"
    pid = int(wait_until(lambda: trial.exists() and trial.read_text(), "the trial"))
    assert cluster.run("run -- echo served").lines == ["served"] and alive(pid)
    assert "did not get ready" in restart.wait(1).stderr
    wait_until(lambda: not alive(pid), "the trial to be killed")


def test_a_coordinator_that_cannot_take_over_returns_to_the_earlier_one(cluster, node, installed):
    cluster.reserve("--name held CPU=1")
    # A trial opens no log, so this one passes it.
    program = installed.folder / "gangway-coordinator"
    program.write_bytes(program.read_bytes().replace(b"coordinator.log", b"no-such/dir.log"))
    assert "could not take over: cannot open" in installed.restart(code=1).stderr
    cluster.wait_for("node", "n1", "ALIVE")
    assert cluster.group("held")["state"] == "CREATED"
    assert os.path.samefile(f"/proc/{cluster.coordinator_pid}/exe", BIN / "gangway-coordinator")
    assert not installed.runs("gangway-agent", node.pid)


def test_the_dashboards_port_is_never_free_for_another_program_to_take(cluster, installed):
    port = urlsplit(cluster.start_head("--dashboard-port 0")["metrics_url"]).port

    def listening_socket():
        connections = psutil.Process(cluster.coordinator_pid).connections()
        [listener] = [c for c in connections if c.status == "LISTEN" and c.laddr.port == port]
        return os.readlink(f"/proc/{cluster.coordinator_pid}/fd/{listener.fd}")

    before = listening_socket()
    installed.restart()
    assert installed.runs("gangway-coordinator", cluster.coordinator_pid)
    assert listening_socket() == before
    with urlopen(f"http://127.0.0.1:{port}/metrics") as metrics:
        assert b"gangway_" in metrics.read()


def test_ranks_of_two_releases_run_side_by_side(cluster, node, installed):
    program = "trap 'echo signalled' USR1; trap 'echo stopped; exit 3' TERM"
    old, new = Ranks(cluster, "old", program), Ranks(cluster, "new", program)
    runs = {"old": cluster.background("run --name old", *old.command)}
    (old_rank,) = old.wait_started()
    for name in ("gangway-agent", "gangway-supervisor"):
        installed.install(NEXT_RELEASE / name)
    installed.restart()
    runs["new"] = cluster.background("run --name new", *new.command)
    (new_rank,) = new.wait_started()
    assert installed.runs("gangway-supervisor", supervisor_of(new_rank))
    assert not installed.runs("gangway-supervisor", supervisor_of(old_rank))
    for name, run in runs.items():
        cluster.run("job signal", name, "USR1")
        wait_until(lambda run=run: run.lines == ["signalled"], f"{name} to get its signal")

    assert "too new for it" in cluster.run("restart --nodes-only", code=1).stderr
    new.finish()
    runs["new"].wait()
    cluster.run("restart --nodes-only")
    cluster.run("job cancel old")
    assert runs["old"].wait(None).lines == ["signalled", "stopped"]


def test_a_node_follows_its_head_to_a_new_address_and_to_no_other(cluster, new_cluster, node):
    ranks = Ranks(cluster)
    job = cluster.submit("", *ranks.command)
    before = ranks.wait_started()
    node_id = cluster.node("n1")["id"]
    other = new_cluster()
    other.start_head("--token-file", cluster.home / "token")
    assert (
        "another cluster"
        in cluster.run("restart --nodes-only --address", other.address, code=1).stderr
    )
    other.run("stop")
    assert (
        other.address in cluster.run("restart --nodes-only --address", other.address, code=1).stderr
    )
    assert cluster.node("n1")["state"] == "ALIVE"

    cluster.run("stop --coordinator-only")
    log = node.folder / "agent.log"
    wait_until(lambda: "lost the connection" in log.read_text(), "the agent to notice")
    assert "has not rejoined yet" in cluster.run("restart").stderr
    address = cluster.address.replace("127.0.0.1", "127.0.0.2")
    cluster.run("start --head --bind 127.0.0.2")
    assert cluster.run("restart --node-name n1 --address", address).stderr == ""
    view = cluster.node("n1")
    assert (view["id"], view["state"], ranks.running()) == (node_id, "ALIVE", before)
    assert cluster.run("run -- printenv GANGWAY_ADDRESS").lines == [address]
    ranks.finish()
    cluster.wait_for("job", job, "SUCCEEDED")
    # The sentinel's goodbye finds the head too.
    kill(node.pid)
    cluster.wait_for("node", "n1", "DEAD", timeout=20)


def test_restarts_leak_nothing_to_the_daemons_or_to_ranks(cluster):
    def what_a_rank_gets():
        script = "ls /proc/self/fd; grep ^Sig[BI] /proc/self/status; env | cut -d= -f1 | sort"
        return cluster.run("run -- sh -c", script).lines

    def files(*pids):
        """Their connections come and go, and are left out."""
        links = (link for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir())
        found = Counter(os.path.realpath(link) for link in links)
        return Counter({path: n for path, n in found.items() if not path.startswith("/proc/")})

    cluster.start_head()
    node = cluster.add_node("n1")
    cluster.occupy("-n 2")
    before = what_a_rank_gets()
    daemons = node.pid, node.sentinel_pid, cluster.coordinator_pid
    held = wait_until(lambda: files(*daemons), "a look in which no connection ends")
    for _ in range(3):
        cluster.run("restart")
    wait_until(lambda: files(*daemons) <= held, "the daemons to hold no more than they did")
    assert what_a_rank_gets() == before


def test_the_limit_on_output_still_counts_what_ended_before(cluster):
    cluster.start_head()
    node = cluster.add_node("n1", "--output-limit 1M")
    for _ in range(4):
        cluster.run("run -- seq 100000")
        cluster.run("restart --nodes-only")
    kept = sum(path.stat().st_size for path in files_under(node.folder / "output"))
    assert 500_000 < kept <= 1 << 20


def test_it_says_what_it_cannot_restart(cluster):
    assert "nothing to restart" in cluster.run("restart", code=1).stderr
    cluster.start_head()
    assert "no node 'n9'" in cluster.run("restart --node-name n9", code=1).stderr
    assert "none runs here" in cluster.run("restart --address head", code=2).stderr
    cluster.run("restart --address head:port", code=2)
    (cluster.home / "coordinator/store.db").rename(cluster.work / "moved")
    assert "runs on as it was" in cluster.run("restart", code=1).stderr
    assert alive(cluster.coordinator_pid)


def test_the_python_path_stays_in_the_installation_when_pip_moves_the_agent(cluster, installed):
    shutil.copytree(BUILD / "share", cluster.folder / "share")
    cluster.start_head()
    for name in "n1", "n2":
        flags = "--node-name", name, "--num-cpus", 1, "--num-gpus", 2, "--address", cluster.address
        cluster.spawn(installed.folder / "gangway", "start", *flags).wait()
    stash = cluster.folder / "tmp/pip-uninstall"
    stash.mkdir(parents=True)
    (installed.folder / "gangway-agent").rename(stash / "gangway-agent")
    show = "run -n 2 --ranks-per-node 1 --gpus 2 -- printenv PYTHONPATH"
    assert cluster.run(show).lines == [f"{cluster.folder}/share/gangway/python"] * 2

    for folder in cluster.folder, cluster.folder / "share/gangway/python":
        folder.chmod(0o1777)
        assert f"{folder}, where anybody can put code" in cluster.run(show, code=126).stderr
        folder.chmod(0o755)
