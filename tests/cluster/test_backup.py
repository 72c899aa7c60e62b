"""`gangway backup`, judged by what a head that is started on the copy knows."""

import resource
import signal

import pytest

from harness import REPOSITORY, Ranks, frozen, wait_until
from harness.python import start_python

# Each job has an environment of its own, so that the store takes several steps and pieces.
FILL = """
import gangway, os
gangway.init()
for number in range(60):
    fill = {"FILL": os.urandom(50000).hex()}
    gangway.run(["true"], num_gpus=99, env=fill, lifetime="detached")
"""
# Each group is acknowledged before the next is asked for.
CHURN = """
import gangway, itertools
gangway.init()
for number in itertools.count():
    gangway.placement_group([{"GPU": 99}], name=f"g{number}", lifetime="detached")
    gangway.status()
    print(number)
"""


def restore(cluster, file):
    """By the manual's own lines."""
    cluster.kill_coordinator()
    lines = (REPOSITORY / "docs/deploy.md").read_text().splitlines()
    script = [line for line in lines if line.startswith(("    mkdir -m 700 OLD", "    cp BACKUP"))]
    assert len(script) == 2
    cluster.spawn(
        "sh", "-ec", "\n".join(script).replace("BACKUP", str(file)), cwd=cluster.home
    ).wait()
    cluster.restart_head()


def test_a_backup_under_load_holds_all_that_was_acknowledged_and_stops_no_rank(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    ranks = Ranks(cluster)
    cluster.submit("", *ranks.command)
    ranks.wait_started()
    start_python(cluster, FILL).wait()
    churn = start_python(cluster, CHURN)
    acknowledged = len(wait_until(lambda: churn.lines[:-1]))

    file = cluster.work / "copy.db"
    file.write_text("an older backup")
    made = cluster.json("backup copy.db")
    churn.signal(signal.SIGKILL)
    assert made == {"file": "copy.db", "bytes": file.stat().st_size}
    assert made["bytes"] > 5 << 20 and file.stat().st_mode & 0o777 == 0o600
    assert not list(cluster.home.rglob("*.copy*")) and not list(cluster.work.glob(".*"))
    cluster.create("CPU=1 --name after")

    restore(cluster, file)
    names = {group["name"] for group in cluster.json("group list")}
    numbers = sorted(int(name[1:]) for name in names if name and name[0] == "g")
    assert numbers == list(range(len(numbers))) and len(numbers) >= acknowledged
    assert "after" not in names and len(cluster.json("job list --all")) == 61
    assert len(ranks.running()) == 1
    ranks.finish()
    cluster.run("run --timeout 30 -- true")
    assert len(ranks.starts()) == 1


@pytest.mark.sanitized
def test_a_backup_that_fails_leaves_the_old_file_and_nothing_else(cluster):
    cluster.start_head()
    file = cluster.work / "copy.db"
    file.write_text("an older backup")

    token = cluster.json("user add ada --account nobody")["token"]
    assert (
        "administrator"
        in cluster.run("backup copy.db", env={"GANGWAY_TOKEN": token}, code=1).stderr
    )
    assert "No such file" in cluster.run("backup absent/copy.db", code=1).stderr
    for name in (".", "./", "", "/dev/null"):
        cluster.run("backup", name, code=2)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "too large" in cluster.run("backup copy.db", preexec_fn=limit_files, code=1).stderr
    with frozen(cluster.coordinator_pid):
        waiting = cluster.background("backup copy.db")
        wait_until(lambda: list(cluster.work.glob(".backup-*")), "its draft")
        waiting.signal(signal.SIGTERM)
        waiting.wait(code=128 + signal.SIGTERM)
    assert list(cluster.work.iterdir()) == [file] and file.read_text() == "an older backup"


def test_python_makes_a_backup(gangway, cluster):
    cluster.reserve("CPU=1 --name kept")
    file = cluster.work / "copy.db"
    assert gangway.backup(file) == {"file": str(file), "bytes": file.stat().st_size}
    restore(cluster, file)
    assert cluster.group("kept")["name"] == "kept"
