"""docs/examples/train.py on real PyTorch, on three hosts: one would hide address faults."""

import re
import sys

import pytest

from harness import REPOSITORY, kill, nodes_of, processes, wait_until

pytestmark = pytest.mark.heavy

# Debian 13 builds PyTorch without libuv, and it must be told so under any launcher.
WITHOUT_LIBUV = ["--env", "USE_LIBUV=0"]
PROGRAM = [sys.executable, REPOSITORY / "docs/examples/train.py"]
TRAIN = [*WITHOUT_LIBUV, "--", *PROGRAM]
TRAINING_S = 120


def train_through(script):
    """The shell script has the program's command as its arguments."""
    return [*WITHOUT_LIBUV, "--", "sh", "-c", script, "sh", *PROGRAM]


@pytest.fixture(autouse=True)
def three_hosts(cluster, network):
    head, *others = network.add_hosts(3)
    cluster.start_head("--node-name n1 --num-cpus 4 --resources n1=1", host=head)
    for name, host in zip(("n2", "n3"), others):
        cluster.add_node(name, f"--resources {name}=1", host=host)


def check_trained(run):
    *_, last = run.wait(timeout=TRAINING_S).lines
    assert float(last.removeprefix("finished with loss ")) < 0.001


def ranks_of(job):
    """The environment of each running rank, by pid."""
    trainers = [p for p in processes.descendants() if p.cmdline()[:1] == [sys.executable]]
    environments = {process.pid: process.environ() for process in trainers}
    return {pid: env for pid, env in environments.items() if env["GANGWAY_JOB_ID"] == job["id"]}


def test_two_jobs_train_at_once_with_rank_0_on_the_head_and_off_it(cluster):
    runs = []
    for first in ("n1", "n2"):
        group = cluster.reserve(f"CPU=1,{first}=1 3:CPU=1 --strategy SPREAD")
        assert nodes_of(group)[0] == first
        assert set(nodes_of(group)) == {"n1", "n2", "n3"}
        options = ["--steps", 300, "--checkpoint", f"{first}.pt"]
        runs.append(cluster.background(f"run --group {group['id']}", *TRAIN, *options))
    for run in runs:
        check_trained(run)
        assert run.lines[0] == "4 ranks start after step 0"


def test_two_jobs_whose_rank_0_share_a_node_get_different_ports(cluster):
    train = train_through(
        'echo $MASTER_ADDR $MASTER_PORT >&2; until [ -e go ]; do sleep 0.1; done; exec "$@"'
    )
    runs = []
    for name in ("a", "b"):
        cluster.reserve(f"CPU=1,n3=0.5 CPU=1,n1=0.5 --name {name}")
        options = ["--steps", 300, "--checkpoint", name]
        runs.append(cluster.background(f"run --group {name} --name {name}", *train, *options))

    def meeting_points():
        return [point for run in runs for point in re.findall(r"(?m)^(\S+) (\d+)\n", run.stderr)]

    wait_until(lambda: len(meeting_points()) == 4, "every rank to start")
    addresses = [address for address, _ in set(meeting_points())]
    assert addresses == [cluster.nodes["n3"].host.address] * 2
    (cluster.work / "go").touch()
    for run in runs:
        check_trained(run)


def test_training_resumes_after_a_killed_rank_and_after_a_killed_agent(cluster):
    # Only the third attempt can finish, however late the others are killed.
    train = train_through('exec "$@" --steps $((GANGWAY_ATTEMPT < 2 ? 1000000 : 1000))')
    run = cluster.background("run -n 4 --strategy SPREAD --max-restarts 2 --name train", *train)

    def checkpointed(attempt):
        outputs = run.stdout.split("4 ranks start")[1:]
        return len(outputs) > attempt and "saved step" in outputs[attempt]

    wait_until(lambda: checkpointed(0), "the first checkpoint", TRAINING_S)
    job = cluster.job("train")
    assert set(nodes_of(job)) == {"n1", "n2", "n3"}
    kill(*(pid for pid, env in wait_until(lambda: ranks_of(job)).items() if env["RANK"] == "2"))
    wait_until(lambda: checkpointed(1), "a checkpoint of the second attempt", TRAINING_S)
    # The restart has left the node whose failure was heard of first, which may be any.
    lost = max(nodes_of(cluster.job("train")))
    assert lost != "n1"
    kill(cluster.nodes[lost].pid)

    check_trained(run)
    first, second, third = map(int, re.findall(r"4 ranks start after step (\d+)", run.stdout))
    assert 0 == first < second < third
    job = cluster.job("train")
    assert (job["state"], job["attempt"]) == ("SUCCEEDED", 2)
    assert lost not in nodes_of(job)
