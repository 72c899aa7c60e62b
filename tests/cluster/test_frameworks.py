"""The recipes of docs/frameworks.md, with the real programs, on two hosts.

GANGWAY_FRAMEWORKS names a conda-forge environment that has them, which tests/run.sh installs.
"""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from harness import alive, nodes_of, processes, wait_until

FRAMEWORKS = os.environ.get("GANGWAY_FRAMEWORKS")
PROGRAMS = Path(__file__).parent / "programs"
TRAIN = shlex.quote(str(PROGRAMS / "frameworks.py"))
SAVER = shlex.quote(str(PROGRAMS / "saver.py"))
PATIENCE_S = 200

UNDER_SBATCH = {
    "SLURM_NTASKS": 1,
    "SLURM_PROCID": 0,
    "SLURM_LOCALID": 0,
    "SLURM_NODEID": 0,
    "SLURM_JOB_ID": 4711,
    "SLURM_JOB_NAME": "train",
}
TORCHRUN = (
    "exec torchrun --nnodes $WORLD_SIZE --node_rank $RANK --nproc_per_node 2 "
    "--master_addr $MASTER_ADDR --master_port $MASTER_PORT"
)

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not FRAMEWORKS, reason="GANGWAY_FRAMEWORKS names no environment"),
]


@pytest.fixture(autouse=True)
def two_hosts(cluster, network):
    head, *hosts = network.add_hosts(3)
    cluster.start_head(host=head)
    for host in hosts:
        # On CPUs, JAX listens on the address that the machine's name resolves to.
        named = f'hostname {host.address} && exec "$@"'
        host.prefix += ["unshare", "--uts", "sh", "-c", named, "sh"]
        cluster.add_nodes(1, gpus=2, host=host)
    cluster.environment["PATH"] = f"{FRAMEWORKS}/bin:{cluster.environment['PATH']}"


def need(program):
    if not Path(FRAMEWORKS, "bin", program).exists():
        pytest.skip(f"{FRAMEWORKS} has no {program}")


def check_one_world(cluster, line, *words, size, nodes):
    run = cluster.run(f"run {line}", *words, env=UNDER_SBATCH, timeout=PATIENCE_S)
    results = [json.loads(line[7:]) for line in run.lines if line.startswith("result ")]
    assert sorted((result["rank"], result["world"], result["weight"]) for result in results) == [
        (rank, size, (size + 1) / 2) for rank in range(size)
    ]
    assert len({result["node"] for result in results}) == nodes


@pytest.mark.parametrize("program", ["pytorch", "lightning 1 2", "accelerate", "transformers"])
def test_a_rank_for_each_gpu_trains_one_model(cluster, program):
    line = f"-n 2 --ranks-per-node 1 --gpus 1 -- python {TRAIN} {program}"
    check_one_world(cluster, line, size=2, nodes=2)


def test_jax_on_each_node_trains_one_model(cluster):
    line = f"-n 2 --ranks-per-node 1 --gpus 2 -- python {TRAIN} jax"
    check_one_world(cluster, line, size=2, nodes=2)


def test_torchrun_on_each_node_trains_one_model(cluster):
    line = "-n 2 --ranks-per-node 1 --gpus 2 -- sh -c"
    check_one_world(cluster, line, f"{TORCHRUN} {TRAIN} pytorch", size=4, nodes=2)


def test_lightning_starts_its_own_workers_in_a_rank_with_several_gpus(cluster):
    check_one_world(cluster, f"--gpus 2 -- python {TRAIN} lightning 2 1", size=2, nodes=1)


def test_lightning_starts_its_own_workers_on_each_node(cluster):
    # The environment has mpi4py, by which Lightning would take the two ranks for the whole world.
    flags = "-n 2 --ranks-per-node 1 --gpus 2"
    check_one_world(cluster, f"{flags} -- python {TRAIN} lightning 2 2", size=4, nodes=2)


def test_ranks_of_that_shape_are_still_an_mpi_world_with_their_own_sitecustomize(cluster):
    (cluster.work / "sitecustomize.py").write_text("MARK = 'mine'")
    script = "import sitecustomize, mpi4py.MPI as m; print(sitecustomize.MARK, m.COMM_WORLD.size)"
    flags = f"-n 2 --ranks-per-node 1 --gpus 2 --env PYTHONPATH={cluster.work}"
    assert cluster.run(f"run {flags} -- python -c", script).lines == ["mine 2"] * 2


def check_saved_when_cancelled(cluster, line, *words, ranks=1):
    job = cluster.submit(f"--grace 1h {line}", *words)
    for rank in range(ranks):
        wait_until((cluster.work / f"ready.{rank}").exists, "the trainer to start", PATIENCE_S)
    cluster.run("job cancel", job)
    cluster.check_all_free()
    for rank in range(ranks):
        assert (cluster.work / f"saved.{rank}").read_text() == "after 1 SIGTERM"
    assert cluster.run("job logs", job).stdout.count("saving") == ranks


def test_torchruns_workers_save_with_their_data_loaders_alive(cluster):
    check_saved_when_cancelled(cluster, "--gpus 2 -- sh -c", f"{TORCHRUN} {SAVER} torch", ranks=2)


def test_a_trainer_under_conda_run_saves(cluster):
    need("conda")
    check_saved_when_cancelled(cluster, f"-- conda run --prefix {FRAMEWORKS} python {SAVER}")


def test_ranks_in_a_container_get_their_environment_and_save(cluster):
    need("bwrap")
    # An image that holds next to nothing, and has this machine's programs bound into it.
    image = cluster.work / "image"
    for name in ("usr", "dev", "proc", f".{cluster.work}"):
        (image / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")
    (image / "saver.py").write_text((PROGRAMS / "saver.py").read_text())
    line = (
        f"-n 2 --ranks-per-node 1 --gpus 1 -- bwrap --bind image / --ro-bind /usr /usr "
        f"--dev-bind /dev /dev "
        f"--proc /proc --bind {cluster.work} {cluster.work} --unshare-pid sh -c"
    )
    script = "echo $WORLD_SIZE $CUDA_VISIBLE_DEVICES > seen.$RANK"
    check_saved_when_cancelled(cluster, line, f"{script} && python3 /saver.py | cat", ranks=2)
    assert [path.read_text() for path in cluster.work.glob("seen.*")] == ["2 0\n"] * 2


def test_a_notebook_server_is_reached_at_the_address_that_it_prints(cluster):
    need("jupyter-server")
    script = "exec jupyter server --no-browser --ip $MASTER_ADDR --port $MASTER_PORT --allow-root"
    job = cluster.submit("--gpus 1 --grace 1h -- sh -c", script)
    address = cluster.nodes[nodes_of(cluster.wait_for("job", job, "RUNNING"))[0]].host.address
    link = re.compile(rf"(http://{address}:\d+)/(\?token=[0-9a-f]+)")
    found = wait_until(
        lambda: link.search(cluster.run("job logs", job).stderr), "a link", PATIENCE_S
    )
    post = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], b'{}').read().decode())"
    request = [sys.executable, "-c", post, f"{found[1]}/api/kernels{found[2]}"]
    # It prints the link before it listens.
    wait_until(lambda: cluster.spawn(*request).wait(), "the server to start a kernel")

    def only_kernel():
        (only,) = [p for p in processes.descendants() if "ipykernel_launcher" in p.cmdline()]
        return only

    kernel = wait_until(only_kernel, "the kernel")
    assert kernel.environ()["CUDA_VISIBLE_DEVICES"] == "0"
    cluster.run("job cancel", job)
    cluster.check_all_free()
    assert not alive(kernel.pid)
