"""libgangway from outside: programs built against the installed files. See library/consumer.c."""

import re
import shlex
import subprocess

import pytest

from harness import BUILD, REPOSITORY, freeze, wait_until
from harness.tools import tool

CONSUMER = REPOSITORY / "tests/cluster/library"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The library's files, installed and then moved, as a package would move them."""
    folder = tmp_path_factory.mktemp("library")
    tool("cmake", "--install", BUILD / "client/lib", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    (found,) = prefix.rglob("libgangway.so")
    return found


@pytest.fixture(scope="module")
def consumer(prefix):
    build = prefix.with_name("consumer")
    tool("cmake", "-S", CONSUMER, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    tool("cmake", "--build", build)
    return build / "consumer"


@pytest.fixture
def node(cluster):
    cluster.start_head("--node-name n1 --num-cpus 8 --num-gpus 2")


def check_silent_and_tidy(cluster, program, stdout=""):
    program.wait()
    assert (program.stdout, program.stderr) == (stdout, "")
    assert cluster.json("group list") == []
    cluster.check_all_free()


def ride_out_a_restart(cluster, *command):
    program = cluster.spawn(*command, "restart", stdin=subprocess.PIPE, bufsize=0)
    for step, act in enumerate((lambda: freeze(cluster.coordinator_pid), cluster.restart_head)):
        wait_until(lambda step=step: program.code is not None or len(program.lines) > step)
        assert program.code is None, program
        act()
        program.process.stdin.write(b"\n")
    check_silent_and_tidy(cluster, program, "ready\n" * 2)


def test_the_library_is_versioned_and_exports_just_what_its_header_declares(prefix, library):
    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/gangway.h").read_text(), flags=re.DOTALL)
    declared = set(re.findall(r"\b(gangway_\w+)\(", header))
    symbols = tool("nm", "--dynamic", "--defined-only", "--format=posix", library).splitlines()
    exported = {name.partition("@")[0] for name, kind, *_ in map(str.split, symbols) if kind != "A"}
    assert "gangway_open" in declared
    assert exported == declared
    assert re.search(r"SONAME +libgangway\.so\.0\n", tool("objdump", "--private-headers", library))


def test_the_example_builds_through_pkg_config_and_runs(cluster, library):
    search = {"PKG_CONFIG_PATH": library.parent / "pkgconfig"}
    flags = shlex.split(tool("pkg-config", "--cflags", "--libs", "gangway", env=search))
    program = cluster.work / "reserve"
    tool("cc", "-std=c99", *STRICT, REPOSITORY / "docs/examples/reserve.c", *flags, "-o", program)
    loader = {"LD_LIBRARY_PATH": library.parent}
    assert "gangway start" in cluster.spawn(program, env=loader).wait(code=1).stderr

    cluster.start_head()
    cluster.add_nodes(2)
    ran = cluster.spawn(program, env=loader).wait()
    assert ran.stdout in ("SUCCEEDED on n1 and n2\n", "SUCCEEDED on n2 and n1\n")
    assert cluster.json("group list") == []


def test_a_program_compiled_against_the_first_release_still_runs(cluster, node, library):
    program = cluster.work / "old"
    tool("cc", CONSUMER / "0.1/program.c", library, f"-Wl,-rpath,{library.parent}", "-o", program)
    assert cluster.spawn(program).wait().lines == ["heard", "old"]
    group, job = cluster.group("old"), cluster.job("old")
    assert (group["detached"], group["priority"], group["on_loss"]) == (True, 3, "yield")
    shapes = [bundle["resources"] for bundle in group["bundles"]]
    assert shapes == [{"CPU": 1}, {"GPU": 0.5}, {"GPU": 0.5}]
    assert (job["detached"], job["max_restarts"]) == (True, 2)


@pytest.mark.parametrize("scenario", ["threads", "pipeline", "failures", "fork", "signals"])
def test_a_program_built_through_the_cmake_package(cluster, node, consumer, scenario):
    check_silent_and_tidy(cluster, cluster.spawn(consumer, scenario))


def test_a_program_reads_when_a_job_will_start(cluster, node, consumer):
    cluster.submit("--name holder --gpus 1 --time-limit 2h -- sleep 600")
    cluster.wait_for("job", "holder", "RUNNING")
    cluster.submit("--name large --gpus 2 -- true")
    start = wait_until(lambda: cluster.job("large")["estimated_start"])
    cluster.spawn(consumer, "estimates", env={"EXPECTED_START": start}).wait()


def test_calls_that_meet_a_coordinator_restart_are_each_served_once(cluster, node, consumer):
    ride_out_a_restart(cluster, consumer)


@pytest.mark.heavy
def test_thread_sanitizer_finds_no_race(cluster, node, tmp_path):
    sanitize = ["-fsanitize=thread", "-g1"]
    settings = ["-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_C_FLAGS={shlex.join(sanitize)}"]
    nng = {"GANGWAY_NNG_ARCHIVE": BUILD / "nng.tar.gz"}
    tool("cmake", "-S", REPOSITORY, "-B", tmp_path, "-G", "Ninja", *settings, env=nng)
    tool("cmake", "--build", tmp_path, "--target", "libgangway")
    program = tmp_path / "consumer"
    search = [f"-I{REPOSITORY}/client/include", f"-L{tmp_path}/lib", f"-Wl,-rpath,{tmp_path}/lib"]
    tool("cc", *sanitize, CONSUMER / "consumer.c", *search, "-lgangway", "-o", program)

    # GCC 12's runtime cannot start where the kernel randomises addresses widely.
    command = ["setarch", "--addr-no-randomize", program]
    for scenario in ("threads", "pipeline", "failures"):
        check_silent_and_tidy(cluster, cluster.spawn(*command, scenario))
    ride_out_a_restart(cluster, *command)
