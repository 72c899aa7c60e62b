"""What was acknowledged is kept, and a store that cannot be trusted is refused and left alone."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import alive, wait_until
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
def test_on_a_full_disk_nothing_is_acknowledged_until_there_is_room(cluster, small_disk):
    cluster.start_head("--data-dir", small_disk)
    kept = cluster.create("CPU=1")["id"]
    fill(small_disk)
    command = cluster.background("group create CPU=1 --json")
    with contextlib.suppress(subprocess.TimeoutExpired):
        command.process.wait(2)
    assert command.code != 0
    assert alive(cluster.coordinator_pid)

    (small_disk / "filler").unlink()
    told = [command.json()["id"]] if command.wait(code=None).code == 0 else []
    told.append(wait_until(lambda: cluster.create("CPU=1"), "the store to work again")["id"])
    cluster.restart_head()
    assert {kept, *told} <= set(group_ids(cluster))


def test_a_head_does_not_start_on_a_full_disk_and_loses_nothing(cluster, small_disk):
    cluster.start_head("--data-dir", small_disk)
    kept = cluster.create("CPU=1")["id"]
    cluster.run("stop")
    fill(small_disk)
    assert "full" in cluster.run(HEAD, code=1).stderr
    (small_disk / "filler").unlink()
    cluster.restart_head()
    assert group_ids(cluster) == [kept]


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
