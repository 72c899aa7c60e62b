"""A rank whose first process is kept waiting before it runs the command, as on a busy machine."""

import pytest

from harness.tools import preloading

pytestmark = pytest.mark.sanitized

SLOW_SESSION = """
#include <sys/syscall.h>
#include <unistd.h>
pid_t setsid(void)
{
    usleep(400000);
    return syscall(SYS_setsid);
}
"""


def test_a_fenced_rank_that_is_slow_to_make_its_group_is_not_killed(cluster):
    cluster.start_head()
    cluster.add_node("n1", env=preloading(cluster, SLOW_SESSION))
    assert cluster.json("run --max-restarts 1 -- true")["attempt"] == 0
