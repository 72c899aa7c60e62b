"""Ranks in cgroups, on a real kernel in a guest. It boots once, so this is one story."""

import shlex

import pytest

from harness import wait_until
from harness.guest import Guest
from harness.people import shipped_capabilities

pytestmark = pytest.mark.heavy

MB = 1 << 20
OWN = "/sys/fs/cgroup/own"
DELEGATE = f"""
    echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
    mkdir {OWN} {OWN}/../foreign
    echo 200 >{OWN}/pids.max
    chown user {OWN} {OWN}/cgroup.procs {OWN}/cgroup.subtree_control
"""
HOLDER = "sh -c 'dd if=/dev/zero bs=70M count=1 | sleep 600'"
SPINNER = "sh -c 'while :; do :; done'"
BOMB = "setsid sh -c 'sleep 600 & exec sh /tmp/bomb' & setsid sh /tmp/bomb & exec sleep 600"


def start(guest, cgroup, flags):
    """As an ordinary user, from a shell that is in the cgroup too."""
    command = shlex.quote(f"GANGWAY_HOME=/tmp/home gangway start {flags}; exit $?")
    guest.sh(f"echo $$ >{cgroup}/cgroup.procs; su user -c {command}")


def check_a_rank_cannot_take_the_agents_oom_score(guest):
    """The node is as the unit with accounts.conf starts it, which takes CAP_SYS_RESOURCE."""
    capabilities = shipped_capabilities(all_of_them=True)
    guest.sh(f"""
        echo ann:x:1001:1001::/tmp:/bin/sh >>/etc/passwd
        echo -900 >/proc/self/oom_score_adj
        export GANGWAY_HOME=/tmp/home
        /bin/real-setpriv --reuid 1000 --regid 1000 --clear-groups --inh-caps {capabilities} \\
            --ambient-caps {capabilities} gangway start --address auto --node-name n3
    """)
    lower = "exec 2>&1; echo 0 >/proc/self/oom_score_adj; cat /proc/self/oom_score_adj"
    said = guest.sh(f"""
        export GANGWAY_HOME=/tmp/home
        GANGWAY_TOKEN=$(gangway user add ann) gangway run --node n3 -- sh -c '{lower}'
    """)
    assert said.split()[-1] == "200"


def test_the_kernel_keeps_ranks_apart(cluster):
    guest = Guest(cluster, memory="512M")

    def gangway(line, code=0):
        words, dashes, command = line.partition(" -- ")
        return guest.json(f"GANGWAY_HOME=/tmp/home gangway {words} --json{dashes}{command}", code)

    def usage(job):
        return gangway(f"job show {job}")["ranks"][0]["usage"] or {"memory": 0, "cpu_seconds": 0}

    def agent_of(node):
        return wait_until(lambda: gangway(f"node show {node}")["agent"], "its agent's answer")

    guest.sh(DELEGATE)
    start(guest, OWN, "--head --bind 127.0.0.1 --node-name n1 --num-cpus 5 --memory 100M")
    assert agent_of("n1")["enforcement"] == "cgroup"

    # The rank that is furthest over its reservation goes, though another is larger.
    holder = gangway(f"run -d --memory 80M -- {HOLDER}")["id"]
    wait_until(lambda: 70 * MB <= usage(holder)["memory"] < 80 * MB, "the holder's memory")
    # A rank that is about to start has an empty cgroup, which a restart must leave alone.
    guest.sh(f"cd {OWN}/gangway.ranks-* && mkdir starting")
    gangway("restart --node-name n1")
    guest.sh(f"rmdir {OWN}/gangway.ranks-*/starting")
    hog = gangway("run --memory 10M -- tail /dev/zero", code=137)
    assert "killed for memory: it reserved 10M and used " in hog["reason"]
    assert "passed the 100M that it offers" in hog["reason"]

    limited = gangway("run --memory-limit 20M -- sh -c 'tail /dev/zero; sleep 600'", code=137)
    assert "used 20M, with a --memory-limit of 20M" in limited["reason"]

    guest.sh(f"echo {shlex.quote(BOMB)} >/tmp/bomb")
    bomb = gangway("run -- sh /tmp/bomb", code=137)
    assert "more than 100 processes and threads" in bomb["reason"]
    assert gangway(f"job show {holder}")["state"] == "RUNNING"

    # The guest has one processor.
    small, large = (gangway(f"run -d --cpus {cpus} -- {SPINNER}")["id"] for cpus in (1, 3))
    spent = f"for job in {small} {large}; do head -1 {OWN}/gangway.ranks-*/$job.*/cpu.stat; done"
    wait_until(lambda: usage(large)["cpu_seconds"], "both to run")

    def shared_as_reserved():
        """A second in which the whole guest was kept waiting shows nothing."""
        figures = [int(word) for word in guest.sh(f"{spent}; sleep 1; {spent}").split()[1::2]]
        assert 2.3 < (figures[3] - figures[1]) / (figures[2] - figures[0]) < 4
        return True

    wait_until(shared_as_reserved, "the processor to be shared")

    # Without a cgroup of its own a node watches, and makes none.
    gangway(f"job cancel {small} {large}")
    start(guest, f"{OWN}/../foreign", "--address auto --node-name n2")
    agent = agent_of("n2")
    assert agent["enforcement"] == "watch" and "not delegated" in agent["enforcement_reason"]

    check_a_rank_cannot_take_the_agents_oom_score(guest)

    gangway("stop --force")
    left = guest.sh("cd /sys/fs/cgroup; find . -type d").split()
    assert sorted(left) == [".", "./foreign", "./own", "./own/gangway.daemons"]
    assert "gangway" not in guest.sh("dmesg | grep 'Killed process'")
