"""Real MPI libraries find their world with no launcher but `gangway run`."""

import json
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import psutil
import pytest

from harness import BIN, freeze, frozen, kill, nodes_of, wait_until
from harness.processes import listening, named
from harness.tools import MPI_ON_LOOPBACK, preloading, tool

RING = Path(__file__).with_name("mpi") / "ring.c"
FRAMEWORKS = os.environ.get("GANGWAY_FRAMEWORKS")
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
needs_mpi4py = pytest.mark.skipif(not FRAMEWORKS, reason="GANGWAY_FRAMEWORKS is not set")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
# Where Open MPI starts its own daemons, two that share a TMPDIR can remove each other's folder.
OWN_TMPDIR = "sh", "-c", 'export TMPDIR=$(mktemp -d -p "$PWD"); exec "$@"', "sh"

both = pytest.mark.parametrize("library", ["openmpi", "mpich"])


@pytest.fixture(scope="session")
def compile_ring(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")

    def compile_with(library):
        if not shutil.which(f"mpicc.{library}"):
            pytest.skip(f"{library} and its headers are not installed")
        if not (folder / library).exists():
            tool(f"mpicc.{library}", RING, "-o", folder / library)
        return folder / library

    return compile_with


@pytest.fixture
def ring(compile_ring, library):
    return compile_ring(library)


@pytest.fixture
def two_hosts(cluster, network):
    return cluster.start_on_hosts(network, 2)


@pytest.fixture
def one_node(cluster):
    cluster.start_head()
    return cluster.add_node("n1")


def world(*neighbours):
    """What ring.c prints, given for each rank how many share its node."""
    size = len(neighbours)
    total = sum(range(size))
    return sorted(f"{r} {size} {n} {total} {(r - 1) % size}" for r, n in enumerate(neighbours))


def complaints(run):
    """Its standard error, less the notes of a start that took a moment."""
    return re.sub(r"(?m)^gangway: waiting: .*\n", "", run.stderr)


def servers(node):
    return named("gangway-mpi", node.pid)


def shared_memory(node):
    ranks = psutil.Process(node.pid).children(recursive=True)
    (folder,) = {p.environ().get("OMPI_MCA_btl_vader_backing_directory") for p in ranks} - {None}
    return folder


def wait_past_init(cluster):
    """For a job whose ranks wait in ring.c."""
    wait_until(lambda: len(list(cluster.work.glob("in.*"))) >= 2, "the ranks to be past MPI_Init")


@pytest.mark.sanitized
@both
def test_ranks_on_two_hosts_are_one_world(cluster, two_hosts, ring):
    done = cluster.run("run -n 4 --ranks-per-node 2 --", ring)
    assert sorted(done.lines) == world(2, 2, 2, 2)
    assert "gangway:" not in complaints(done)
    wait_until(lambda: not any(map(servers, two_hosts)), "the servers to end")


@both
def test_each_role_is_a_world_of_its_own(cluster, ring):
    """Both begin on the first node, and only the second role goes on to the next."""
    cluster.start_head()
    cluster.add_node("n1", "--labels first=yes")
    cluster.add_node("n2", cpus=1)
    roles = [
        {"name": "a", "ranks": 2, "selector": "first=yes", "command": [str(ring)]},
        {"name": "b", "ranks": 3, "command": [str(ring)]},
    ]
    done = cluster.run(f"run --file - {MPI_ON_LOOPBACK}", input=json.dumps({"roles": roles}))
    (job,) = cluster.json("job list --all")
    nodes = [rank["node"] for rank in job["ranks"][2:]]
    assert sorted(done.lines) == sorted(world(2, 2) + world(*map(nodes.count, nodes)))


@pytest.mark.sanitized
@both
def test_a_world_outlives_restarts_before_and_after_its_init_and_a_move_of_the_head(cluster, ring):
    cluster.start_head()
    cluster.add_nodes(2)
    late = f"touch up.$RANK; until [ -e init ]; do sleep 0.05; done; exec {ring} wait"
    job = cluster.submit(f"-n 4 --ranks-per-node 2 {MPI_ON_LOOPBACK} -- sh -c", late)
    wait_until(lambda: len(list(cluster.work.glob("up.*"))) == 4, "the ranks to start")
    cluster.run("restart")
    (cluster.work / "init").touch()
    wait_until(lambda: len(list(cluster.work.glob("in.*"))) == 4, "the ranks to be past MPI_Init")
    cluster.run("stop --coordinator-only")
    cluster.run("start --head --bind 127.0.0.2")
    cluster.run("restart --nodes-only --address auto")
    (cluster.work / "go").touch()
    cluster.wait_for("job", job, "SUCCEEDED")
    lines = cluster.run("job logs", job).lines
    assert sorted(line[-9:] for line in lines) == world(2, 2, 2, 2)


def test_a_restart_does_not_forget_who_has_yet_to_finalize(cluster, one_node, compile_ring):
    script = f"{compile_ring('mpich')} wait & until [ -e quit.$RANK ]; do sleep 0.05; done"
    run = cluster.background("run -n 2 -- sh -c", script)
    wait_until(lambda: len(list(cluster.work.glob("in.*"))) == 2, "the ranks to be past MPI_Init")
    cluster.run("restart")
    (cluster.work / "quit.1").touch()
    assert "rank 1 exited without calling MPI_Finalize" in run.wait(1).stderr


@needs_mpi4py
def test_mpi4py_on_open_mpi_5_is_one_world(cluster, two_hosts):
    program = """
from mpi4py import MPI
assert MPI.get_vendor()[0] == "Open MPI" and MPI.get_vendor()[1][0] >= 5
world = MPI.COMM_WORLD
node = world.Split_type(MPI.COMM_TYPE_SHARED)
before = world.sendrecv(world.rank, (world.rank + 1) % world.size)
print(world.rank, world.size, node.size, world.allreduce(world.rank), before)
"""
    done = cluster.run("run -n 4 --ranks-per-node 2 --", f"{FRAMEWORKS}/bin/python", "-c", program)
    assert sorted(done.lines) == world(2, 2, 2, 2)


@both
def test_ranks_need_not_be_in_order_nor_nodes_named_like_hosts(cluster, network, ring):
    head, *hosts = network.add_hosts(3)
    cluster.start_head(host=head)
    for name, host, label in zip(["gpu.1", "gpu.2"], hosts, "ab", strict=True):
        cluster.add_node(name, f"--resources {label}=2", host=host)
    cluster.reserve("--name odd a=1 b=1 a=1")
    done = cluster.run("run --name job --group odd --", ring)
    assert nodes_of(cluster.job("job")) == ["gpu.1", "gpu.2", "gpu.1"]
    assert sorted(done.lines) == world(2, 1, 2)


@pytest.mark.sanitized
@pytest.mark.parametrize("library", ["openmpi"])
def test_open_mpi_may_fetch_its_peers_addresses_one_by_one(cluster, two_hosts, ring):
    lazily = {"OMPI_MCA_pmix_base_async_modex": 1, "OMPI_MCA_pmix_base_collect_data": 0}
    done = cluster.run("run -n 2 --ranks-per-node 1 --", ring, env=lazily)
    assert sorted(done.lines) == world(1, 1)


@both
def test_a_rank_may_run_one_mpi_program_after_another(cluster, two_hosts, ring):
    done = cluster.run("run -n 4 --ranks-per-node 2 -- sh -c", f"{ring} && {ring}")
    assert sorted(done.lines) == sorted(2 * world(2, 2, 2, 2))


@both
def test_two_jobs_on_one_node_are_two_worlds(cluster, one_node, ring):
    first = cluster.background("run -n 2 --", ring, "wait")
    wait_past_init(cluster)
    assert sorted(cluster.run("run -n 3 --cpus 0.5 --", ring).lines) == world(3, 3, 3)
    (cluster.work / "go").touch()
    assert sorted(first.wait().lines) == world(2, 2)


@pytest.mark.sanitized
@both
def test_mpi_abort_fails_the_job_with_its_code_through_any_wrapper(cluster, two_hosts, ring):
    script = f"{ring} abort; :"
    done = cluster.run("run --name job -n 2 --ranks-per-node 1 -- sh -c", script, code=7)
    assert "rank 1 called MPI_Abort with code 7" in done.stderr
    assert cluster.job("job")["failure"]["rank"] == 1


SLOW_SERVER = """
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FINALIZED = 2, ABORTED };

/* The server keeps such news from the agent until there is a file. */
ssize_t send(int socket, const int *kind, size_t size, int flags)
{
    if (socket == 3 && getenv("HEARD") && size > 512 && (*kind == FINALIZED || *kind == ABORTED))
        while (access(getenv("HEARD"), F_OK) != 0)
            usleep(10000);
    return syscall(SYS_sendto, socket, kind, size, flags, NULL, 0);
}

/* Any MPICH aborts as it does from 4.1, without waiting for an answer. */
ssize_t write(int file, const void *data, size_t size)
{
    ssize_t written = syscall(SYS_write, file, data, size);
    if (size > 9 && memcmp(data, "cmd=abort", 9) == 0)
        _exit(7);
    return written;
}
"""


def end_unheard(cluster, command):
    """Returns when rank 1 is gone, and its server will tell how once there is the file `heard`."""
    preload = preloading(cluster, SLOW_SERVER)
    cluster.start_head()
    cluster.add_nodes(2, env={**preload, "HEARD": cluster.work / "heard"})
    script = f"echo $PPID > supervisor.$RANK; LD_PRELOAD={preload['LD_PRELOAD']} {command}"
    run = cluster.background(f"run -n 2 --ranks-per-node 1 {MPI_ON_LOOPBACK} -- sh -c", script)
    supervisor = wait_until(lambda: int((cluster.work / "supervisor.1").read_text()), "rank 1")
    wait_until(lambda: not psutil.pid_exists(supervisor), "the agent to see rank 1 end")
    return run


@pytest.mark.sanitized
@pytest.mark.parametrize("library", ["mpich"])
@pytest.mark.parametrize("code", [0, 3])
def test_mpi_abort_counts_though_the_rank_ends_before_it_is_heard(cluster, ring, code):
    run = end_unheard(cluster, f"{ring} abort; exit {code}")
    (cluster.work / "heard").touch()
    assert "rank 1 called MPI_Abort with code 7" in run.wait(7).stderr


@pytest.mark.parametrize("library", ["openmpi"])
def test_mpi_finalize_counts_though_the_rank_ends_before_it_is_heard(cluster, ring):
    """libpmix waits only two seconds for the answer."""
    run = end_unheard(cluster, ring)
    (cluster.work / "heard").touch()
    assert sorted(run.wait().lines) == world(1, 1)


@pytest.mark.sanitized
@pytest.mark.parametrize("library", ["mpich"])
def test_a_restart_does_not_forget_a_rank_that_has_ended_unheard(cluster, ring):
    run = end_unheard(cluster, f"{ring} abort; :")
    cluster.run("restart --nodes-only")
    (cluster.work / "heard").touch()
    assert "rank 1 called MPI_Abort with code 7" in run.wait(7).stderr


@pytest.mark.parametrize("library", ["mpich"])
def test_a_server_that_hangs_does_not_keep_a_job_from_ending(cluster, ring):
    run = end_unheard(cluster, f"{ring} abort; :")
    assert "has not said whether it called MPI_Finalize" in run.wait(1).stderr


@both
def test_a_rank_that_skips_mpi_finalize_fails_the_job(cluster, two_hosts, ring):
    done = cluster.run("run -n 2 --ranks-per-node 1 --", ring, "exit", code=1)
    assert "rank 1 exited without calling MPI_Finalize" in done.stderr


@both
@pytest.mark.parametrize("place", ["--ranks-per-node 1", "--strategy STRICT_PACK"])
def test_a_rank_that_skips_mpi_init_fails_the_job(cluster, two_hosts, ring, place):
    done = cluster.run(f"run -n 2 {place} -- sh -c", f"[ $RANK = 0 ] || exec {ring}", code=1)
    assert "rank 0 ended without calling MPI_Init" in done.stderr


@both
def test_an_attempt_whose_rank_died_before_mpi_init_is_followed_by_a_whole_world(
    cluster, two_hosts, ring
):
    script = f"[ $GANGWAY_ATTEMPT$RANK = 01 ] && sleep 0.3 && exit 3; exec {ring}"
    done = cluster.run("run -n 2 --ranks-per-node 1 --max-restarts 1 -- sh -c", script)
    assert "code 3" in done.stderr
    assert sorted(line for line in done.lines if line[:1].isdigit()) == world(1, 1)


@pytest.mark.sanitized
@both
def test_mpi_init_waits_out_an_outage_of_the_coordinator(cluster, two_hosts, ring):
    script = f"touch up$RANK; until [ -e now ]; do sleep 0.02; done; exec {ring}"
    run = cluster.background("run -n 2 --ranks-per-node 1 -- sh -c", script)
    wait_until(lambda: len(list(cluster.work.glob("up*"))) == 2, "the ranks to start")
    cluster.kill_coordinator()
    (cluster.work / "now").touch()
    wait_until(lambda: all(map(servers, two_hosts)), "the ranks to call MPI_Init")
    cluster.restart_head()
    assert sorted(run.wait().lines) == world(1, 1)


@pytest.mark.parametrize("library", ["openmpi"])
def test_the_death_of_the_server_fails_the_job_and_leaves_no_files(cluster, two_hosts, ring):
    run = cluster.background("run -n 4 --ranks-per-node 2 --", ring, "wait")
    wait_until(lambda: len(list(cluster.work.glob("in.*"))) == 4, "the ranks to be past MPI_Init")
    names = [shared_memory(node) for node in two_hosts]
    assert [bool(os.listdir(name)) for name in names] == [True, True]
    kill(servers(two_hosts[0])[0].pid)
    assert "gangway-mpi was killed by signal 9 on node n1" in run.wait(1).stderr
    wait_until(lambda: not any(map(os.path.exists, names)), "the shared memory to be removed")


@pytest.mark.parametrize("library", ["openmpi"])
def test_the_next_agent_removes_the_files_of_a_server_that_died_with_the_last(cluster, ring):
    cluster.start_head()
    node, neighbour = cluster.add_nodes(2)
    cluster.submit("-n 4 --ranks-per-node 2 --", ring, "wait")
    wait_until(lambda: len(list(cluster.work.glob("in.*"))) == 4, "the ranks to be past MPI_Init")
    mine, theirs = shared_memory(node), shared_memory(neighbour)
    everyone = [node.sentinel_pid, node.pid, servers(node)[0].pid]
    with frozen(neighbour.pid, servers(neighbour)[0].pid):
        freeze(*everyone)
        kill(*everyone)
        assert os.listdir(mine)
        cluster.add_node("n1")
        wait_until(lambda: not os.path.exists(mine), "the shared memory to be removed")
        assert os.path.exists(theirs)


@pytest.mark.parametrize("library", ["openmpi"])
def test_a_node_without_the_server_fails_mpi_jobs_and_runs_others(cluster, ring):
    cluster.start_head()
    copy = cluster.folder / "bin"
    shutil.copytree(BIN, copy, ignore=shutil.ignore_patterns("gangway-mpi", "test-*", "*-sim*"))
    (cluster.folder / "lib").symlink_to(BIN.parent / "lib")
    cluster.spawn(copy / "gangway", "start", "--address", cluster.address, "--num-cpus", 2).wait()
    cluster.run("run -n 2 -- true")
    done = cluster.run("run -n 2 --", ring, code=1)
    assert "gangway-mpi (No such file or directory): install Gangway again" in done.stderr
    assert done.stdout == ""


STRANGER = """
import os, socket, sys
os.setgid(65534), os.setuid(65534)
for port in sys.argv[1:]:
    with socket.create_connection(("127.0.0.1", int(port)), timeout=20) as connection:
        try:
            connection.sendall(b"cmd=initack pmiid=0\\n")
            print(connection.recv(100))
        except ConnectionError:
            print(b"")
"""


@needs_root
@pytest.mark.sanitized
@pytest.mark.parametrize("library", ["openmpi"])
def test_another_user_is_turned_away_from_every_port(cluster, one_node, ring):
    script = f"echo $PMI_PORT; until [ -e now ]; do sleep 0.02; done; exec {ring} wait"
    run = cluster.background("run -n 2 -- sh -c", script)
    wait_until(lambda: run.stdout.count("\n") == 2, "the ranks to start")
    door = run.lines[0].rpartition(":")[2]
    assert cluster.spawn(sys.executable, "-c", STRANGER, door).wait().lines == ["b''"]
    assert not servers(one_node)

    (cluster.work / "now").touch()
    wait_past_init(cluster)
    (server,) = servers(one_node)
    ports = [port for _, port in listening(server.pid)]
    assert len(ports) == 2
    assert cluster.spawn(sys.executable, "-c", STRANGER, *ports).wait().lines == ["b''"] * 2
    # Even silence on libpmix's own port, which would stall it, holds nobody up.
    (own,) = set(ports) - {int(door)}
    with socket.create_connection(("127.0.0.1", own)):
        (cluster.work / "go").touch()
        assert sorted(run.wait().lines[2:]) == world(2, 2)


@needs_mpi4py
@needs_root
def test_a_rank_that_libpmix_refuses_fails_and_is_told_why(cluster, one_node):
    program = [f"{FRAMEWORKS}/bin/python", "-c", "from mpi4py import MPI"]
    done = cluster.run("run -n 2 -- setpriv --regid 65534 --clear-groups", *program, code=1)
    assert "libpmix refused a rank's MPI_Init" in done.stderr
    wait_until(lambda: not servers(one_node), "the server to end")


def test_a_job_without_mpi_starts_no_server_and_the_agent_loads_no_libpmix(cluster, one_node):
    cluster.occupy("-n 2")
    agent = psutil.Process(one_node.pid)
    wait_until(lambda: len(agent.children(recursive=True)) == 4, "the ranks to start")
    assert not servers(one_node)
    assert not [area.path for area in agent.memory_maps() if "pmix" in area.path]


@both
def test_ranks_are_alone_only_when_told_so(cluster, one_node, ring):
    assert cluster.run("run --", *OWN_TMPDIR, ring).lines == world(1)
    apart = cluster.run("run -n 2 --unset-env PMIX_NAMESPACE --", *OWN_TMPDIR, ring)
    assert apart.lines == 2 * world(1)


@both
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_rank_may_start_a_world_of_its_own_with_mpirun(cluster, two_hosts, ring, library, ranks):
    mpirun = [f"mpirun.{library}", *(["--oversubscribe"] if library == "openmpi" else [])]
    command = [*OWN_TMPDIR, *mpirun, "-n", 2, ring]
    done = cluster.run(f"run -n {ranks} --ranks-per-node 1 --", *command, env=AS_ROOT)
    assert sorted(done.lines) == sorted(ranks * world(2, 2))
    assert complaints(done) == ""
