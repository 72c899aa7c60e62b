"""A node on which jobs keep failing, and a program that fails on every node."""

from harness import nodes_of, wait_until
from harness.web import scrape

FAILS_ON_N1 = 'test "$GANGWAY_NODE" != n1 && sleep 0.3'


def ended_jobs(cluster, count):
    def ended():
        jobs = cluster.json("status")["jobs"]
        return jobs["SUCCEEDED"] + jobs["FAILED"] == count and jobs

    return wait_until(ended, "the jobs to end")


def troubled_nodes(cluster):
    """One that is late with its heartbeats is among them for a moment."""

    def listed():
        status = cluster.json("status")
        assert status["nodes"]["SUSPECT"] == 0, status
        return status

    return wait_until(listed, "every node to be heard")["troubled_nodes"]


def test_a_broken_node_fails_few_jobs_and_shows_the_evidence_until_it_is_resumed(cluster):
    cluster.start_head()
    cluster.add_nodes(3, gpus=4)
    events = cluster.background("events --after 0")
    for seed in range(40):
        cluster.submit(f"--name j{seed} --gpus 1 -- sh -c", f"{FAILS_ON_N1} # {seed}")
    assert ended_jobs(cluster, 40)["FAILED"] <= 8

    evidence = "the same program does not fail elsewhere"
    (trouble,) = troubled_nodes(cluster)
    assert trouble["name"] == "n1" and evidence in trouble["reason"]
    failed = {job["name"] for job in cluster.json("job list --state FAILED")}
    assert {failure["name"] for failure in cluster.node("n1")["blame"]["failures"]} == failed
    assert "rank 0 on node n1 exited with code 1" in cluster.run("node show n1").stdout
    wait_until(lambda: evidence in events.stdout, "the event")

    assert cluster.json("node resume n1")["blame"] is None
    cluster.check_all_free()  # a node that still holds the last job's room would be the fullest
    assert nodes_of(cluster.json("run --gpus 1 -- true")) == ["n1"]


def test_a_hundred_jobs_that_fail_everywhere_take_no_node_out_of_service(cluster):
    cluster.start_head()
    cluster.add_nodes(3, gpus=4)
    for _ in range(100):
        cluster.submit("--gpus 1 -- false")
    assert ended_jobs(cluster, 100)["FAILED"] == 100
    assert troubled_nodes(cluster) == []
    cluster.run("run -n 12 --gpus 1 --timeout 30s -- true")


def test_a_restart_leaves_the_node_that_failed(cluster):
    cluster.start_head()
    cluster.add_nodes(3, gpus=2)
    job = cluster.json("run -n 4 --gpus 1 --max-restarts 1 -- sh -c", FAILS_ON_N1)
    assert [attempt["nodes"] for attempt in job["attempts"]] == [["n1", "n2"], ["n3", "n2"]]
    assert "did better elsewhere" in cluster.node("n1")["reason"]
    metrics = scrape(cluster.json("dashboard")["metrics_url"])
    assert metrics['gangway_blamed_nodes{level="placed last"}'] == 1
    cluster.check_all_free()
