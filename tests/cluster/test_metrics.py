"""/metrics: what Prometheus reads, without a key."""

import re
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from harness import kill, nodes_of, wait_until
from harness.web import fetch, scrape

pytestmark = pytest.mark.sanitized


def wait_for_metrics(url, wanted):
    def reached():
        samples = scrape(url)
        assert {series: samples.get(series) for series in wanted} == wanted
        return samples

    return wait_until(reached, "the metrics")


def test_totals_follow_the_cluster_and_name_nothing(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    cluster.add_node("secret-node", "--labels secret-key=secret-value", cpus=8, gpus=2)
    cluster.reserve("2:CPU=2,GPU=0.5,memory=1G --name secret-group", env={"USER": "secret-user"})
    cluster.create("GPU=2 --name secret-waiter")
    cluster.run("run --group secret-group --bundle-index 0 -- false", code=1)
    cluster.occupy("--group secret-group --bundle-index 1 --name secret-job")

    wait_for_metrics(
        url,
        {
            'gangway_resource_capacity{resource="GPU"}': 2,
            'gangway_resource_reserved{resource="GPU"}': 1,
            'gangway_resource_used{resource="GPU"}': 0.5,
            'gangway_resource_capacity{resource="memory"}': 16 << 30,
            'gangway_resource_used{resource="memory"}': 1 << 30,
            'gangway_nodes{state="ALIVE"}': 1,
            'gangway_nodes{state="DEAD"}': 0,
            'gangway_groups{state="CREATED"}': 1,
            'gangway_groups{state="PENDING"}': 1,
            'gangway_jobs{state="RUNNING"}': 1,
            'gangway_jobs{state="FAILED"}': 1,
            "gangway_queued_groups": 1,
            "gangway_group_creation_seconds_count": 1,
            "gangway_job_wait_seconds_count": 2,
        },
    )
    assert "secret" not in fetch(url).text


def test_histograms_measure_the_wait_and_reschedules_are_counted(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    late = cluster.create("CPU=1")["id"]
    cluster.create("CPU=100 --timeout 0.3", code=124)  # by when the first has waited as long
    cluster.add_nodes(2)
    group = cluster.wait_for("group", late, "CREATED")
    kill(cluster.nodes[nodes_of(group)[0]].pid)
    wait_for_metrics(url, {"gangway_group_reschedules_total": 1})
    cluster.wait_for("group", late, "CREATED")

    samples = wait_for_metrics(
        url,
        {
            'gangway_groups{state="CREATED"}': 1,
            "gangway_group_reschedules_total": 1,
            'gangway_group_wait_seconds_bucket{le="0.25"}': 0,
            'gangway_group_wait_seconds_bucket{le="300"}': 1,
            'gangway_group_creation_seconds_bucket{le="+Inf"}': 1,
        },
    )
    creation_s = samples["gangway_group_creation_seconds_sum"]
    assert creation_s == pytest.approx(group["stats"]["end_to_end_creation_latency_ms"] / 1000)
    assert 0.25 < samples["gangway_group_wait_seconds_sum"] < creation_s
    assert samples["gangway_store_sync_seconds_count"] >= 5
    assert samples["gangway_store_sync_seconds_sum"] > 0


def test_descriptors_are_the_kernels_count(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    coordinator = psutil.Process(cluster.coordinator_pid)
    # The scrape's own connection is among them, and is not closed at once.
    wait_until(lambda: coordinator.num_fds() + 1 == scrape(url)["process_open_fds"])
    assert scrape(url)["process_max_fds"] == coordinator.rlimit(psutil.RLIMIT_NOFILE)[0]


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on the PATH")
def test_promtool_finds_nothing(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    empty = fetch(url)
    assert re.match(r"text/plain; version=0\.0\.4", empty.getheader("Content-Type"))
    cluster.add_node("n1", "--resources", r'{"odd\"\\é":2}', gpus=1)
    cluster.run("run --gpus 0.57 -- true")
    wait_for_metrics(url, {r'gangway_resource_capacity{resource="odd\"\\é"}': 2})

    for text in (empty.text, fetch(url).text):
        command = ["promtool", "check", "metrics"]
        checked = subprocess.run(command, input=text.encode(), capture_output=True)
        assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on the PATH")
def test_the_alert_rules_are_sound_and_name_real_metrics(cluster):
    rules = Path(__file__).parents[2] / "deploy/alerts.yml"
    checked = subprocess.run(["promtool", "check", "rules", rules], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    cluster.add_node("n1", gpus=1)
    named = re.findall(r"\b(?:gangway|process)_\w+(?:\{(?!job)[^}]*\})?", rules.read_text())
    assert len(named) > 8
    wait_until(lambda: not [name for name in named if f"\n{name}" not in fetch(url).text])
