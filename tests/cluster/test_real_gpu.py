"""The machine's first GPU, through the real NVML and CUDA. It must be idle, and is not reset.

GANGWAY_CUDA_PYTHON names a Python that has PyTorch for CUDA and the frameworks. Run these one at a
time. One of them makes the driver log the Xid of a faulty program.
"""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import holds_for, kill, wait_until
from harness.processes import descendants

PYTHON = os.environ.get("GANGWAY_CUDA_PYTHON")
PROGRAMS = Path(__file__).parent / "programs"
GPU_USER = (PYTHON, PROGRAMS / "gpu_user.py")
PATIENCE_S = 200
MIB = 2**20

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not PYTHON, reason="GANGWAY_CUDA_PYTHON names no Python"),
]


def query(field):
    flags = f"--id=0 --query-gpu={field} --format=csv,noheader,nounits"
    return [shutil.which("nvidia-smi"), *flags.split()]


def smi(field):
    return subprocess.check_output(query(field), text=True).strip()


@pytest.fixture(autouse=True)
def head(cluster):
    cluster.environment["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH")
    cluster.start_head()


def add_node(cluster, line="", visible="0"):
    cluster.add_node("n1", line, gpus=None, env={"CUDA_VISIBLE_DEVICES": visible})


def start_computing(cluster, flags, share):
    """Returns the job, and its process."""
    job = cluster.submit(f"{flags} --", *GPU_USER, share)
    noted = cluster.work / f"computes.{job}"
    return job, wait_until(lambda: noted.exists() and noted.read_text(), "it to run", PATIENCE_S)


def agent_log(cluster):
    return (cluster.nodes["n1"].folder / "agent.log").read_text()


def check_never_doubted(cluster):
    assert "is in doubt" not in agent_log(cluster)
    assert cluster.node("n1")["drains"] == []


def test_the_gpu_is_detected_and_only_a_rank_that_asks_sees_it(cluster):
    add_node(cluster, visible=smi("uuid"))
    assert cluster.node("n1")["labels"]["gangway/gpu-model"] == smi("name")
    script = (
        "from torch.cuda import device_count, get_device_properties as of\n"
        "for index in range(device_count()): print(f'GPU-{of(index).uuid}')"
    )
    assert cluster.run("run --gpus 1 --", PYTHON, "-c", script).lines == [smi("uuid")]
    assert cluster.run("run --", PYTHON, "-c", script).lines == []


def test_a_ranks_use_is_what_nvidia_smi_shows(cluster):
    add_node(cluster)
    job, _ = start_computing(cluster, "--gpus 1", 0.5)

    def agrees():
        usage = cluster.job(job)["ranks"][0]["usage"] or {}
        assert usage.get("gpu_utilization", 0) > 50, usage
        shown = int(smi("memory.used")) + int(smi("memory.reserved"))
        assert abs(usage["gpu_memory"] / MIB - shown) < 64, usage
        return True

    wait_until(agrees, "its use to show")
    assert cluster.node("n1")["outsiders"] == []


def test_pinned_memory_counts_as_the_ranks(cluster):
    add_node(cluster)
    cluster.run("run --gpus 1 --memory-limit 2G --", *GPU_USER, 0.01, "pins", code=137)
    job, _ = start_computing(cluster, "--gpus 1 --memory-limit 2G", 0.01)
    holds_for(3, lambda: cluster.job(job)["state"] == "RUNNING", "life without pinned memory")


def test_the_agent_lets_go_of_a_drained_gpu(cluster):
    def holds_it(process):
        with contextlib.suppress(FileNotFoundError):
            descriptors = Path(f"/proc/{process.pid}/fd").iterdir()
            return any(str(each.readlink()).startswith("/dev/nvidia") for each in descriptors)
        return False

    add_node(cluster)
    cluster.run("run --gpus 1 -- true")
    assert any(map(holds_it, descendants()))
    cluster.run("node drain n1")
    wait_until(lambda: not any(map(holds_it, descendants())), "the GPU to be let go of")
    cluster.run("node resume n1")
    cluster.run("run --gpus 1 -- true")


def test_the_rank_after_one_that_was_killed_finds_the_memory_free(cluster):
    add_node(cluster)
    _, pid = start_computing(cluster, "--gpus 1", 0.9)
    waiting = cluster.submit("--gpus 1 --", *query("memory.used"))
    kill(int(pid))
    cluster.wait_for("job", waiting, "SUCCEEDED")
    assert int(cluster.run("job logs", waiting).stdout) < 512
    check_never_doubted(cluster)


def test_halves_of_a_gpu_come_and_go_beside_each_other(cluster):
    add_node(cluster)
    stays, _ = start_computing(cluster, "--gpus 0.5", 0.4)
    for _ in range(2):
        cluster.run("job cancel", start_computing(cluster, "--gpus 0.5", 0.4)[0])
    (cluster.work / "finish").touch()
    cluster.wait_for("job", stays, "SUCCEEDED")
    cluster.run("run --gpus 1 -- true")
    check_never_doubted(cluster)


def test_an_outsider_shows_while_it_is_there(cluster):
    add_node(cluster)
    outsider = cluster.spawn(*GPU_USER, 0.2)
    wait_until(lambda: cluster.node("n1")["outsiders"], "the outsider to show", PATIENCE_S)
    cluster.run("run --gpus 1 -- true")
    (cluster.work / "finish").touch()
    outsider.wait(0, PATIENCE_S)
    wait_until(lambda: not cluster.node("n1")["outsiders"], "the outsider to go")
    check_never_doubted(cluster)


def test_a_faulty_programs_xid_is_heard_and_drains_nothing(cluster):
    add_node(cluster)
    cluster.run("run --gpus 1 --", *GPU_USER, 0.01, "faulty", code=1, timeout=PATIENCE_S)
    wait_until(lambda: "Xid 43, which does not drain it" in agent_log(cluster), "the Xid")
    check_never_doubted(cluster)


def test_an_xid_that_counts_as_fatal_drains_the_gpu_and_the_job_waits_to_run_again(cluster):
    add_node(cluster, "--fatal-xids 43")
    script = '[ $GANGWAY_ATTEMPT = 1 ] || exec "$@"'
    job = cluster.submit("--gpus 1 -- sh -c", script, "sh", *GPU_USER, 0.01, "faulty")
    (drain,) = wait_until(lambda: cluster.node("n1")["drains"], "a drain", PATIENCE_S)
    assert (drain["source"], drain["reason"]) == ("gpu-error", "Xid 43")
    cluster.run("node resume n1")
    cluster.wait_for("job", job, "SUCCEEDED", restarts=0)


def test_a_rank_computes_on_through_a_restart_of_its_agent(cluster):
    add_node(cluster)
    job, _ = start_computing(cluster, "--gpus 1", 0.5)
    cluster.run("restart --node-name n1")
    (cluster.work / "finish").touch()
    assert len(cluster.wait_for("job", job, "SUCCEEDED")["attempts"]) == 1
    cluster.run("run --gpus 1 -- true")
    assert cluster.node("n1")["outsiders"] == []
    check_never_doubted(cluster)


@pytest.mark.parametrize(
    "program", ["pytorch", "lightning 1 1", "accelerate", "transformers", "jax"]
)
def test_a_framework_trains_on_it(cluster, program):
    add_node(cluster)
    words = [PYTHON, PROGRAMS / "frameworks.py", *program.split()]
    run = cluster.run("run --gpus 1 --env TRAIN_ON=cuda --", *words, timeout=PATIENCE_S)
    (result,) = (json.loads(line[7:]) for line in run.lines if line.startswith("result "))
    assert (result["world"], result["weight"]) == (1, 1)
    check_never_doubted(cluster)
