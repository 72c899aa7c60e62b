"""deploy/slurm.sh, in an allocation of a real Slurm."""

import shutil

import pytest

from harness import REPOSITORY, processes, wait_until
from harness.tools import write_program
from slurm_cluster import SlurmCluster

PACKAGES = REPOSITORY / "build-tests/slurm"
NODES = "n1", "n2"

pytestmark = pytest.mark.skipif(not PACKAGES.exists(), reason="tests/run.sh unpacks Slurm")

WITH_CGROUPS_READ_ONLY = """
    findmnt -rn -t cgroup,cgroup2 -o TARGET | xargs -rn 1 mount -o remount,bind,ro
    exec "$@" """
REPORT = "echo rank $RANK of $WORLD_SIZE on $GANGWAY_NODE, ${SLURM_PROCID-no} outer rank"
SPREAD = "gangway run -n 2 --strategy STRICT_SPREAD"


@pytest.fixture
def slurm(cluster, network):
    """Runs a command where Slurm is. What srun is given on its input is kept in `step-input`."""
    [host] = network.add_hosts(1)
    home = cluster.folder / "slurm"
    home.mkdir()
    slurm = SlurmCluster(PACKAGES, home, NODES, cpus=2)
    real = slurm.files / "bin"
    for name in "munge", "unmunge":
        write_program(home / "bin" / name, f'exec {real / name} --socket {slurm.socket} "$@"')
    write_program(home / "bin/srun", f'tee step-input | {real}/srun "$@"')
    (cluster.folder / "tmp").mkdir()
    environment = slurm.environment | {
        "PATH": f"{home}/bin:{real}:{cluster.environment['PATH']}",
        "TMPDIR": cluster.folder / "tmp",
    }

    def run(*command):
        return cluster.spawn(*command, host=host, env=environment)

    apart = ["unshare", "--mount", "sh", "-ec", WITH_CGROUPS_READ_ONLY, "-"]
    for command in *slurm.controller_commands(), *map(slurm.node_command, NODES):
        run(*apart, *command).wait()
    wait_until(lambda: all(run(*slurm.state_command(n)).wait().lines == ["idle"] for n in NODES))
    shutil.copy(REPOSITORY / "deploy/slurm.sh", cluster.work)
    return run


def sbatch(slurm, script):
    flags = "--wait", "--nodes=2", "--exclusive", "--output=batch.log"
    return slurm("sbatch", *flags, "slurm.sh", "sh", "-c", script)


def check_only_output_is_left(cluster):
    wait_until(lambda: not processes.named("gangway"))
    wait_until(lambda: not list((cluster.folder / "tmp").iterdir()), "the homes to be removed")
    for node in NODES:
        kept = (cluster.work / "gangway-1" / node).rglob("*.stdout*")
        assert f"on {node}," in "".join(path.read_text() for path in kept)


def test_a_job_spans_the_allocation_and_its_output_is_kept(cluster, slurm):
    sbatch(slurm, f"gangway token >token; {SPREAD} -- sh -c '{REPORT}' >seen; exit 7").wait(7)
    seen = sorted(line.split(" on ") for line in (cluster.work / "seen").read_text().splitlines())
    assert [rank for rank, _ in seen] == ["rank 0 of 2", "rank 1 of 2"]
    assert {place for _, place in seen} == {f"{node}, no outer rank" for node in NODES}
    sent = (cluster.work / "step-input").read_text()
    assert sent.count("MUNGE:") == len(NODES)
    assert (cluster.work / "token").read_text().strip() not in sent
    check_only_output_is_left(cluster)


def test_a_cancelled_allocation_keeps_its_output_too(cluster, slurm):
    batch = sbatch(slurm, f"{SPREAD} -- sh -c '{REPORT}; touch up-$RANK; exec sleep 600'")
    wait_until(lambda: len(list(cluster.work.glob("up-*"))) == 2, "both ranks to start")
    slurm("scancel", "1").wait()
    batch.wait(code=None)
    check_only_output_is_left(cluster)
