"""How many threads the programs start, and what they say when they cannot."""

import sys

import psutil
import pytest

from harness import BUILD
from harness.network import why_no_namespaces
from harness.python import PACKAGE_PATH

HEAD = "gangway start --head --bind 127.0.0.1 --port 0 --dashboard-port 0 --json"
ROOM_FOR_FEW_STACKS = ["prlimit", f"--stack={64 << 20}", f"--as={400 << 20}"]


@pytest.fixture
def on_256_processors(cluster):
    """Words that run a command there."""
    if reason := why_no_namespaces():
        pytest.skip(reason)
    (cluster.work / "online").write_text("0-255\n")
    script = """mount --bind online /sys/devices/system/cpu/online
        [ "$(getconf _NPROCESSORS_ONLN)" = 256 ]
        exec "$@" """
    return ["unshare", "--mount", "sh", "-ec", script, "sh"]


def test_the_library_starts_few_threads_and_exports_no_nng(cluster, on_256_processors):
    cluster.start_head()
    script = f"""import ctypes, os, gangway
gangway.init("{cluster.address.replace("127.0.0.1", "127.1")}")
print(len(os.listdir("/proc/self/task")), "libgnutls" in open("/proc/self/maps").read())
print(hasattr(ctypes.CDLL("{BUILD}/lib/libgangway.so"), "nng_version"))"""
    python = [sys.executable, "-c", script]
    ran = cluster.spawn(*on_256_processors, *python, env={"PYTHONPATH": PACKAGE_PATH}).wait()
    threads, uses_tls, exports_nng = ran.stdout.split()
    assert int(threads) <= 12
    assert (uses_tls, exports_nng) == ("True", "False")


def test_the_daemons_threads_do_not_grow_with_the_processors(cluster, on_256_processors):
    started = cluster.spawn(*on_256_processors, *HEAD.split()).wait().json()
    for daemon in "coordinator_pid", "agent_pid":
        assert psutil.Process(started[daemon]).num_threads() <= 12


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
