"""Personal tokens through the command, and ranks under real accounts."""

import os
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest

from harness import alive, files_under, kill, wait_until
from harness.people import ACCOUNTS, LAB_GROUP, Person, add_node_as, make_accounts
from harness.processes import named
from harness.tools import MPI_ON_LOOPBACK, tool
from harness.web import fetch

RING = Path(__file__).with_name("mpi") / "ring.c"
switching = pytest.mark.parametrize("kind", ["root", "capable"])


@pytest.fixture
def lab(cluster, kind):
    make_accounts(cluster)
    cluster.start_head()
    add_node_as(cluster, "n1", kind)
    return Person(cluster, "alice"), Person(cluster, "bob")


def start_sleeper(person, flags=""):
    """Returns the job's id, its process, and the file of its token."""
    script = "echo $$ $GANGWAY_TOKEN_FILE; sleep 600 & wait"
    job = person.json(f"run --detach {flags} -- sh -c", script)["id"]
    pid, token_file = wait_until(lambda: person.run("job logs", job).stdout.split(), "its line")
    return job, int(pid), Path(token_file)


def test_a_colleague_is_added_changed_and_revoked(cluster):
    cluster.start_head()
    alice = Person(cluster, "alice", "--team vision --max-priority 2")
    me = alice.json("whoami")
    assert (me["name"], me["account"], me["team"], me["admin"]) == (
        "alice",
        "alice",
        "vision",
        False,
    )
    assert cluster.json("whoami")["name"] == "administrator"
    assert "highest, 2" in alice.run("group create CPU=1 --priority 3", code=1).stderr
    assert "administrator" in alice.run("user add mallory", code=1).stderr
    assert "personal" in alice.run("start --address auto", code=3).stderr
    for wrong in ("administrator", "'a b'", "eve --account root"):
        cluster.run(f"user add {wrong}", code=2)
    assert cluster.json("user set alice --max-priority 3 --no-team")["team"] is None
    cluster.create("CPU=1 --name theirs")
    alice.run("group create CPU=1 --priority 3 --name hers")
    assert [group["name"] for group in alice.json("group list --mine")] == ["hers"]

    cluster.restart_head()
    watchers = [alice.background("events"), alice.background("group wait hers")]
    wait_until(lambda: "watching" in watchers[0].stderr, "the watcher to connect")
    cluster.run("group remove theirs")
    wait_until(lambda: "REMOVED (by administrator)" in watchers[0].stdout, "the author")
    cluster.run("user revoke alice")
    for watcher in watchers:
        assert "revoked" in watcher.wait(3).stderr
    alice.run("status", code=3)
    assert cluster.json("user list")[0]["revoked_at"]
    log = (cluster.home / "coordinator/coordinator.log").read_text()
    assert "alice is REVOKED (by administrator)" in log and alice.token not in log


def test_people_are_managed_from_python(gangway, cluster):
    token = gangway.add_user("alice", account="al", max_priority=-1)
    assert gangway.set_user("alice", admin=True, team="vision")["account"] == "al"
    assert cluster.json("whoami", env={"GANGWAY_TOKEN": token})["admin"]
    gangway.revoke_user("alice")
    assert [(user["team"], bool(user["revoked_at"])) for user in gangway.users()] == [
        ("vision", True)
    ]
    assert gangway.whoami()["name"] == "administrator"


@switching
def test_a_rank_is_its_user_and_nobody_else(cluster, lab, kind):
    alice, bob = lab
    uid = ACCOUNTS["alice"]
    script = """
        id -u; id -G; echo $HOME $USER; grep -E '^Cap(Prm|Amb)' /proc/self/status | cut -f2
        gangway whoami | head -1 > /dev/stdout
    """
    lines = alice.shell(script, "--output logs/out").lines
    assert lines[:3] == [str(uid), f"{uid} {LAB_GROUP}", f"{alice.folder} alice"]
    assert lines[3:5] == ["0" * 16] * 2 and lines[5].split()[-1] == "alice"
    copy = alice.folder / "logs/out"
    assert copy.read_text().splitlines() == lines and copy.stat().st_uid == uid

    job, pid, token_file = start_sleeper(alice, "--env SECRET=swordfish")
    node = cluster.folder / "service/n1/nodes/n1"
    supervisor = psutil.Process(pid).ppid()
    output = next(path for path in files_under(node) if f"/{job}/" in str(path))
    files = [node / "token", output, token_file, copy, f"/proc/{pid}/environ"]
    files += [f"/proc/{supervisor}/environ", f"/proc/{pid}/fd/1"]
    assert all(Path(file).exists() for file in files)
    tries = [f"cat {file}" for file in files] + [
        f"/bin/kill -0 {pid}",
        f"/bin/kill -0 {supervisor}",
    ]
    tries += [
        f"gangway job logs {job}",
        f"gangway job signal {job} USR1",
        f"gangway job cancel {job}",
    ]
    told = bob.shell("".join(f"{each} 2>&1 >/dev/null && echo allowed; " for each in tries), code=1)
    refusals = ("Permission denied", "not permitted", "belongs to alice")
    assert [any(word in line for word in refusals) for line in told.lines] == [True] * len(tries)

    # The folder and the file are opened as the user, whatever the supervisor could open.
    (bob.folder / "board").symlink_to("/proc/self/fd/4")
    for flags in (f"--cwd {node}", f"--output {node}/made", "--output board"):
        bob.shell("echo text", flags, code=126)
    assert not (node / "made").exists()

    # The loader heeds this in every program that is started with it.
    alice.run("run --env LD_DEBUG=files --env LD_DEBUG_OUTPUT=" + str(alice.folder / "ld"), "true")
    assert [path.stat().st_uid for path in alice.folder.glob("ld.*")] == [uid]

    as_rank = {"env": {"GANGWAY_TOKEN": token_file.read_text()}}
    assert cluster.json("whoami", **as_rank)["job"] == job
    alice.run("job cancel", job)
    assert cluster.wait_for("job", job, "CANCELLED")["cancelled_by"] == "alice"
    assert "has ended" in cluster.run("status", code=3, **as_rank).stderr
    assert not token_file.parent.exists()

    own = cluster.run(
        "run --cwd / -- sh -c", "id -u; grep ^CapPrm /proc/self/status"
    ).stdout.split()
    assert own[0] == "0" if kind == "root" else own[::2] == [str(ACCOUNTS["service"]), "0" * 16]


@pytest.mark.parametrize("kind", ["capable"])
def test_no_rank_runs_as_root_or_outlives_its_supervisor(cluster, lab):
    alice, bob = lab
    for account, why in (("toor", "it is root"), ("nobody-here", "no such account")):
        cluster.run("user set bob --account", account)
        assert why in bob.shell("true", code=126).stderr

    _, pid, token_file = start_sleeper(alice)
    (child,) = wait_until(psutil.Process(pid).children, "its child")
    supervisor = psutil.Process(pid).parent()
    agent = supervisor.parent()
    agent.suspend()
    kill(supervisor.pid)
    wait_until(lambda: not alive(pid) and not alive(child.pid), "the kernel to end the rank")
    agent.resume()
    wait_until(lambda: not token_file.parent.exists(), "its folder to be removed")


@pytest.mark.parametrize("kind", ["plain"])
def test_an_agent_that_cannot_switch_takes_only_its_own_accounts_work(cluster, lab):
    alice, bob = lab
    job = alice.json("run --detach -- true")["id"]
    wait_until(lambda: "cannot switch accounts" in cluster.job(job)["reason"], "the reason")
    cluster.run("user set bob --account service")
    assert bob.shell("id -un; gangway whoami", "--cwd /").stdout.split()[:3:2] == ["service", "bob"]
    add_node_as(cluster, "n2", "capable")
    alice.run("job wait", job)


@pytest.mark.parametrize("kind", ["capable"])
@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_mpi_serves_a_users_ranks_as_that_user(cluster, lab, library):
    if not shutil.which(f"mpicc.{library}"):
        pytest.skip(f"{library} and its headers are not installed")
    alice, _ = lab
    tool(f"mpicc.{library}", RING, "-o", alice.folder / "ring")
    add_node_as(cluster, "n2", "root")
    lines = alice.run(f"run -n 2 --strategy STRICT_SPREAD {MPI_ON_LOOPBACK} -- ./ring").lines
    assert sorted(line.split()[-5:] for line in lines) == [list("02111"), list("12110")]


@pytest.mark.parametrize("kind", ["capable"])
def test_a_personal_dashboard_shows_the_output_that_its_user_may_read(cluster, lab):
    alice, bob = lab
    alice.shell("seq 1500; echo trouble $RANK >&2", "-n 2 --name hers")

    def output(url, query="job=hers"):
        return fetch(f"{url.replace('/?', '/output.txt?')}&{query}")

    hers = alice.json("dashboard --personal")["url"]
    lines = output(hers, "job=hers&rank=1").text.splitlines()
    assert lines[1:1001] == [str(n) for n in range(501, 1501)] and "trouble 1" in lines
    assert "trouble 0" in output(cluster.json("dashboard --personal")["url"]).text
    assert [output(hers, query).status for query in ("job=no", "job=hers&rank=2", "rank=x")] == [
        404,
        404,
        400,
    ]
    plain = alice.json("dashboard")["url"]
    assert fetch(plain.replace("/?", "/overview.json?")).status == 200
    others = [bob.json("dashboard --personal")["url"], cluster.json("dashboard")["url"]]
    for url in (*others, plain, plain.replace("key=u", "key=U"), hers.replace("key=U", "key=C")):
        assert output(url).status == 403
    cluster.run("user revoke alice")
    assert [output(hers).status, fetch(hers).status, fetch(plain).status] == [403] * 3


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", ["capable"])
def test_a_users_job_outlasts_the_deletion_of_its_output(cluster, lab):
    alice, _ = lab
    script = """
        echo began $GANGWAY_ATTEMPT; [ $GANGWAY_ATTEMPT = 0 ] || exit 0
        until [ -e deleted ]; do sleep 0.05; done; echo went on; exit 1
    """
    job = alice.json("run --detach --max-restarts 1 --fence-after 10m -- sh -c", script)["id"]
    wait_until(lambda: "began 0" in alice.run("job logs", job).stdout, "its first line")
    output = cluster.folder / "service/n1/nodes/n1/output"
    shutil.rmtree(output.rename(output.with_name("gone")))
    (alice.folder / "deleted").touch()
    alice.run("job wait", job)
    assert alice.run("job logs --attempt 0", job, code=1).lines == ["went on"]  # less its start


@pytest.mark.parametrize("kind", ["capable"])
def test_a_users_python_path_names_only_the_installation(cluster, lab):
    # Launchers copy it to other machines, where anybody could make a folder under /tmp.
    alice, _ = lab
    add_node_as(cluster, "g1", "capable", gpus=2)
    add_node_as(cluster, "g2", "capable", gpus=2)
    shape = "-n 2 --ranks-per-node 1 --gpus 2"
    script = "import os, sys; print(os.environ['PYTHONPATH'], type(sys.meta_path[0]).__name__)"
    site = cluster.folder / "build/share/gangway/python"
    assert alice.run(f"run {shape} -- python3 -c", script).lines == [f"{site} LightningFinder"] * 2

    for agent in named("gangway-agent"):
        hide = "mount -t tmpfs -o mode=700 none"
        cluster.spawn("nsenter", "--mount", "--target", agent.pid, *hide.split(), site).wait()
    assert "where every user can read it" in alice.shell("true", shape, code=126).stderr


def test_a_ranks_token_file_that_another_user_has_made_is_not_used(cluster):
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    cluster.start_head()
    with tempfile.TemporaryDirectory(prefix="gangway-rank.", dir="/tmp") as folder:
        variables = {"GANGWAY_TOKEN_FILE": f"{folder}/token"}
        Path(folder, "token").write_text(Person(cluster, "bob").token)
        assert cluster.json("whoami", env=variables)["name"] == "bob"
        os.chown(folder, ACCOUNTS["bob"], -1)
        assert "not that of a rank of yours" in cluster.run("whoami", env=variables, code=3).stderr
