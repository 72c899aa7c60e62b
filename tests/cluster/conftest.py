"""Fixtures for tests that drive the built programs.

    GANGWAY_BUILD=build /usr/bin/python3 -m pytest -n 8 tests/cluster

Every test has its own folder and processes, and as root a network to itself, so any number can run
at once.
"""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cluster, Network, processes  # noqa: E402
from harness.network import enter_new_namespace, why_no_namespaces  # noqa: E402
from harness.python import PACKAGE_PATH  # noqa: E402
from harness.waiting import PATIENCE_S  # noqa: E402

CLUSTERS = pytest.StashKey()
FIRST_DEALS = 32  # xdist begins by dealing a quarter of the tests, to tests/run.sh's eight workers

# A script's background jobs ignore Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Long waits begin first, and apart, since a worker is dealt neighbours."""
    long = [item for item in items if item.get_closest_marker("long")]
    items[:] = [item for item in items if not item.get_closest_marker("long")]
    gap = len(items) // FIRST_DEALS + 1
    for number, item in enumerate(long):
        items.insert(number * gap, item)


@pytest.fixture(autouse=True, scope="session")
def own_network():
    """A port that a test frees stays free, and no other test's client dials it.

    One for each worker, not each test: the library's threads stay in the one where they began.
    """
    if not why_no_namespaces():
        enter_new_namespace()


@pytest.fixture(autouse=True)
def no_process_left():
    processes.adopt_orphans()
    yield
    processes.end_descendants()


@pytest.fixture
def new_cluster(request):
    """Makes clusters, for a test that needs more than one."""
    clusters = request.node.stash[CLUSTERS] = []

    def make():
        # Not pytest's tmp_path, which is too long for a Unix socket's address.
        clusters.append(Cluster(Path(tempfile.mkdtemp(prefix="gangway-", dir="/tmp"))))
        return clusters[-1]

    yield make
    crashes = [crash for cluster in clusters for crash in cluster.crashes()]
    processes.end_descendants()
    for cluster in clusters:
        shutil.rmtree(cluster.folder)
    if crashes:
        pytest.fail("\n".join(crashes), pytrace=False)


@pytest.fixture
def cluster(new_cluster):
    """A cluster with nothing started yet."""
    return new_cluster()


@pytest.fixture
def network():
    """A bridge with no hosts yet."""
    if reason := why_no_namespaces():
        pytest.skip(reason)
    return Network()


@pytest.fixture
def gangway(cluster, monkeypatch):
    """The built Python package, connected to a cluster of one node, n1, of 4 CPUs and 2 GPUs."""
    monkeypatch.syspath_prepend(PACKAGE_PATH)
    monkeypatch.chdir(cluster.work)
    import gangway

    cluster.start_head()
    cluster.add_node("n1", "--labels rack=r1", cpus=4, gpus=2)
    gangway.init(cluster.address, token_file=cluster.home / "token")
    yield gangway
    gangway.shutdown()


@pytest.fixture
def patient(gangway, monkeypatch):
    """A wait that runs out awaits the coordinator's answer, however busy the machine is."""
    for module in gangway._futures, gangway._groups, gangway._leases:
        monkeypatch.setattr(module, "REASON_PATIENCE_S", PATIENCE_S)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when != "teardown":
        for cluster in item.stash.get(CLUSTERS, []):
            report.sections.extend(cluster.evidence())
