"""A real PyTorch job meets four kinds of fault, and nobody helps it."""

import sys
from pathlib import Path

import pytest

from harness import freeze, kill, nodes_of, wait_until
from harness.gpus import add_gpu_node

pytestmark = pytest.mark.heavy

PROGRAM = Path(__file__).parent / "programs/long_training.py"
RUN = "run -n 3 --gpus 1 --strategy STRICT_SPREAD --env USE_LIBUV=0"
HEALING = "--max-restarts 8 --hang-timeout 5s --grace 1s --name train"
PATIENCE_S = 120
OUTLASTING_LINES = 25  # at ten a second: a node that answers late makes its rank's last seem later


def set_limit(folder, step):
    folder.mkdir(exist_ok=True)
    (folder / "next").write_text(str(step))
    (folder / "next").replace(folder / "limit")


def weights_of(run):
    (weights,) = {line for line in run.wait(timeout=PATIENCE_S).lines if "weights" in line}
    return weights


def test_training_ends_with_the_weights_of_an_undisturbed_run(cluster, network):
    head, *hosts = network.add_hosts(6)
    cluster.start_head(host=head)
    gpus = {}
    for name, host in zip(["broken", "n1", "n2", "n3", "n4"], hosts):
        flags = "--env PYTHONHOME=/nowhere" if name == "broken" else ""
        gpus[name] = add_gpu_node(cluster, name, "HH", flags, host=host)

    folder = cluster.work / "disturbed"
    set_limit(folder, 25)
    run = cluster.background(f"{RUN} {HEALING} --", sys.executable, PROGRAM, folder)

    def idle_at(step):
        """Returns rank 1, when all three have come that far."""
        lines = "job logs train --tail 1"
        wait_until(
            lambda: cluster.run(lines, code=None).stdout.count(f"idle at {step}") == 3,
            f"step {step}",
            PATIENCE_S,
        )
        wait_until(lambda: cluster.job("train")["ranks"][1]["pid"], "its process id")
        return cluster.job("train")["ranks"][1]

    def go_on(step):
        wait_until(lambda: cluster.job("train")["attempt"] > attempt, "a restart", PATIENCE_S)
        set_limit(folder, step)

    rank = idle_at(25)
    attempt = cluster.job("train")["attempt"]
    gpus[rank["node"]].xid(int(rank["devices"]["GPU"][0]), 79)
    go_on(45)

    rank = idle_at(45)
    attempt = cluster.job("train")["attempt"]
    kill(cluster.nodes[rank["node"]].pid)
    go_on(65)

    def lines_of(rank):
        return len(cluster.run("job logs train --rank", rank).lines)

    frozen = idle_at(65)
    freeze(frozen["pid"])
    enough = {rank: lines_of(rank) + OUTLASTING_LINES for rank in (0, 2)}
    wait_until(lambda: all(lines_of(rank) >= enough[rank] for rank in enough), "the others' lines")
    set_limit(folder, 0)

    disturbed = weights_of(run)
    job = cluster.job("train")
    outcomes = "\n".join(attempt["outcome"] for attempt in job["attempts"])
    assert "broken" in job["attempts"][0]["nodes"] and "broken" not in nodes_of(job)
    assert "Xid 79" in outcomes and "its agent was killed" in outcomes
    assert f"rank 1 on node {frozen['node']} fell silent first" in outcomes

    set_limit(cluster.work / "undisturbed", 0)
    selector = "--selector gangway/node=!broken --"
    calm = cluster.background(f"{RUN} {selector}", sys.executable, PROGRAM, "undisturbed")
    assert weights_of(calm) == disturbed
