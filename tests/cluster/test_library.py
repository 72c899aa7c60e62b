"""libgangway from C: library_user.c against real daemons, and the library as it is installed."""

import os
import re
import subprocess

import pytest

from harness import BUILD, REPOSITORY, kill, wait_until

USER = BUILD / "tests" / "library-user"
SOURCE = REPOSITORY / "tests" / "cluster" / "library_user.c"


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def one_node(cluster):
    cluster.start_head()
    cluster.add_node("n1", cpus=8, gpus=1)
    return cluster


@pytest.mark.sanitized
def test_threads_pipeline_through_coordinator_restarts_and_leak_nothing(one_node):
    user = one_node.spawn(USER, "churn", stdin=subprocess.PIPE)
    for _ in range(3):
        rounds = len(user.lines)
        wait_until(lambda before=rounds: len(user.lines) > before + 4 or user.code is not None)
        one_node.restart_head()
    user.process.stdin.close()
    user.wait()
    one_node.check_all_free()


@pytest.mark.sanitized
@pytest.mark.parametrize("cause", ["removed", "n1"])
def test_a_lease_is_told_when_its_bundle_goes(one_node, cause):
    user = one_node.spawn(USER, "lease")
    wait_until(lambda: user.lines == ["n1 0"], user)
    if cause == "removed":
        one_node.run("group remove leased")
    else:
        kill(one_node.nodes["n1"].pid)
    assert cause in user.wait().lines[1]


@pytest.mark.sanitized
def test_a_forked_child_is_refused_and_only_the_parents_goodbye_frees_its_group(one_node):
    assert "forked" in one_node.spawn(USER, "fork").wait().stdout
    assert one_node.group("parents")["state"] == "REMOVED"


@pytest.mark.sanitized
def test_a_jobs_input_and_output_pass_through_the_library(one_node):
    assert one_node.spawn(USER, "filter").wait().stdout == "HELLO\n"


def test_the_library_exports_what_its_header_declares_and_nothing_else():
    header = (REPOSITORY / "client" / "include" / "gangway.h").read_text()
    declared = re.findall(r"\b(gangway_\w+)\(", re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL))
    symbols = output_of("nm", "-D", "--defined-only", "-j", BUILD / "lib" / "libgangway.so").split()
    assert {symbol.split("@")[0] for symbol in symbols} == {*declared, "GANGWAY_0"}


def test_the_installed_library_is_found_by_pkg_config_and_by_cmake(one_node):
    work = one_node.work
    output_of("cmake", "--install", BUILD, "--prefix", work / "prefix")
    packages = next((work / "prefix").rglob("gangway.pc")).parent
    environment = {**os.environ, "PKG_CONFIG_PATH": str(packages)}
    flags = output_of("pkg-config", "--cflags", "--libs", "gangway", env=environment).split()
    output_of("cc", SOURCE, *flags, f"-Wl,-rpath,{packages.parent}", "-o", work / "by-pkg-config")
    (work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\n"
        "find_package(gangway 0.1 REQUIRED)\n"
        f"add_executable(by-cmake {SOURCE})\ntarget_link_libraries(by-cmake gangway::gangway)\n"
    )
    output_of("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={work}/prefix", ".", cwd=work)
    output_of("cmake", "--build", work)
    for program in ("by-pkg-config", "by-cmake"):
        assert one_node.spawn(work / program, "filter").wait().stdout == "HELLO\n"
    assert one_node.spawn(work / "prefix" / "bin" / "gangway", "status").wait().stdout
