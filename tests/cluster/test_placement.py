"""Where groups go, in what order, and what a waiting one says."""

import collections
import itertools
import time

import pytest

from harness import kill, nodes_of, wait_until


def start(cluster, *cpus, head=""):
    cluster.start_head(head)
    for amount in cpus:
        cluster.add_nodes(1, cpus=amount)


def test_unequal_bundles_fit_unequal_nodes_in_any_order(cluster):
    start(cluster, 8, 16, 16)
    for order in sorted(set(itertools.permutations(["CPU=8", "CPU=16", "CPU=16"]))):
        group = cluster.reserve(" ".join(order))
        assert nodes_of(group)[order.index("CPU=8")] == "n1"
        cluster.run("group remove", group["id"])


@pytest.mark.sanitized
def test_a_fit_that_greedy_packing_misses_is_found(cluster):
    start(cluster, 6, 4)
    assert nodes_of(cluster.reserve("CPU=3 CPU=3 CPU=4")) == ["n1", "n1", "n2"]


def test_strict_spread_leaves_the_big_node_to_the_bundle_that_needs_it(cluster):
    cluster.start_head()
    cluster.add_node("big", cpus=8, gpus=2)
    cluster.add_node("small", cpus=1, gpus=1)
    assert nodes_of(cluster.reserve("GPU=1 CPU=4 --strategy STRICT_SPREAD")) == ["small", "big"]


@pytest.mark.sanitized
def test_fractions_are_counted_for_each_device(cluster):
    cluster.start_head()
    cluster.add_nodes(3, gpus=2)
    cluster.create("7:GPU=0.6 --name seven")
    cluster.wait_blocked("seven", "INFEASIBLE")
    bundles = cluster.reserve("6:GPU=0.6")["bundles"]
    assert len({(bundle["node"], *bundle["devices"]["GPU"]) for bundle in bundles}) == 6
    cluster.check_books()


@pytest.mark.sanitized
def test_gpus_keep_their_cpus_for_the_work_that_is_live_also_after_a_restart(cluster):
    cluster.start_head()
    cluster.add_node("tight", cpus=8, gpus=3)
    cluster.add_node("roomy", cpus=32, gpus=3)
    for name in "tight", "roomy":
        cluster.reserve(f"CPU=2,GPU=1 --selector gangway/node={name}")
    cluster.restart_head()
    wait_until(lambda: all(node["state"] == "ALIVE" for node in cluster.json("node list")))
    assert nodes_of(cluster.reserve("CPU=6,GPU=1")) == ["roomy"]
    assert nodes_of(cluster.reserve("3:CPU=2,GPU=1")) == ["tight", "tight", "roomy"]


def test_neighbouring_bundles_share_a_node_with_rising_devices(cluster):
    cluster.start_head()
    cluster.add_nodes(8, cpus=8, gpus=8)
    bundles = cluster.reserve("64:CPU=1,GPU=1")["bundles"]
    for first in range(0, 64, 8):
        eight = bundles[first : first + 8]
        assert len({bundle["node"] for bundle in eight}) == 1
        assert [bundle["devices"]["GPU"] for bundle in eight] == [[str(n)] for n in range(8)]


def test_packing_keeps_a_whole_node_free(cluster):
    cluster.start_head()
    cluster.add_nodes(2, gpus=8)
    first, second, third = (set(nodes_of(cluster.reserve(f"{n}:GPU=1"))) for n in (4, 4, 8))
    assert first == second != third
    assert len(first) == len(third) == 1


def test_spread_is_even_over_unequal_nodes(cluster):
    start(cluster, 64, 4)
    group = cluster.reserve("6:CPU=1 --strategy SPREAD")
    assert collections.Counter(nodes_of(group)) == {"n1": 3, "n2": 3}


def test_bundles_without_gpus_stay_off_gpu_nodes(cluster):
    cluster.start_head()
    cluster.add_node("gpu", cpus=2, gpus=1)
    cluster.add_node("plain", cpus=16)
    assert nodes_of(cluster.reserve("2:CPU=1")) == ["plain", "plain"]


def test_equal_groups_are_served_by_priority_and_then_as_they_came(cluster):
    start(cluster, 1)
    cluster.reserve("CPU=1 --name holder")
    for name in ("first", "second", "third"):
        cluster.create(f"CPU=1 --name {name}")
    cluster.create("CPU=1 --name urgent --priority 1")
    order = ["urgent", "first", "second", "third"]
    positions = [cluster.json("group explain", name)["queue_position"] for name in order]
    assert positions == [1, 2, 3, 4]
    for leaving, following in zip(["holder", *order], order):
        cluster.run("group remove", leaving)
        cluster.run("group wait --timeout 20s", following)


@pytest.mark.sanitized
def test_a_big_group_gets_its_turn_among_endless_small_ones(cluster):
    start(cluster, 2, 2)
    small = collections.deque(cluster.reserve("CPU=1")["id"] for _ in range(3))
    cluster.create("2:CPU=2 --name big")
    # A new small group always arrives before an old one leaves, so the cluster never empties.
    for _ in range(12):
        small.append(cluster.create("CPU=1")["id"])
        cluster.run("group remove", small.popleft())
    cluster.run("group wait big --timeout 20s")


def test_an_older_resident_in_a_big_groups_way_does_not_idle_the_cluster(cluster):
    start(cluster, 2, 2)
    cluster.reserve("CPU=1 --name resident")
    cluster.create("2:CPU=2 --name big")
    for _ in range(6):
        cluster.run("group remove", cluster.reserve("3:CPU=1")["id"])
    assert cluster.group("big")["state"] == "PENDING"


def test_a_later_resident_holds_others_up_for_one_earmark_limit(cluster):
    limit_s = 5
    start(cluster, 2, 2, head=f"--earmark-limit {limit_s}s")
    cluster.reserve("CPU=1 --name older")
    for number in range(4):
        cluster.create(f"2:CPU=2 --name big{number}")
    cluster.reserve("CPU=1 --name resident")
    began = time.monotonic()
    cluster.run("group remove older")
    cluster.create("CPU=1 --name small")

    explained = cluster.json("group explain small")
    assert [holder["name"] for holder in explained["earmarked_by"]] == ["big0"]
    assert "big0" in explained["reason"]
    cluster.run("group wait small --timeout 30s")
    # A limit for each of the big groups would make four.
    assert limit_s - 0.1 < time.monotonic() - began < 3.5 * limit_s


@pytest.mark.sanitized
def test_a_bundle_larger_than_any_node_says_so_in_numbers(cluster):
    start(cluster, 1, 1)
    cluster.create("CPU=2 --name g")
    reason = cluster.wait_blocked("g", "INFEASIBLE")["reason"]
    assert "2 CPU on one node" in reason
    assert "largest has 1" in reason
    (shape,) = cluster.json("group explain g")["shapes"]
    assert (shape["nodes"], shape["too_small"], shape["room_for"]) == (2, 2, 0)
    assert [demand["reason"] for demand in cluster.json("status")["demands"]] == [reason]
    for command in ("status", "group explain g", "group show g"):
        assert "largest has 1" in cluster.run(command).stdout


def test_a_misspelt_resource_is_pointed_out(cluster):
    cluster.start_head()
    cluster.add_node("n1", "--resources GPU_A100=1")
    cluster.create("gpu_a100=1 --name g")
    reason = cluster.wait_blocked("g", "INFEASIBLE")["reason"]
    assert "gpu_a100" in reason
    assert "GPU_A100" in reason


@pytest.mark.sanitized
def test_explain_accounts_for_every_node_and_names_who_holds_the_room(cluster):
    cluster.start_head()
    cluster.add_node("elsewhere", "--labels zone=b", gpus=4)
    cluster.add_node("small", "--labels zone=a", gpus=1)
    cluster.add_node("busy", "--labels zone=a", gpus=4)
    cluster.reserve("GPU=3 --name hog --selector zone=a")
    for name in ("g", "twin"):
        cluster.create(f"GPU=2 --name {name} --selector zone=a")
    cluster.wait_blocked("g", "NO_RESOURCES")

    explained = cluster.json("group explain g")
    (shape,) = explained["shapes"]
    counts = ("nodes", "excluded_by_selector", "too_small", "in_use", "with_room")
    assert [shape[count] for count in counts] == [3, 1, 1, 1, 0]
    assert (shape["nearest_node"], shape["nearest_lacks"]) == ("busy", {"GPU": 1})
    assert [(held["name"], held["resources"]) for held in explained["held_by"]] == [
        ("hog", {"GPU": 3})
    ]
    assert (explained["queue_position"], explained["queue_length"]) == (1, 2)
    assert [demand["count"] for demand in cluster.json("status")["demands"]] == [2]


def test_a_wait_times_out_and_the_group_is_created_when_a_node_joins(cluster):
    start(cluster, 1)
    cluster.create("CPU=2 --name g")
    began = time.monotonic()
    waited = cluster.run("group wait g --timeout 1s", code=124)
    assert time.monotonic() - began >= 1
    assert "largest has 1" in waited.stderr
    waiting = cluster.background("group wait g --json")
    cluster.add_node("large", cpus=2)
    assert nodes_of(waiting.wait().json()) == ["large"]


def test_a_lease_that_can_never_fit_is_refused_at_once(cluster):
    start(cluster, 4)
    cluster.reserve("CPU=1 CPU=2 --name g")
    for lease in ("--cpus 3", "--cpus 2 --bundle-index 0"):
        assert "CPU" in cluster.run(f"run --group g {lease} -- true", code=1).stderr
    assert cluster.run("run --group g --cpus 2 -- printenv GANGWAY_BUNDLE_INDEX").lines == ["1"]


@pytest.mark.sanitized
def test_a_group_keeps_to_one_rack_and_moves_only_when_all_of_it_is_lost(cluster):
    def add(name, rack):
        cluster.add_node(name, f"--labels rack={rack}" if rack else "", gpus=4)

    def wait_placed_on(*names):
        wait_until(lambda: set(nodes_of(cluster.group("g"))) == set(names), f"g on {names}")
        cluster.wait_for("group", "g", "CREATED")

    cluster.start_head()
    for name, rack in (("bare1", None), ("bare2", None), ("a1", "r1"), ("b1", "r2"), ("b2", "r2")):
        add(name, rack)
    cluster.reserve("2:GPU=4 --same rack --name g")
    wait_placed_on("b1", "b2")

    add("a2", "r1")
    kill(cluster.nodes["b1"].pid)
    cluster.wait_for("group", "g", "RESCHEDULING")
    assert set(nodes_of(cluster.group("g"))) == {"b2", None}
    add("b3", "r2")
    wait_placed_on("b2", "b3")

    kill(cluster.nodes["b2"].pid, cluster.nodes["b3"].pid)
    wait_placed_on("a1", "a2")
    cluster.check_books()
