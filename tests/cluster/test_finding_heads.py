"""Agents, commands and ranks that were told of one head, and find the others."""

import json

import pytest

from harness import wait_until
from harness.etcd import Etcd, needs_etcd
from harness.heads import Heads


@needs_etcd
@pytest.mark.sanitized
def test_whoever_was_told_of_one_head_outlives_it(cluster):
    heads = Heads(cluster, Etcd(cluster))
    first = heads.leader()
    cluster.address = first.address
    cluster.add_node("n1")
    desk = {"env": {"GANGWAY_HOME": cluster.folder / "desk", "GANGWAY_ADDRESS": None}}
    cluster.run("connect", first.address, "--token-file", cluster.home / "token", **desk)
    cluster.run("status", **desk)
    (given,) = cluster.run("run -- printenv GANGWAY_ADDRESS").lines
    assert sorted(given.split(",")) == sorted(head.address for head in heads.all)

    watcher = cluster.background("events --json", **desk)

    def see_a_group():
        made = []

        def seen():
            made.append(cluster.create("CPU=0.01", **desk)["id"])
            return any(json.loads(line)["id"] in made for line in watcher.lines[:-1])

        wait_until(seen, "an event")

    see_a_group()
    first.kill()
    see_a_group()
    wait_until(lambda: f"Standby {first.address}" in cluster.run("status", **desk).stdout)

    # Each of these begins with only the dead head's address.
    cluster.wait_for("node", "n1", "ALIVE")
    cluster.run("restart --nodes-only")
    cluster.run("stop --node-name n1")
    cluster.restart_node("n1")
    cluster.run("run -- true", **desk)
    assert cluster.json("backup copy.db", **desk)["bytes"] > 0


def test_a_list_may_name_the_only_head_anywhere_and_must_be_whole(cluster):
    cluster.start_head()
    port = cluster.address.rpartition(":")[2]
    listed = f"127.0.0.2:{port},{cluster.address}"
    assert cluster.json("connect", listed) == {"address": listed}
    only = {"address": cluster.address, "role": "leader", "trouble": None}
    assert cluster.json("status")["coordinators"] == [only]
    assert "is not an address" in cluster.run("status --address", f"{listed},", code=2).stderr

    cluster.kill_coordinator()
    assert listed in cluster.run("status", code=3).stderr
