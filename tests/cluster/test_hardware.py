"""A node offers what it may use. tests/unit/agent has the cgroup layouts and the finer cases."""

import os

import psutil
import pytest

from harness import BUILD, nodes_of

# The stand-in for NVML has a GPU for each letter of FAKE_GPUS.
FAKE_NVML = {"LD_LIBRARY_PATH": BUILD / "tests" / "fake-nvml"}


def detected(cluster, **options):
    cluster.start_head()
    cluster.add_node("n1", cpus=None, gpus=None, memory=None, **options)
    return cluster.node("n1")


def test_cpus_follow_the_affinity_and_memory_is_at_most_the_machines(cluster):
    one = {min(os.sched_getaffinity(0))}
    total = detected(cluster, preexec_fn=lambda: os.sched_setaffinity(0, one))["total"]
    assert 0 < total["CPU"] <= 1
    assert 0 < total["memory"] <= psutil.virtual_memory().total


def test_without_a_driver_there_are_no_gpus_and_no_error(cluster):
    node = detected(cluster, env=FAKE_NVML)
    assert "GPU" not in node["total"]
    assert "gangway/gpu-model" not in node["labels"]


@pytest.mark.sanitized
def test_gpus_come_from_nvml_and_can_be_selected_by_model(cluster):
    node = detected(cluster, env={**FAKE_NVML, "FAKE_GPUS": "HH"})
    assert node["total"]["GPU"] == 2
    selector = "gangway/gpu-model=NVIDIA H100"
    line = "run --cpus 0 --gpus 2 --selector"
    assert cluster.run(line, selector, "--", "printenv", "CUDA_VISIBLE_DEVICES").lines == ["0,1"]


@pytest.mark.parametrize("visible", ["3,1", "GPU-ab300000,GPU-ab100000"])
def test_an_agent_offers_just_its_visible_gpus_under_their_ids(cluster, visible):
    node = detected(
        cluster, env={**FAKE_NVML, "FAKE_GPUS": "AAAA", "CUDA_VISIBLE_DEVICES": visible}
    )
    assert node["total"]["GPU"] == 2
    seen = cluster.run("run --cpus 0 --gpus 2 -- printenv CUDA_VISIBLE_DEVICES")
    assert seen.lines == [visible]


def test_more_stated_gpus_than_are_visible_is_refused(cluster):
    cluster.start_head()
    line = f"start --address {cluster.address} --node-name n1 --num-gpus 2"
    refused = cluster.run(line, env={"CUDA_VISIBLE_DEVICES": "5"}, code=2)
    assert "CUDA_VISIBLE_DEVICES" in refused.stderr
    assert cluster.json("node list") == []


def test_a_bundle_can_ask_for_rays_accelerator_type(cluster, gangway):
    for name, gpus in (("ampere", "A"), ("hopper", "H")):
        cluster.add_node(name, gpus=None, env={**FAKE_NVML, "FAKE_GPUS": gpus})
    group = gangway.placement_group([{"GPU": 1, "accelerator_type:H100": 0.001}])
    assert group.wait()
    assert nodes_of(cluster.group(group.id)) == ["hopper"]
    assert not group.is_empty
    assert gangway.PlacementGroup.empty().is_empty
