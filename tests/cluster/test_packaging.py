"""`pip install`, from a wheel and from a git URL, into fresh environments outside the checkout.

tests/run.sh makes the environment that builds: the oldest Python that the package serves, with pip
and scikit-build-core. Nothing here reaches a package index.
"""

import os
import re
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from harness import BUILD, REPOSITORY, processes, wait_until
from harness.etcd import Etcd
from harness.tools import tool

TOOLS = Path(os.environ.get("GANGWAY_WHEEL_TOOLS", REPOSITORY / "build-tests/wheel-tools"))
BUILDER = TOOLS / "bin/python"
OFFLINE = ["--no-index", "--no-cache-dir", "--disable-pip-version-check"]
# Unoptimised, because it is the layout that is tested and CI has few processors.
QUICK_BUILD = ["--no-build-isolation", "--config-settings", "cmake.build-type=None"]
PROGRAMS = {"gangway", "gangway-agent", "gangway-coordinator", "gangway-supervisor"}
C_LIBRARY = re.compile(r"ld-linux.*|lib(c|dl|gcc_s|m|nss_\w+|pthread|resolv|rt|util)\.so.*")

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(
        not BUILDER.exists(), reason=f"no {TOOLS}: tests/run.sh makes it with micromamba"
    ),
]

DRIVER = """
import gangway
with gangway.placement_group([{"CPU": 1}] * 2) as group:
    script = "echo rank $RANK; touch started.$RANK; until [ -e finish ]; do sleep 0.1; done"
    job = gangway.run(["sh", "-c", script], group=group)
    job.wait(check=True)
    print(gangway.__file__, gangway.__version__, job.logs(), sep="\\n", end="")
"""


@pytest.fixture
def checkout(tmp_path):
    """The working tree as a repository of its own, which a test may delete."""
    copy = tmp_path / "checkout"
    # Files come and go in the caches, while other tests and the linters run.
    left_out = shutil.ignore_patterns(".git", "build", "build-*", "__pycache__", ".*_cache")
    shutil.copytree(REPOSITORY, copy, ignore=left_out)
    tool("git", "init", "--quiet", cwd=copy)
    tool("git", "add", "--all", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    tool("git", *identity, "commit", "--quiet", "--message", "Snapshot", cwd=copy)
    return copy


def pip(command, *arguments, environment=None):
    into = ["--python", environment / "bin/python"] if environment else []
    nng = {"GANGWAY_NNG_ARCHIVE": BUILD / "nng.tar.gz"}
    tool(BUILDER, "-m", "pip", *into, command, *OFFLINE, *arguments, env=nng)


def libraries_of(process):
    return {Path(part.path) for part in process.memory_maps() if ".so" in Path(part.path).name}


def check_runs_a_job_on_its_own_files(cluster, environment):
    cluster.environment["PATH"] = f"{environment}/bin:/usr/bin:/bin"
    flags = ["--bind", "127.0.0.1", "--port", "0", "--num-cpus", "4"]
    cluster.spawn("gangway", "start", "--head", *flags).wait()
    driver = cluster.spawn("python", "-c", DRIVER)
    attached = cluster.spawn("gangway", "run", "--", "sh", "-c", "touch started; exec sleep 600")

    def running():
        assert driver.code is None and len(list(cluster.work.glob("started*"))) == 3, driver
        ours = [p for p in processes.descendants() if p.name().startswith("gangway")]
        assert {Path(process.exe()) for process in ours} == {
            environment / "bin" / name for name in PROGRAMS
        }
        assert len(cluster.spawn("gangway", "job", "list", "--json").wait().json()) == 2
        return ours

    used = set().union(*map(libraries_of, wait_until(running)))
    foreign = {path for path in used if environment / "lib" not in path.parents}
    assert all(C_LIBRARY.fullmatch(path.name) for path in foreign), foreign
    bundled = set((environment / "lib/gangway").iterdir())
    assert used - foreign == bundled

    in_python = libraries_of(psutil.Process(driver.pid))
    ours_in_python = {p for p in in_python if re.match(r"lib(gangway|nettle|gmp|ev)[.-]", p.name)}
    assert len(ours_in_python) >= 4, in_python
    assert ours_in_python - bundled == {environment / "lib/libgangway.so.0"}

    (cluster.work / "finish").touch()
    package, version, *output = driver.wait().lines
    assert environment in Path(package).parents
    assert version in cluster.spawn("gangway", "version").wait().stdout
    assert output == ["rank 0", "rank 1"]
    tool("mpicc.openmpi", REPOSITORY / "tests/cluster/mpi/ring.c", "-o", cluster.work / "ring")
    ring = cluster.spawn("gangway", "run", "-n", "2", "--", "./ring").wait()
    assert sorted(line[:3] for line in ring.lines) == ["0 2", "1 2"]
    attached.signal(signal.SIGTERM)
    attached.wait(code=125)
    cluster.spawn("gangway", "stop").wait()
    return version


def test_a_wheel_serves_another_python_and_brings_its_libraries(cluster, checkout, tmp_path):
    kept = BUILD / "wheel"  # for tests/other-system.sh
    shutil.rmtree(kept, ignore_errors=True)
    pip("wheel", *QUICK_BUILD, "--wheel-dir", kept, checkout)
    shutil.rmtree(checkout)
    (wheel,) = kept.glob("gangway-*-py3-none-linux_*.whl")
    environment = tmp_path / "an environment"
    tool(sys.executable, "-m", "venv", "--without-pip", environment)
    pip("install", wheel, environment=environment)
    version = check_runs_a_job_on_its_own_files(cluster, environment)
    cluster.spawn("python", REPOSITORY / "tests/wheel_user.py").wait()

    # The system's libcurl brings the system's GnuTLS, beside the wheel's own.
    among_others = ["--bind", "127.0.0.1", "--port", "0", *Etcd(cluster, tls=True).flags]
    cluster.spawn("gangway", "start", "--head", "--no-agent", *among_others).wait()
    cluster.spawn("gangway", "group", "create", "CPU=1").wait()
    cluster.spawn("gangway", "stop").wait()

    archive = zipfile.ZipFile(wheel)
    assert "gangway/py.typed" in archive.namelist()
    notices = f"gangway-{version}.dist-info/licenses"
    for library in (environment / "lib/gangway").iterdir():
        notice = archive.read(f"{notices}/{library.name}.copyright").decode()
        assert "copyright" in notice.lower()
    assert b"Apache License" in archive.read(f"{notices}/common-licenses/Apache-2.0")

    pip_uninstall = ["-m", "pip", "--python", environment / "bin/python", "uninstall", "--yes"]
    tool(BUILDER, *pip_uninstall, "gangway")
    assert [path for path in environment.rglob("*gangway*") if not path.is_dir()] == []


def test_a_git_url_installs_the_package_and_the_programs(cluster, checkout, tmp_path):
    environment = tmp_path / "environment"
    # It sees the builder's packages, since pip cannot fetch the build backend here.
    tool(BUILDER, "-m", "venv", "--without-pip", "--system-site-packages", environment)
    pip("install", *QUICK_BUILD, f"git+{checkout.as_uri()}", environment=environment)
    shutil.rmtree(checkout)
    check_runs_a_job_on_its_own_files(cluster, environment)
