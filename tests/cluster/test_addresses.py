"""Where a head can be reached, whatever addresses its machine has."""

import pytest

from harness.python import start_python

SMALL = "--num-cpus 2 --num-gpus 0 --memory 1G"

# What is done to a host that has an IPv4 address and a link-local IPv6 one.
MACHINES = {
    "offline": ["link set dev eth0 down", "address flush dev eth0"],
    "only IPv4": ["address flush dev eth0 scope link"],
    "only IPv6": ["address flush dev eth0 scope global", "address add fd00::1/64 dev eth0 nodad"],
}


@pytest.mark.parametrize("ipv6", [False, True])
def test_by_default_a_head_is_reached_from_other_machines(cluster, network, ipv6):
    head, other = network.add_hosts(2)
    if ipv6:
        for number, host in enumerate((head, other), 1):
            host.ip(f"address add fd00::{number}/64 dev eth0 nodad")
    started = cluster.start_head(f"--node-name n1 {SMALL}", host=head)
    assert started["address"] == cluster.address
    cluster.add_node("n2", host=other)
    assert cluster.node("n2")["address"] == other.address
    if ipv6:
        cluster.address = cluster.address.replace(head.address, "[fd00::1]")
        cluster.add_node("n3", host=other)
        assert cluster.node("n3")["address"] == "fd00::2"


def test_the_head_is_found_on_its_machine_after_that_changes_its_address(cluster, network):
    head, other = network.add_hosts(2)
    cluster.start_head(f"--node-name n1 {SMALL}", host=head)
    sharing_the_home = {"host": other, "env": {"GANGWAY_HOME": cluster.home}}
    assert cluster.address in cluster.run("status", **sharing_the_home).stdout
    head.ip("address flush dev eth0", "address add 10.213.0.99/24 dev eth0")
    assert cluster.run("run -- echo here").lines == ["here"]


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("bind", ["", "--bind 127.0.0.1", "--bind ::1"])
def test_a_head_runs_jobs_on_loopback_whatever_other_addresses_there_are(
    cluster, network, machine, bind
):
    [head] = network.add_hosts(1)
    head.ip(*MACHINES[machine])
    cluster.start_head(f"--node-name n1 {SMALL} {bind}", host=head)
    assert cluster.run("run -- echo here").lines == ["here"]


@pytest.mark.parametrize("machine", MACHINES)
def test_the_library_reaches_loopback_whatever_other_addresses_there_are(cluster, network, machine):
    [head] = network.add_hosts(1)
    head.ip(*MACHINES[machine])
    cluster.start_head(f"--node-name n1 {SMALL}", host=head)
    # Only the resolver reads this as 127.0.0.1, so the local socket is not tried.
    address = cluster.address.replace(head.address, "127.1")
    script = f"import gangway; gangway.init('{address}'); print(len(gangway.nodes()))"
    assert start_python(cluster, script).wait(0).lines == ["1"]


def test_a_head_that_started_offline_is_reached_once_its_network_is_up(cluster, network):
    head, other = network.add_hosts(2)
    head.ip(*MACHINES["offline"])
    cluster.start_head(host=head)
    head.ip("link set dev eth0 up", f"address add {head.address}/24 dev eth0")
    cluster.add_node("n1", host=other)
    for number, host in enumerate((head, other), 1):
        host.ip(f"address add fd00::{number}/64 dev eth0 nodad")
    cluster.address = cluster.address.replace(head.address, "[fd00::1]")
    cluster.add_node("n2", host=other)
    assert [node["address"] for node in cluster.json("node list")] == [other.address, "fd00::2"]
