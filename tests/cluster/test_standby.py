"""Several heads on a real etcd, on loopback: taking over, catching up, and coming and going."""

import contextlib
import os
import re
import shutil
import sqlite3
import uuid

import pytest

from harness import Ranks, alive, frozen, holds_for, wait_until
from harness.etcd import Etcd, needs_etcd
from harness.heads import Heads
from harness.python import start_python
from harness.web import fetch, scrape

pytestmark = needs_etcd

ZSTD_FRAME = bytes.fromhex("28b52ffd")  # with which a batch begins before it is encrypted
MANY_GROUPS = """
import gangway
groups = [gangway.util.placement_group([{"TPU": 1}]) for _ in range(1200)]
for removal in [gangway.util.remove_placement_group(group) for group in groups]:
    removal.result()
"""


class Work:
    """A node with a restartable job and a group on it, none of which may notice anything."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.node = cluster.node(cluster.add_node("n1", cpus=64).name)["id"]
        self.ranks = Ranks(cluster)
        self.job = cluster.submit("--max-restarts 1", *self.ranks.command)
        self.started = self.ranks.wait_started()
        self.groups = set()
        self.add_group()

    def add_group(self):
        self.groups.add(self.cluster.reserve("CPU=1")["id"])

    def check(self):
        self.add_group()
        held = self.cluster.json("group list")
        assert len(held) == len(self.groups) + 1
        assert self.groups < {group["id"] for group in held}
        assert {bundle["node_id"] for group in held for bundle in group["bundles"]} == {self.node}
        assert self.cluster.job(self.job)["state"] == "RUNNING"
        assert self.ranks.running() == self.ranks.starts() == self.started
        self.cluster.check_books()


@pytest.mark.sanitized
def test_each_head_in_turn_takes_over_with_everything(cluster):
    heads = Heads(cluster, Etcd(cluster, 3, tls=True))
    work = Work(cluster)
    cluster.run("run --name ended -- true")
    killed = []
    for _ in heads.all[1:]:
        killed.append(heads.leader())
        killed[-1].kill()
        work.check()
    assert cluster.job("ended")["state"] == "SUCCEEDED"

    last = heads.leader()
    killed[0].flags = []  # it remembers them
    killed[0].start()
    heads.wait_in_step()
    last.kill()
    work.check()
    assert heads.leader() is killed[0]


@pytest.mark.sanitized
def test_a_frozen_leader_is_replaced_and_then_stands_by(cluster):
    heads = Heads(cluster, Etcd(cluster), 2)
    work = Work(cluster)
    old = heads.leader()
    with frozen(old.pid):
        new = heads.leader(but=old)
        work.check()
    heads.wait_in_step()
    work.check()
    new.kill()
    work.check()
    assert heads.leader() is old


@pytest.mark.sanitized
def test_a_standby_that_got_ready_in_vain_does_not_lead_with_old_books(cluster):
    etcd = Etcd(cluster)
    heads = Heads(cluster, etcd, 2)
    work = Work(cluster)
    with frozen(etcd.members[0].pid):
        late = cluster.background("group create CPU=1 --json --wait")
        holds_for(1.5, lambda: late.code is None, "a creation that waits for etcd")
    work.groups.add(late.wait().json()["id"])
    heads.leader().kill()
    work.check()


def test_a_head_with_an_empty_disk_gets_the_history_and_the_charges_too(cluster):
    etcd = Etcd(cluster)
    heads = Heads(cluster, etcd, 2)
    cluster.add_node("n1")

    def make_history(name):
        """So many groups end after this job's that it leaves the leader's memory."""
        group = cluster.wait_for("job", cluster.submit(f"--name {name} -- true"), "SUCCEEDED")[
            "group"
        ]
        cluster.wait_for("group", group, "REMOVED")
        start_python(cluster, MANY_GROUPS).wait()
        return group

    def filed_by(head):
        copy = cluster.work / f"{uuid.uuid4()}.db"
        head.run("backup", copy)
        with contextlib.closing(sqlite3.connect(copy)) as store:
            return {id.hex() for (id,) in store.execute("SELECT id FROM history")}

    groups = [make_history("copied")]
    wait_until(lambda: b"gangway/log/" + b"0" * 19 not in etcd.contents(), "the log's trimming")
    other = heads.leader()
    (standby,) = (head for head in heads.all if head is not other)
    standby.lose_disk()
    standby.start()
    wait_until(lambda: "store has been copied" in standby.log(), "the copy")
    groups.append(make_history("logged"))
    usage = cluster.json("usage --by job")
    assert {"copied", "logged"} <= {row["name"] for row in usage}

    wait_until(lambda: groups[1] in filed_by(other), "the group to be filed")
    other.lose_disk()
    assert heads.leader() is standby
    assert cluster.json("usage --by job") == usage
    assert [cluster.group(group)["state"] for group in groups] == ["REMOVED"] * 2
    assert filed_by(standby) >= set(groups)


def test_one_head_becomes_three_and_one_again_while_a_rank_runs(cluster):
    etcd = Etcd(cluster)
    heads = Heads(cluster, None, 1)
    (first,) = heads.all
    work = Work(cluster)
    first.run("restart --coordinator-only", *etcd.flags)
    heads.flags = etcd.flags
    heads.add(), heads.add()
    heads.wait_in_step()
    learnt = cluster.nodes["n1"].folder / "heads" / first.address
    added = {head.address for head in heads.all[1:]}
    wait_until(lambda: set(learnt.read_text().strip().split(",")) == added, "the agent to know all")
    first.kill()
    work.check()

    refused = first.run("start --head --forget-settings --no-agent --bind 127.0.0.1", code=None)
    assert refused.code and "--no-etcd" in refused.stderr
    last = heads.leader()
    (other,) = (head for head in heads.all[1:] if head is not last)
    other.run("stop --coordinator-only")
    assert heads.leader() is last
    last.run("restart --coordinator-only --no-etcd")
    work.check()

    def stands_aside():
        other.run("stop")
        return "its log in etcd is closed" in other.run("start --head").stderr

    wait_until(stands_aside)
    etcd.kill()
    last.kill()
    last.flags = []
    last.start()
    work.check()


def test_without_a_quorum_nothing_stops_and_status_says_why(cluster):
    etcd = Etcd(cluster, 3)
    heads = Heads(cluster, etcd, 2)
    work = Work(cluster)
    for member in etcd.members[:2]:
        member.kill()

    def says_why():
        status = cluster.run("status", code=None)
        assert status.code and "no quorum" in status.stderr, status
        return True

    wait_until(says_why)
    for head in heads.all:
        wait_until(lambda h=head: scrape(h.metrics_url) == {"gangway_head_leads": 0})
    etcd.members[1].start()
    heads.leader()
    work.check()


@pytest.mark.parametrize("fate", ["wiped", "restored"])
def test_the_heads_outlive_what_etcd_held(cluster, fate):
    etcd = Etcd(cluster)
    heads = Heads(cluster, etcd, 2)
    work = Work(cluster)
    snapshot = etcd.snapshot()
    work.check()
    heads.wait_until_stored()
    etcd.wipe(snapshot if fate == "restored" else None)
    wait_until(lambda: any("wiped or restored" in head.log() for head in heads.all))
    work.check()
    heads.wait_until_stored()
    heads.leader().kill()
    work.check()


@pytest.mark.sanitized
def test_a_store_with_changes_that_a_restored_etcd_lacks_is_set_aside(cluster):
    etcd = Etcd(cluster)
    heads = Heads(cluster, etcd, 2)
    newer, stale = heads.all
    cluster.create("CPU=1 --name early")
    heads.wait_until_stored()
    stale.kill()
    snapshot = etcd.snapshot()
    cluster.create("CPU=1 --name acknowledged")
    heads.wait_until_stored()
    newer.kill()
    etcd.wipe(snapshot)
    stale.start()
    assert heads.leader() is stale
    newer.start()
    wait_until(lambda: "store has been copied" in newer.log(), "the copy")

    (kept,) = newer.folder.glob("set-aside-*")
    stale.kill()
    newer.kill()
    for name in "store.db", "store.db-wal":
        (newer.folder / name).unlink(missing_ok=True)
    shutil.copytree(kept, newer.folder, dirs_exist_ok=True)
    newer.start("--etcd-replace")
    assert {group["name"] for group in cluster.json("group list")} == {"early", "acknowledged"}


def test_an_empty_head_that_comes_first_to_a_wiped_etcd_begins_no_cluster(cluster):
    etcd = Etcd(cluster)
    heads = Heads(cluster, etcd, 2)
    work = Work(cluster)
    work.check()
    heads.wait_until_stored()
    empty, full = heads.all
    full.kill()
    empty.lose_disk()
    etcd.wipe()
    assert "--etcd-begin" in empty.start().complaints
    full.start()
    heads.wait_until_stored()
    work.check()
    assert not list(full.folder.glob("set-aside-*"))


def test_etcd_is_told_no_secret_and_keeps_only_the_end_of_the_log(cluster):
    etcd = Etcd(cluster)
    Heads(cluster, etcd, 2)
    for _ in range(20):
        cluster.submit("-- echo", os.urandom(50_000).hex())
    wait_until(lambda: sum(map(len, etcd.contents().values())) < 500_000, "the log's trimming")
    (written,) = etcd.folder.rglob("*.wal")
    chunks = re.findall(rb"(?s)gangway/log/\d{19}(.{100})", written.read_bytes())
    assert len(chunks) >= 20 and not any(ZSTD_FRAME in chunk for chunk in chunks)


@pytest.mark.sanitized
def test_the_dashboard_and_metrics_work_on_a_standby(cluster):
    heads = Heads(cluster, Etcd(cluster), 2)
    cluster.add_node("n1")
    cluster.run("run --name hello -- echo greetings")
    key = cluster.json("dashboard --personal")["url"].partition("?")[2]

    def served():
        leads = []
        for head in heads.all:
            site = head.metrics_url.removesuffix("/metrics")
            assert '"n1"' in fetch(f"{site}/overview.json?{key}").text
            assert "<html" in fetch(f"{site}/?{key}").text
            assert "greetings" in fetch(f"{site}/output.txt?job=hello&{key}").text
            assert fetch(f"{site}/overview.json?key=wrong").status == 403
            metrics = scrape(head.metrics_url)
            assert metrics.get('gangway_nodes{state="ALIVE"}') == 1
            leads.append(metrics["gangway_head_leads"])
        return sorted(leads) == [0, 1]

    wait_until(served)
    cluster.run("stop --cluster")
    wait_until(lambda: not any(alive(head.pid) for head in heads.all), "all heads to end")


def test_a_head_with_another_token_or_store_is_refused(cluster):
    etcd = Etcd(cluster)
    cluster.run("token --create")
    heads = Heads(cluster, etcd, 1, "--etcd-begin")
    group = cluster.create("CPU=1")["id"]
    stranger = heads.new()
    start = "start --head --no-agent --bind 127.0.0.1 --port 0"
    assert "another token" in stranger.run(start, *etcd.flags, code=None).stderr

    stranger.run(start, "--token-file", cluster.home / "token")
    stranger.run("stop")
    assert "--etcd-replace" in stranger.run(start, *etcd.flags, code=None).stderr
    assert cluster.group(group)["state"] == "PENDING"


@pytest.mark.sanitized
def test_a_backup_replaces_what_the_heads_hold(cluster):
    heads = Heads(cluster, Etcd(cluster), 2)
    cluster.create("CPU=1 --name kept")
    cluster.run("backup saved.db")
    cluster.create("CPU=1 --name later")
    heads.wait_until_stored()
    first, second = heads.all
    second.kill()
    first.lose_disk()
    first.folder.mkdir(mode=0o700)
    shutil.copy(cluster.work / "saved.db", first.folder / "store.db")
    first.start("--etcd-replace")
    second.start()
    wait_until(lambda: list(second.folder.glob("set-aside-*")), "the other store to be set aside")
    heads.wait_until_stored()
    first.kill()
    assert heads.leader() is second
    assert [group["name"] for group in cluster.json("group list")] == ["kept"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--etcd head:2379", "takes URLs"),
        ("--etcd http://127.0.0.1:1,", "takes URLs"),
        ("--etcd http://127.0.0.1:1 --etcd-ca /dev/null", "are for https"),
        ("--etcd https://127.0.0.1:1 --etcd-key /dev/null", "go together"),
        ("--etcd https://127.0.0.1:1 --etcd-ca missing", "cannot read"),
        ("--etcd http://127.0.0.1:1 --no-etcd", "--no-etcd"),
    ],
)
def test_bad_flags_for_etcd_start_nothing(cluster, flags, complaint):
    assert complaint in cluster.run(f"start --head --bind 127.0.0.1 {flags}", code=2).stderr
    assert not cluster.logs()
