"""Where a head and the ranks are reached, whatever addresses their machines have."""

import pytest

from harness import wait_until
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


@pytest.mark.sanitized
def test_events_are_watched_on_a_head_whose_firewall_closes_the_port(cluster, network):
    [head] = network.add_hosts(1)
    cluster.start_head(f"--node-name n1 {SMALL}", host=head)
    head.execute(
        "nft",
        "add table inet wall; add chain inet wall in { type filter hook input priority 0; }; "
        "add rule inet wall in tcp flags syn reject with tcp reset",
    )
    events = cluster.background("events")
    wait_until(lambda: "watching" in events.stderr)
    for name in "first", "second":
        cluster.run(f"group create --name {name} CPU=1")
        wait_until(lambda name=name: f"{name} CREATED" in events.stdout, "the event")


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


SECOND_LINK = [
    "link add name eth1 type veth peer name eth2",
    "link set dev eth1 up",
    "link set dev eth2 up",
]

# What is done to a host that has 10.213.0.1 on eth0, and the address that it should then give.
ROUTES = {
    "two default routes": (
        "address add 10.9.0.1/24 dev eth1",
        "route add default dev eth0 metric 600",
        "route add default dev eth1 metric 100",
        "10.9.0.1",
    ),
    "a link-local address first": (
        "address flush dev eth0",
        "address add 169.254.3.1/24 dev eth0",
        "address add 10.9.0.1/24 dev eth1",
        "10.9.0.1",
    ),
    "only an IPv6 default route": (
        "address add fd00::1/64 dev eth1 nodad",
        "route add ::/0 dev eth1",
        "[fd00::1]",
    ),
    "a routed host": (
        "address add 10.9.0.1/32 dev lo",
        "route add default dev eth1 src 10.9.0.1",
        "10.9.0.1",
    ),
}


@pytest.mark.parametrize("routes", ROUTES)
def test_a_head_gives_the_address_that_its_default_route_uses(cluster, network, routes):
    [head] = network.add_hosts(1)
    *commands, expected = ROUTES[routes]
    head.ip(*SECOND_LINK, *commands)
    assert cluster.start_head(host=head)["address"].rpartition(":")[0] == expected


def meeting_points(cluster, ranks):
    show = 'echo "$MASTER_ADDR ${GLOO_SOCKET_IFNAME-none}"'
    return sorted(cluster.run(f"run -n {ranks} --strategy STRICT_SPREAD -- sh -c", show).lines)


def test_ranks_are_not_given_lo_for_an_address_that_is_kept_there(cluster, network):
    head, other = network.add_hosts(2)
    other.ip("address add 10.9.0.2/32 dev lo")
    cluster.start_head(host=head)
    cluster.add_node("n1", "--node-ip-address 10.9.0.2", host=other)
    assert meeting_points(cluster, 1) == ["10.9.0.2 eth0"]


def test_a_node_that_joins_by_loopback_leaves_the_heads_address_as_others_know_it(cluster, network):
    head, other = network.add_hosts(2)
    cluster.start_head(f"--node-name n1 {SMALL}", host=head)
    cluster.add_node("n3", host=other)
    loopback = cluster.address.replace(head.address, "localhost")
    cluster.run(f"start --address {loopback} --node-name n2 --node-ip-address {head.address}")
    assert (cluster.home / "address").read_text().strip() == cluster.address
    assert cluster.node("n1")["address"] == head.address
    assert meeting_points(cluster, 3) == [f"{head.address} eth0"] * 3


def test_connecting_by_loopback_keeps_the_heads_address_but_not_another_machines(cluster, network):
    head, other = network.add_hosts(2)
    cluster.start_head(host=head)
    saved = cluster.home / "address"
    known = cluster.address
    loopback = known.replace(head.address, "localhost")
    assert known in cluster.run("connect", loopback).stdout
    assert saved.read_text().strip() == known
    saved.write_text(known.replace(head.address, other.address))
    cluster.run("connect", loopback)
    assert saved.read_text().strip() == loopback


def start_where_its_name_is_loopback(cluster, host, line):
    """As Debian and Ubuntu write /etc/hosts."""
    hosts = cluster.work / "hosts"
    hosts.write_text("127.0.0.1 localhost\n127.0.1.1 itself\n")
    script = f"mount --bind {hosts} /etc/hosts && gangway start {SMALL} {line}"
    started = cluster.spawn("unshare", "--mount", "sh", "-c", script, host=host).wait()
    assert "itself is 127.0.1.1 on this machine" in started.stderr
    return started


def test_a_node_address_that_is_loopback_only_here_gives_way_to_the_real_one(cluster, network):
    head, other = network.add_hosts(2)
    cluster.start_head(host=head)
    flags = f"--address {cluster.address} --token-file {cluster.home}/token"
    start_where_its_name_is_loopback(cluster, other, f"{flags} --node-ip-address itself")
    assert meeting_points(cluster, 1) == [f"{other.address} eth0"]


def test_a_head_bound_to_a_name_that_is_loopback_here_says_that_others_cannot_join(
    cluster, network
):
    [head] = network.add_hosts(1)
    started = start_where_its_name_is_loopback(cluster, head, "--head --bind itself")
    assert "Other machines cannot reach that address" in started.stdout
