"""The harness's own promises. If these broke, other tests would pass without testing anything."""

import os
import sys

import psutil

from harness import Witnesses, alive, processes, wait_until

LISTEN = """
import socket
listener = socket.socket(type=socket.SOCK_DGRAM)
listener.bind(("", 7000))
print("listening", flush=True)
while True:
    print(listener.recv(100).decode(), flush=True)
"""


def test_clean_up_ends_a_stopped_daemon_in_a_session_of_its_own(cluster):
    pid = int(cluster.spawn("sh", "-c", "setsid sleep 600 & echo $!").wait().stdout)
    processes.freeze(pid)
    assert alive(pid)
    processes.end_descendants()
    assert not psutil.pid_exists(pid)


def test_a_sanitizer_message_on_standard_error_counts_as_a_crash(cluster):
    command = cluster.spawn("sh", "-c", "echo 'a.c:1:2: runtime error: overflow' >&2").wait()
    assert len(cluster.crashes()) == 1
    command.stderr_path.write_text("")


def test_a_test_and_its_programs_share_no_port_with_the_machine(cluster, network):
    own = os.readlink("/proc/self/ns/net")
    assert own != os.readlink(f"/proc/{os.getppid()}/ns/net")
    assert cluster.spawn("readlink", "/proc/self/ns/net").wait().lines == [own]


def test_partitions_drop_just_the_directions_that_they_name(cluster, network):
    a, b = network.add_hosts(2)
    heard = {host: cluster.spawn(sys.executable, "-c", LISTEN, host=host) for host in (a, b)}
    wait_until(lambda: heard[a].lines and heard[b].lines)

    def exchange(word):
        for source, destination in ((a, b), (b, a)):
            send = f"printf {word} > /dev/udp/{destination.address}/7000"
            cluster.spawn("bash", "-c", send, host=source).wait()

    # A word may wait for its neighbour's address, and would then meet the next partition.
    exchange("whole")
    wait_until(lambda: "whole" in heard[a].lines and "whole" in heard[b].lines)
    network.drop(a, b)
    exchange("one-way")
    wait_until(lambda: "one-way" in heard[a].lines)
    network.cut_off(a)
    exchange("cut")
    network.heal()
    exchange("healed")
    wait_until(lambda: "healed" in heard[a].lines and "healed" in heard[b].lines)
    assert heard[a].lines == ["listening", "whole", "one-way", "healed"]
    assert heard[b].lines == ["listening", "whole", "healed"]


def test_witnesses_see_a_shared_gpu_a_repeated_rank_and_overlapping_attempts(cluster):
    witnesses = Witnesses(cluster)
    names = ("GANGWAY_JOB_ID", "GANGWAY_ATTEMPT", "RANK", "GANGWAY_DEVICES_GPU")
    ranks = ["a 1 0 0", "a 1 1 1", "b 0 0 1", "a 1 0 2", "a 2 0 3", "b 1 0 4", "b 0 1 5"]
    for count, rank in enumerate(ranks, 1):
        env = dict(zip(names, rank.split()), GANGWAY_NODE="n")
        cluster.spawn(*witnesses.command[1:], env=env)
        wait_until(lambda count=count: len(witnesses.starts()) == count)
    assert witnesses.overlaps() == [
        "b 0 0 n: GPU 1 is in use",
        "a 1 0 n: this rank already runs",
        "a 2 0 n: an earlier attempt still runs",
        "b 1 0 n: an earlier attempt still runs",
        "b 0 1 n: a later attempt already runs",
    ]
