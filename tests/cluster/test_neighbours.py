"""What one user can do to another, or to the agent, by way of the machine that they share."""

import ctypes
import fcntl
import os
import platform
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import freeze, kill, wait_until
from harness.people import ACCOUNTS, Person, add_node_as, make_accounts
from harness.processes import named

KEYCTL = {"x86_64": 250, "aarch64": 219}.get(platform.machine())
JOIN_SESSION_KEYRING = 1


@pytest.fixture
def alice(cluster):
    make_accounts(cluster)
    cluster.start_head()
    return Person(cluster, "alice")


def test_only_an_administrator_can_put_a_stop_off_for_long(cluster):
    cluster.start_head()
    bob = Person(cluster, "bob")
    assert "past 15m" in bob.run("run --detach --grace 16m -- true", code=1).stderr
    bob.run("run --detach --grace 15m -- true")
    cluster.run("run --detach --grace 16m -- true")


@pytest.mark.parametrize("kind", ["root", "capable"])
def test_a_rank_has_its_own_keyring_and_a_folder_that_is_not_aged_away(cluster, alice, kind):
    agents = ctypes.CDLL(None).syscall(KEYCTL, JOIN_SESSION_KEYRING, None) if KEYCTL else -1
    if agents < 0:
        pytest.skip("there are no keyrings here")
    add_node_as(cluster, "n1", kind)
    script = "echo $GANGWAY_TOKEN_FILE $(grep _ses: /proc/keys | cut -c1-8); sleep 600"
    job = alice.json("run --detach -- sh -c", script)["id"]
    token, *keyrings = wait_until(lambda: alice.run("job logs", job).stdout.split(), "its line")
    assert keyrings and f"{agents:08x}" not in keyrings

    # This is how systemd-tmpfiles asks.
    folder = os.open(Path(token).parent, os.O_RDONLY)
    with pytest.raises(BlockingIOError):
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(folder)


def test_a_ranks_folder_goes_without_what_its_links_lead_to(cluster, alice):
    add_node_as(cluster, "n1", "capable")
    script = """
        mkdir kept; touch kept/file; cd ${GANGWAY_TOKEN_FILE%/*}; pwd
        mkdir -p a/b; touch a/b/c; ln -s $HOME/kept a/link
    """
    assert not Path(alice.shell(script).stdout.strip()).exists()
    assert (alice.folder / "kept/file").exists()


def test_the_kernel_kills_a_users_rank_for_memory_before_the_agent(cluster, alice):
    add_node_as(cluster, "n1", "capable")
    own, agents = alice.shell("cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj").lines
    assert int(own) > int(agents)


@pytest.mark.sanitized
@pytest.mark.parametrize("with_agent", [False, True])
def test_a_users_folders_go_though_their_supervisors_and_server_are_killed(
    cluster, alice, with_agent
):
    add_node_as(cluster, "n1", "capable")
    script = """
        cd ${GANGWAY_TOKEN_FILE%/*}; mkdir a; touch a/b; pwd
        exec 3<>/dev/tcp/${PMI_PORT/://}; sleep 600
    """
    job = alice.json("run --detach -n 2 -- bash -c", script)["id"]
    wait_until(lambda: len(alice.run("job logs", job).lines) == 2, "both ranks")
    folders = [Path(line) for line in alice.run("job logs", job).lines]
    mark = folders[0].name.split(".")[1]
    folders += wait_until(lambda: list(Path("/dev/shm").glob(f"*.{mark}.*")), "MPI's folder")
    (server,) = wait_until(lambda: named("gangway-mpi"), "its server")
    assert {os.readlink(f"/proc/{server.pid}/fd/{n}") for n in (1, 2)} == {"/dev/null"}

    doomed = ("gangway-mpi", "gangway-super", *(["gangway-agent"] * with_agent))
    victims = [each.pid for each in named(doomed)]
    freeze(*victims)
    kill(*victims)
    if with_agent:
        add_node_as(cluster, "n1", "capable")
    wait_until(lambda: not any(map(Path.exists, folders)), "the folders to go")
    alice.run("run -- true")


def test_a_folder_that_took_the_name_of_mpis_is_left_alone(cluster, alice):
    cluster.add_node("n1")
    cluster.add_node("n2")
    script = """
        echo $OMPI_MCA_btl_vader_backing_directory
        exec 3<>/dev/tcp/${PMI_PORT/://}; sleep 600
    """
    job = cluster.json("run --detach -n 4 --ranks-per-node 2 -- bash -c", script)["id"]

    def made():
        folders = {Path(word) for word in cluster.run("job logs", job).stdout.split()}
        folders = [folder for folder in folders if folder.is_absolute() and folder.is_dir()]
        return len(folders) == 2 and folders

    taken, own = wait_until(made, "the servers' folders")
    (taken / "file").touch()
    os.chown(taken, ACCOUNTS["bob"], -1)
    cluster.run("job cancel", job)
    cluster.wait_for("job", job, "CANCELLED")
    wait_until(lambda: not own.exists(), "the other folder to go")
    cluster.run("stop")
    assert (taken / "file").exists()
    shutil.rmtree(taken)


def test_a_users_process_cannot_pass_for_an_earlier_agent(cluster, alice):
    node = cluster.add_node("n1")
    rlimit_locks = 10
    mark = resource.prlimit(node.pid, rlimit_locks)
    cluster.run("stop --node-name n1")
    program = shutil.copy(shutil.which("sleep"), alice.folder / "gangway-agent")
    with subprocess.Popen(
        [program, "600"],
        user=ACCOUNTS["alice"],
        preexec_fn=lambda: resource.setrlimit(rlimit_locks, mark),
    ) as leftover:
        try:
            cluster.restart_node("n1")
            assert leftover.poll() is not None
        finally:
            leftover.kill()
