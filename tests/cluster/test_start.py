"""`start`, `stop`, `connect` and `token`."""

import os
import signal
import socket
import stat
import time

import psutil
import pytest

from harness import alive, freeze, kill, wait_until
from harness.processes import descendants, listening

HEAD = "start --head --bind 127.0.0.1"
SMALL = "--num-cpus 2 --num-gpus 0 --memory 1G"
WRONG_TOKEN = {"GANGWAY_TOKEN": "f" * 64}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def saved(cluster):
    return [(cluster.home / name).read_text() for name in ("address", "token")]


def states(cluster):
    return {node["name"]: node["state"] for node in cluster.json("node list")}


@pytest.fixture
def held_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder


def port_of(holder):
    return holder.getsockname()[1]


@pytest.mark.sanitized
def test_a_head_starts_alive_and_stops_whole(cluster):
    started = cluster.json(f"{HEAD} --port 0 {SMALL}")
    assert started.keys() == {"address", "node", "coordinator_pid", "agent_pid", "metrics_url"}
    assert started["node"] == socket.gethostname()
    assert alive(started["coordinator_pid"]) and alive(started["agent_pid"])
    assert states(cluster) == {started["node"]: "ALIVE"}
    assert cluster.json("stop") == {"nodes": [started["node"]], "coordinator": True}
    assert not descendants()
    assert "Nothing to stop" in cluster.run("stop").stdout


def test_the_token_is_private(cluster):
    started = cluster.run(f"{HEAD} --port 0 --node-name n1 {SMALL}", umask=0)
    token = cluster.run("token").stdout.strip()
    assert len(token) >= 32
    assert token not in started.stdout + started.stderr
    cluster.run(f"start --address auto --node-name n2 {SMALL}", env={"GANGWAY_TOKEN": token})
    for process in descendants():
        assert token not in str(process.cmdline()) + str(process.environ())
    freeze(*(process.pid for process in descendants()))  # or a draft could go while it is read
    for path in [cluster.home, *cluster.home.rglob("*")]:
        assert mode(path) & 0o077 == 0, path
        assert path.is_dir() or (token.encode() in path.read_bytes()) == (path.name == "token")


def test_ranks_reach_the_cluster_whatever_token_the_home_holds(cluster):
    cluster.start_head()
    elsewhere = cluster.folder / "elsewhere"
    cluster.add_node("n1", env={"GANGWAY_HOME": elsewhere})
    (elsewhere / "token").write_text(WRONG_TOKEN["GANGWAY_TOKEN"])
    assert "n1" in cluster.run("run -- gangway node list").stdout


def test_many_making_the_token_at_once_get_the_same(cluster):
    commands = [cluster.background("token --create") for _ in range(12)]
    assert len({command.wait().stdout for command in commands}) == 1
    assert [path.name for path in cluster.home.iterdir()] == ["token"]


def test_a_head_refuses_a_token_that_could_be_guessed(cluster):
    refused = cluster.run(f"{HEAD} --port 0", env={"GANGWAY_TOKEN": "secret"}, code=2)
    assert "guessed" in refused.stderr


def test_node_flags_are_believed(cluster):
    cluster.start_head()
    flags = "--resources cpu=3,licence=0.5 --devices TPU=a,b --labels rack=r1"
    cluster.add_node("n1", flags, "--node-ip-address", "127.0.0.9", cpus=None, gpus=2, memory="1K")
    node = cluster.node("n1")
    assert node["total"] == {"CPU": 3, "GPU": 2, "TPU": 2, "licence": 0.5, "memory": 1024}
    assert node["labels"] == {"rack": "r1", "gangway/node": "n1"}
    assert node["address"] == "127.0.0.9"


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--address 127.0.0.1", "--head"),
        ("--port 65536", "--port"),
        ("--node-timeout 1ms", "--node-timeout"),
        ("--no-agent --num-cpus 1", "--no-agent"),
        ("--num-gpus 1.5", "whole"),
        ("--num-gpus 2000", "1024"),
        ("--num-cpus 1 --resources CPU=2", "twice"),
        ("--num-gpus 1 --devices GPU=0,1", "--num-gpus"),
        ("--num-cpus 1 --devices cpu=0,1", "--num-cpus"),
        ("--node-name ../up", "--node-name"),
        ("--node-ip-address 127.0.0.1:80", "without a port"),
        ("--labels gangway/node=x", "gangway/node"),
        ("--env NOVALUE", "NAME=VALUE"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_made(cluster, flags, named):
    assert named in cluster.run(f"{HEAD} {flags}", code=2).stderr
    assert not cluster.home.exists()


def test_start_needs_to_know_what_to_start(cluster):
    assert "--head" in cluster.run("start", code=2).stderr
    assert "--head" in cluster.run("start --address 127.0.0.1 --fresh", code=2).stderr


@pytest.mark.sanitized
def test_a_busy_port_fails_and_changes_nothing(cluster, held_port):
    cluster.start_head()
    group = cluster.create("CPU=1")
    cluster.run("stop")
    before = saved(cluster)
    held_port.listen()
    refused = cluster.run(f"{HEAD} --fresh --port {port_of(held_port)}", env=WRONG_TOKEN, code=1)
    assert "--port" in refused.stderr
    assert not descendants()
    assert saved(cluster) == before
    assert cluster.json(f"{HEAD} --no-agent")["address"] == cluster.address
    assert cluster.group(group["id"])["state"] == "PENDING"


@pytest.mark.sanitized
def test_a_wrong_token_fails_and_keeps_the_saved_one(cluster):
    cluster.start_head()
    before = saved(cluster)
    address = cluster.address.replace("127.0.0.1", "localhost")
    for command in f"start {SMALL} --address", "connect":
        assert "token" in cluster.run(command, address, env=WRONG_TOKEN, code=3).stderr
    assert saved(cluster) == before
    assert [process.pid for process in descendants()] == [cluster.coordinator_pid]


def test_a_running_heads_token_is_not_replaced_by_another_clusters(new_cluster):
    ours, theirs = new_cluster(), new_cluster()
    ours.start_head()
    theirs.start_head()
    before = saved(ours)
    for command in f"start {SMALL} --address", "connect":
        refused = ours.run(command, theirs.address, "--token-file", theirs.home / "token", code=1)
        assert "GANGWAY_HOME" in refused.stderr
    assert saved(ours) == before


def test_a_head_whose_node_is_refused_stops_its_coordinator(cluster):
    cluster.start_head()
    cluster.add_node("n1", env={"GANGWAY_HOME": cluster.folder / "elsewhere"})
    cluster.run("stop --coordinator-only")
    before = set(descendants())
    assert "n1" in cluster.run(f"{HEAD} --node-name n1 {SMALL}", code=1).stderr
    assert set(descendants()) == before


def test_a_node_waits_for_a_head_that_is_not_up_yet(cluster):
    cluster.start_head()
    cluster.run("stop")
    joining = cluster.background(f"start --address auto --node-name n1 {SMALL}")
    wait_until((cluster.home / "nodes/n1/agent.log").exists, "the agent to start")
    cluster.restart_head()
    joining.wait()
    assert states(cluster) == {"n1": "ALIVE"}


@pytest.mark.long
def test_a_node_gives_up_on_an_absent_head_after_a_minute(cluster, held_port):
    line = f"start --address 127.0.0.1:{port_of(held_port)} --node-name n1 {SMALL}"
    failed = cluster.run(line, env=WRONG_TOKEN, code=3)
    assert "within 60 s" in failed.stderr
    assert "refused" in failed.stderr
    assert not descendants()
    assert not (cluster.home / "address").exists()


def test_an_interrupted_start_leaves_nothing(cluster, held_port):
    address = f"127.0.0.1:{port_of(held_port)}"
    joining = cluster.background(f"start --address {address} --node-name n1", env=WRONG_TOKEN)
    wait_until((cluster.home / "nodes/n1/agent.log").exists, "the agent to start")
    joining.signal(signal.SIGINT)
    joining.wait(code=130)
    assert not descendants()
    assert not (cluster.home / "token").exists()


def test_a_running_node_is_not_started_twice(cluster):
    cluster.start_head()
    node = cluster.add_node("n1")
    assert "--node-name" in cluster.run("start --address auto --node-name n1", code=1).stderr
    assert alive(node.pid)


@pytest.mark.sanitized
@pytest.mark.parametrize("port", ["", "--port 0"])
def test_a_restarted_head_keeps_its_port_and_its_running_agent(cluster, port):
    first = cluster.start_head(f"--node-name n1 {SMALL}")
    cluster.kill_coordinator()
    second = cluster.json(f"{HEAD} {port} --node-name n1 {SMALL}")
    assert (second["address"], second["agent_pid"]) == (first["address"], first["agent_pid"])
    assert states(cluster) == {"n1": "ALIVE"}


def test_a_data_dir_is_found_again_without_being_named(cluster):
    cluster.start_head(f"--node-name n1 {SMALL} --data-dir data")
    group = cluster.reserve("CPU=1")
    assert (cluster.work / "data/coordinator/store.db").exists()
    assert (cluster.work / "data/nodes/n1/agent.log").exists()
    cluster.run("stop")
    assert not descendants()
    cluster.run(f"{HEAD} --node-name n1 {SMALL}")
    cluster.wait_for("group", group["id"], "CREATED")
    assert not (cluster.home / "coordinator").exists()


@pytest.mark.sanitized
def test_stop_lists_running_ranks_and_needs_force(cluster):
    cluster.start_head()
    nodes = cluster.add_nodes(2)
    job = cluster.submit("--selector gangway/node=n1 -- sh -c", "touch started; exec sleep 600")
    wait_until((cluster.work / "started").exists, "the rank to start")
    refused = cluster.run("stop", code=1)
    assert f"node n1 runs rank 0 of job {job}" in refused.stderr
    assert "--force" in refused.stderr
    assert "--force" in cluster.run("stop --cluster", code=1).stderr
    assert states(cluster) == {"n1": "ALIVE", "n2": "ALIVE"}

    cluster.run("stop --node-name n2")
    assert not alive(nodes[1].pid)
    assert states(cluster) == {"n1": "ALIVE", "n2": "DEAD"}
    cluster.run("stop --coordinator-only")
    cluster.restart_head()
    cluster.wait_for("node", "n1", "ALIVE")
    assert cluster.job(job)["state"] == "RUNNING"

    cluster.run("stop --force")
    assert not descendants()
    cluster.restart_head()
    assert states(cluster) == {"n1": "DEAD", "n2": "DEAD"}, "the goodbye came before the end"


def test_stop_ends_suspended_daemons(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    freeze(cluster.nodes["n1"].pid, cluster.coordinator_pid)
    cluster.run("stop")
    assert not descendants()


@pytest.mark.sanitized
def test_stop_cluster_ends_an_attached_run(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    run = cluster.background("run -- sh -c", "echo up; exec sleep 600")
    wait_until(lambda: run.stdout, "the rank to start")
    cluster.run("stop --cluster --force")
    assert "the cluster was stopped" in run.wait(125).stderr


@pytest.mark.sanitized
def test_stop_cluster_reaches_nodes_of_other_homes(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    cluster.add_node("n2", env={"GANGWAY_HOME": cluster.folder / "elsewhere"})
    assert cluster.json("stop --cluster") == {"nodes": ["n1"], "coordinator": True}
    wait_until(lambda: not descendants(), "the other home's node to end")


def test_stop_signals_neither_a_recycled_pid_nor_another_machines(cluster):
    cluster.start_head()
    record = cluster.home / "coordinator/holder.pid"
    pid, identity, host = record.read_text().split()
    # Processes are told apart by the clock tick in which they began.
    next_tick = (int(identity.rpartition("/")[2]) + 1) / os.sysconf("SC_CLK_TCK")
    wait_until(lambda: time.clock_gettime(time.CLOCK_BOOTTIME) > next_tick)
    bystander = cluster.spawn("sleep", "600")
    for line in f"{bystander.pid} {identity} {host}", f"{pid} {'0' * 8}{identity[8:]} other":
        record.write_text(line)
        assert "Nothing to stop" in cluster.run("stop").stdout
    assert alive(bystander.pid) and alive(cluster.coordinator_pid)


def start_blocking(cluster, **options):
    line = f"{HEAD} --port 0 --node-name n1 {SMALL} --block --json"
    command = cluster.background(line, **options)
    wait_until(lambda: command.stdout.endswith("}\n"), "the head to be ready")
    return command


@pytest.mark.sanitized
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, None])
def test_block_ends_with_its_daemons(cluster, number):
    command = start_blocking(cluster)
    assert psutil.Process(command.json()["coordinator_pid"]).ppid() == command.pid
    if number:
        command.signal(number)
    else:
        cluster.run("stop")
    command.wait()
    assert not descendants()
    assert "is ready" in command.stderr


def test_block_and_its_daemons_outlive_a_signal_that_is_meant_for_jobs(cluster):
    command = start_blocking(cluster, start_new_session=True)
    for number in signal.SIGUSR1, signal.SIGUSR2:
        os.killpg(command.pid, number)
    cluster.run("run -- true")
    assert command.code is None


@pytest.mark.sanitized
def test_a_head_that_crashed_comes_back_with_all_its_settings(cluster):
    first = cluster.json(f"{HEAD} --port 0 --no-agent --dashboard-port 0 --node-timeout 7s")
    addresses = listening(first["coordinator_pid"])
    kill(first["coordinator_pid"])
    command = cluster.run("start --head --json")
    assert listening(command.json()["coordinator_pid"]) == addresses
    assert command.json()["agent_pid"] is None
    assert "--node-timeout 7s" in command.stderr


def test_a_heads_settings_last_until_others_are_given(cluster):
    def restart(flags):
        cluster.run("stop")
        told = cluster.run("start --head", *flags.split()).stderr
        return told, [node for node in cluster.json("node list") if node["state"] != "DEAD"]

    cluster.run(f"{HEAD} --port 0 --no-agent")
    restart(f"--node-name n1 {SMALL} --labels rack=r1 --env KEY=swordfish")
    told, [node] = restart("--num-cpus 3")
    assert (node["name"], node["total"]["CPU"], node["labels"]["rack"]) == ("n1", 3, "r1")
    assert "--bind 127.0.0.1" in told and "--env KEY" in told and "swordfish" not in told
    told, [node] = restart("--forget-settings --bind 127.0.0.1 --node-name n1")
    assert "rack" not in node["labels"]
    assert restart("--no-agent")[1] == []
    assert len(restart("--agent")[1]) == 1

    (cluster.home / "coordinator/settings").write_text("bind=127.0")
    assert "damaged" in cluster.run("start --head", code=1).stderr


def test_block_fails_with_its_coordinator_and_leaves_the_agent(cluster):
    command = start_blocking(cluster)
    kill(command.json()["coordinator_pid"])
    command.wait(code=1)
    assert alive(command.json()["agent_pid"])


@pytest.mark.sanitized
def test_connect_saves_the_address_and_the_token(cluster):
    cluster.start_head()
    laptop = {"GANGWAY_HOME": cluster.folder / "laptop"}
    cluster.run("token", env=laptop, code=3)
    token = cluster.run("token").stdout
    cluster.run("connect --token-file -", cluster.address, input=token, env=laptop)
    assert cluster.run("token", env=laptop).stdout == token
    assert cluster.json("node list", env=laptop) == []


def test_a_full_log_is_rotated(cluster):
    cluster.start_head()
    log = cluster.home / "coordinator" / "coordinator.log"
    with log.open("ab") as file:
        file.truncate(16 << 20)
    cluster.create("CPU=1 --name after-rotation")
    assert "after-rotation is PENDING" in log.read_text()
    assert log.stat().st_size < 4096
    assert log.with_name("coordinator.log.1").stat().st_size == 16 << 20
