"""What a rank that has failed leaves behind: a filter may finish, and a worker may not."""

import pytest


@pytest.fixture(autouse=True)
def node(cluster):
    cluster.start_head()
    cluster.add_node("n1")


@pytest.mark.sanitized
def test_a_filter_that_computes_in_silence_may_finish(cluster):
    script = "exec > >(read line; while ((SECONDS < 2)); do :; done; echo $line); echo why; exit 3"
    assert cluster.run("run -- bash -c", script, code=3).lines == ["why"]


def test_a_worker_that_spins_is_stopped_though_it_shares_the_ranks_input(cluster):
    script = "(while ((SECONDS < 9)); do :; done; echo spared) <&0 & test -p /dev/stdin && exit 3"
    assert cluster.run("run -- bash -c", script, input="words", code=3).lines == []
