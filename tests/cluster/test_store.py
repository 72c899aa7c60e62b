"""What was acknowledged is kept, and a store that cannot be trusted is refused and left alone."""

import contextlib
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import alive, frozen, wait_until
from harness.processes import descendants
from harness.wire import Wire, member

HEAD = "start --head --no-agent --bind 127.0.0.1"
ONE_CPU = {
    "detached": True,
    "bundles": [{"count": 1, "resources": {"CPU": 10000}}],
}


def group_ids(cluster):
    return [group["id"] for group in cluster.json("group list")]


def store_files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("store.db*")}


class Load:
    """Creates and removes groups until its connection ends, and keeps what it was told."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.context = member(cluster)
        self.created = set()  # acknowledged, and no removal was sent
        self.removed = set()

    def run(self):
        with contextlib.suppress(OSError), Wire(self.cluster) as wire:
            list(wire.secure(self.context).upgrade().call())
            while True:
                ids = [os.urandom(16) for _ in range(5)]
                self.send(wire, [{"group_create": {"id": id, "spec": ONE_CPU}} for id in ids])
                self.created.update(id.hex() for id in ids[4:])
                self.send(wire, [{"group_remove": {"id": id}} for id in ids[:4]])
                self.removed.update(id.hex() for id in ids[:4])

    @staticmethod
    def send(wire, operations):
        for result in wire.call(*operations):
            assert "refusal" not in result, result


@pytest.mark.sanitized
def test_a_coordinator_killed_at_any_moment_keeps_all_that_it_acknowledged(cluster):
    cluster.start_head()
    cluster.add_node("n1", cpus=20)
    load = Load(cluster)
    chance = random.Random(1)
    for _ in range(8):
        with ThreadPoolExecutor(2) as pool:
            before = len(load.created)
            clients = [pool.submit(load.run) for _ in range(2)]
            try:
                wait_until(lambda n=before, c=clients: len(load.created) > n or c[0].done())
                time.sleep(chance.uniform(0, 0.1))
            finally:
                cluster.kill_coordinator()
            for client in clients:
                client.result()
        assert len(load.created) > before
        cluster.restart_head()
        live = group_ids(cluster)
        assert len(live) == len(set(live))
        assert load.created <= set(live)
        assert not load.removed & set(live)
    cluster.check_books()


@pytest.fixture
def small_disk(cluster):
    disk = cluster.folder / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("mounting a small tmpfs needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space left"):
        (disk / "filler").write_bytes(bytes(4 << 20))


@pytest.mark.sanitized
def test_on_a_full_disk_new_work_is_refused_for_good_and_old_work_can_be_ended(cluster, small_disk):
    cluster.start_head("--data-dir", small_disk)
    cluster.add_node("n1")
    running = cluster.occupy()["id"]
    groups = [cluster.create("CPU=9")["id"] for _ in range(40)]
    fill(small_disk)
    assert "is full" in wait_until(lambda: cluster.json("status")["warnings"], "a warning")[0]
    assert "is full" in cluster.run("run -d -- true", code=1).stderr
    assert "is full" in cluster.run("group create CPU=1", code=1).stderr
    for group in groups:  # more than the log's reserve takes
        cluster.run("group remove", group)
    cluster.run("job cancel", running)
    cluster.wait_for("job", running, "CANCELLED")

    def has_reserve():
        """It outlasts checkpoints, though it is given up for a moment when the file shrinks."""
        store = (small_disk / "coordinator/store.db").stat()
        return store.st_blocks * 512 > store.st_size + (32 << 10)

    wait_until(has_reserve, "the reserve")

    (small_disk / "filler").unlink()
    wait_until(lambda: not cluster.json("status")["warnings"], "the warning to go")
    again = cluster.submit("-- true")
    cluster.wait_for("job", again, "SUCCEEDED")
    cluster.restart_head()
    assert {job["id"] for job in cluster.json("job list --all")} == {running, again}
    assert group_ids(cluster) == []


def limit_file_size(cluster, size):
    limits = (size, resource.RLIM_INFINITY)
    resource.prlimit(cluster.coordinator_pid, resource.RLIMIT_FSIZE, limits)


@pytest.mark.sanitized
def test_what_a_failing_store_leaves_undecided_is_waited_for_and_happens_once(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    limit_file_size(cluster, 0)
    waiting = cluster.background("run -- sh -c", "echo ran >> runs")
    wait_until(lambda: "cannot write its store" in waiting.stderr, "the cause")
    assert "cannot write its store" in cluster.run("run -d -- touch refused", code=1).stderr
    limit_file_size(cluster, resource.RLIM_INFINITY)
    waiting.wait()
    assert (cluster.work / "runs").read_text() == "ran\n"
    assert len(cluster.json("job list --all")) == 1


@pytest.mark.parametrize(
    ("line", "kind", "verb"),
    [("group create CPU=1", "group", "remove"), ("run -d -- true", "job", "cancel")],
)
def test_a_command_that_gives_up_on_a_failing_store_names_what_is_undecided(
    cluster, line, kind, verb
):
    cluster.start_head()
    limit_file_size(cluster, 0)
    told = cluster.run(line, code=3).stderr
    limit_file_size(cluster, resource.RLIM_INFINITY)
    [made] = wait_until(lambda: cluster.json(f"{kind} list"), "the store to work again")
    assert f"undecided whether {kind} {made['id']}" in told
    assert f"gangway {kind} {verb} {made['id']}" in told


def test_a_rank_that_prints_without_end_on_the_head_blocks_nobody(cluster, small_disk):
    cluster.start_head("--node-name n1 --num-cpus 2 --data-dir", small_disk)
    talker = cluster.submit("-- sh -c", "head -c 50M /dev/zero; touch printed; yes")
    wait_until((cluster.work / "printed").exists, "more output than the disk takes")
    assert cluster.run("run -- echo heard").stdout == "heard\n"
    cluster.run("job cancel", talker)
    cluster.wait_for("job", talker, "CANCELLED")


@pytest.mark.sanitized
def test_daemons_whose_folders_were_deleted_acknowledge_nothing_and_can_be_stopped(cluster):
    cluster.start_head()
    node = cluster.add_node("n1")
    job = cluster.occupy()["id"]
    with frozen(cluster.coordinator_pid, node.sentinel_pid, node.pid):
        shutil.rmtree(cluster.home / "coordinator")
        shutil.rmtree(cluster.home / "nodes")
    assert job[:8] in cluster.run("stop", code=1).stderr
    warnings = wait_until(lambda: cluster.json("status")["warnings"], "a warning")
    assert "was deleted" in warnings[0]
    assert "was deleted" in cluster.run("group create CPU=1", code=1).stderr
    assert "was deleted" in cluster.run(HEAD, "--port", "0", code=1).stderr
    cluster.run("stop --force")
    assert not alive(cluster.coordinator_pid) and not alive(node.pid)


def test_the_environment_of_an_ended_job_leaves_the_store_within_a_minute(cluster):
    def is_stored():
        return any(
            b"swordfish" in each for each in store_files(cluster.home / "coordinator").values()
        )

    cluster.start_head()
    job = cluster.submit("-- true", env={"PASSWORD": "swordfish"})
    assert is_stored()
    cluster.run("job cancel", job)
    wait_until(lambda: not is_stored(), "the secret to go", 60)


def test_a_stopped_head_starts_on_a_full_disk_so_that_work_can_be_ended(cluster, small_disk):
    cluster.start_head("--data-dir", small_disk)
    kept = cluster.create("CPU=1")["id"]
    cluster.run("stop")
    fill(small_disk)
    cluster.run(HEAD)
    assert group_ids(cluster) == [kept]
    assert "is full" in cluster.run("group create CPU=1", code=1).stderr
    cluster.run("group remove", kept)


def truncate(path):
    os.truncate(path, path.stat().st_size - 4096)


def overwrite_a_page(path):
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xa5" * 4096)


def flip_a_bit_in_a_name(path):
    path.write_bytes(path.read_bytes().replace(b"precious", b"qrecious"))


def replace_with_text(path):
    path.write_text("not a database\n" * 1024)


def make_newer(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 1000")


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "spoil", [truncate, overwrite_a_page, flip_a_bit_in_a_name, replace_with_text, make_newer]
)
def test_a_damaged_or_newer_store_is_refused_and_left_untouched(cluster, spoil):
    folder = cluster.home / "coordinator"
    cluster.start_head()
    cluster.create("CPU=1 --name precious")
    cluster.run("stop")
    spoil(folder / "store.db")
    before = store_files(folder)

    refused = cluster.run(HEAD, code=1)
    assert ("newer" if spoil is make_newer else "damaged") in refused.stderr
    assert str(folder / "store.db") in refused.stderr
    assert store_files(folder) == before
    assert not descendants()

    cluster.run(HEAD, "--fresh")
    assert group_ids(cluster) == []
    [aside] = folder.glob("set-aside-*")
    assert store_files(aside) == before


def test_a_copy_of_a_stopped_heads_store_is_a_whole_backup(cluster, new_cluster):
    cluster.start_head()
    group = cluster.create("CPU=1")["id"]
    cluster.run("stop")
    other = new_cluster()
    (other.home / "coordinator").mkdir(parents=True)
    shutil.copy(cluster.home / "coordinator/store.db", other.home / "coordinator")
    other.start_head()
    assert group_ids(other) == [group]


@pytest.mark.sanitized
def test_a_second_coordinator_on_the_same_home_is_refused(cluster):
    cluster.start_head()
    group = cluster.create("CPU=1")["id"]
    refused = cluster.run(HEAD, "--port", "0", "--fresh", code=1)
    assert f"process {cluster.coordinator_pid} is already running" in refused.stderr
    refused = cluster.run(HEAD, "--port", "0", "--data-dir", "elsewhere", code=1)
    assert f"process {cluster.coordinator_pid} is already running" in refused.stderr
    assert group_ids(cluster) == [group]
    assert not list(cluster.home.glob("coordinator/set-aside-*"))
    cluster.run("stop")
    assert not alive(cluster.coordinator_pid)
    cluster.restart_head()
    assert group_ids(cluster) == [group]
