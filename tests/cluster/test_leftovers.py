"""What outlasts a program that fails or is stopped: a filter may finish, and a worker may not."""

import gzip
import sys

import pytest

from harness import wait_until
from harness.people import Person, add_node_as, make_accounts
from harness.processes import named

FAILS_BEFORE_ITS_FILTER = (
    "exec > >(read line; while ((SECONDS < 2)); do :; done; echo $line); echo why; exit 3"
)


@pytest.fixture
def node(cluster):
    cluster.start_head()
    cluster.add_node("n1")


@pytest.mark.sanitized
def test_a_filter_that_computes_in_silence_may_finish(cluster, node):
    assert cluster.run("run -- bash -c", FAILS_BEFORE_ITS_FILTER, code=3).lines == ["why"]


def test_so_may_that_of_a_user_under_the_capabilities_of_the_shipped_unit(cluster):
    make_accounts(cluster)
    cluster.start_head()
    add_node_as(cluster, "n1", "capable")
    alice = Person(cluster, "alice")
    assert alice.run("run -- bash -c", FAILS_BEFORE_ITS_FILTER, code=3).lines == ["why"]


def test_a_worker_that_spins_is_stopped_though_it_shares_the_ranks_input(cluster, node):
    script = "(while ((SECONDS < 9)); do :; done; echo spared) <&0 & test -p /dev/stdin && exit 3"
    assert cluster.run("run -- bash -c", script, input="words", code=3).lines == []


SAVER = """
import pathlib, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved")))
pathlib.Path("ready").touch()
while True:
    time.sleep(0.1)
"""


def test_a_busy_filter_may_finish_the_last_words_of_a_program_that_is_stopped(cluster, node):
    slow = "read line; SECONDS=0; while ((SECONDS < 3)); do :; done; echo $line"
    job = cluster.submit("-- bash -c", f'"$0" -c "$1" | ({slow})', sys.executable, SAVER)
    wait_until((cluster.work / "ready").exists, "the program's handler")
    cluster.run("job cancel", job)
    cluster.run("job wait", job, code=125)
    assert cluster.run("job logs", job).lines == ["saved"]


def test_gzip_is_not_taken_for_the_program_though_it_has_a_handler(cluster, node):
    job = cluster.submit("-- bash -c", '"$0" -c "$1" | gzip >log.gz', sys.executable, SAVER)
    wait_until(lambda: (cluster.work / "ready").exists() and named("gzip"), "both to run")
    cluster.run("job cancel", job)
    cluster.run("job wait", job, code=125)
    assert gzip.decompress((cluster.work / "log.gz").read_bytes()) == b"saved\n"
