"""Ended jobs and groups are kept on disk, however many follow them, until --keep has passed."""

import os

import pytest

from harness import wait_until
from harness.wire import Wire, member

WAITING = {
    "user": "sweeper",
    "detached": True,
    "ranks": 1,
    "resources": {"TPU": 10000},
    "own_group": {"bundles": [{"count": 1, "resources": {"TPU": 10000}}]},
    "launch": {"command": ["true"], "directory": "/"},
}


def sweep(cluster, count):
    """Submits that many jobs, and cancels them."""
    with Wire(cluster) as wire:
        list(wire.secure(member(cluster)).upgrade().call())
        for _ in range(count // 500):
            ids = [os.urandom(16) for _ in range(500)]
            specs = [{"id": id, "spec": {**WAITING, "group": os.urandom(16)}} for id in ids]
            calls = [{"job_submit": spec} for spec in specs]
            for result in wire.call(*calls, *({"job_cancel": {"id": id}} for id in ids)):
                assert "refusal" not in result, result


def test_a_large_sweep_erases_nobodys_results(gangway, cluster):
    job = gangway.run(["sh", "-c", "echo precious; exit 3"], num_gpus=1, name="mine")
    assert job.wait() == 3
    before = job.info()
    sweep(cluster, 12000)
    cluster.restart_head()
    cluster.wait_for("node", "n1", "ALIVE")

    assert job.wait() == 3
    assert job.info() == before == cluster.job("mine") == cluster.job(job.id[:12])
    assert cluster.run("job logs mine").stdout == "precious\n"
    for reference in (before["group"], "mine", job.id[:12]):
        assert cluster.group(reference)["id"] == before["group"]
    assert "no group 'nobodys'" in cluster.run("group show nobodys", code=1).stderr
    for flags in ["--name mine", "--state FAILED", "--all --mine"]:
        assert cluster.json(f"job list {flags}") == [before]
    assert gangway.jobs(name="mine") == gangway.jobs(state="FAILED") == [before]
    swept = gangway.jobs(all=True, user="sweeper")
    assert len(swept) == len({each["id"] for each in swept}) == 12000
    heading, *rows = cluster.run("job list --all --user sweeper").lines
    assert [row.split()[0] for row in rows] == [each["id"][:12] for each in swept]
    assert {row.index("CANCELLED") for row in rows} == {heading.index("STATE")}
    assert cluster.json("status")["jobs"]["CANCELLED"] == 12000


@pytest.mark.sanitized
def test_a_job_and_its_output_go_when_their_time_is_up(cluster):
    cluster.start_head("--keep 6s")
    node = cluster.add_node("n1")
    cluster.run("run --name brief -- echo hello")
    assert list(node.folder.glob("output/*/*"))
    sweep(cluster, 1500)
    wait_until(lambda: not cluster.json("job list --all") and not cluster.json("group list --all"))
    wait_until(lambda: not list(node.folder.glob("output/*/*")), "the output to go")
