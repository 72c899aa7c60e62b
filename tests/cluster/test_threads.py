"""How many threads the programs start, and what they say when they cannot."""

import psutil
import pytest

from harness.network import why_no_namespaces

HEAD = "gangway start --head --bind 127.0.0.1 --port 0 --dashboard-port 0 --json"
ROOM_FOR_FEW_STACKS = ["prlimit", f"--stack={64 << 20}", f"--as={400 << 20}"]


def test_threads_do_not_grow_with_the_processors(cluster):
    if reason := why_no_namespaces():
        pytest.skip(reason)
    (cluster.work / "online").write_text("0-255\n")
    script = f"""set -e
        mount --bind online /sys/devices/system/cpu/online
        [ "$(getconf _NPROCESSORS_ONLN)" = 256 ]
        {HEAD}"""
    started = cluster.spawn("unshare", "--mount", "sh", "-c", script).wait().json()
    for daemon in "coordinator_pid", "agent_pid":
        assert psutil.Process(started[daemon]).num_threads() < 32


def test_a_head_without_room_for_its_threads_names_the_limit(cluster):
    assert "ulimit -v" in cluster.spawn(*ROOM_FOR_FEW_STACKS, *HEAD.split()).wait(1).stderr


@pytest.mark.parametrize("command", ["status", "start"])
def test_a_dialler_without_room_for_its_threads_does_not_blame_the_head(cluster, command):
    cluster.start_head()
    # Only the resolver reads this as 127.0.0.1, so the local socket is not tried.
    address = cluster.address.replace("127.0.0.1", "127.1")
    refused = cluster.spawn(*ROOM_FOR_FEW_STACKS, "gangway", command, "--address", address).wait(1)
    assert "ulimit -v" in refused.stderr
    assert "check the address" not in refused.stderr
