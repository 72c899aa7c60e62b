"""The Debian package, its units under a real systemd, the man page and the completion."""

import fcntl
import re
import shlex

import pytest

from harness import BIN, BUILD, REPOSITORY, systemd, wait_until
from harness.tools import tool

AS_SERVICE = "export GANGWAY_HOME=/var/lib/gangway\n"
UNITS = "gangway-head.service gangway-node.service"

# It takes a second to save its work, which a stop without grace would not leave it.
RANK = "trap 'sleep 1; touch saved; exit' TERM; echo $$ >rank; while :; do sleep 0.2; done"


@pytest.fixture(scope="module")
def deb(tmp_path_factory, worker_id):
    """Made once, by whichever of pytest's workers needs it first."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    with (folder / "deb.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(folder.glob("*.deb")):
            tool("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (made,) = folder.glob("gangway_*.deb")
    return made


def install(machine, deb):
    machine.sh("cat >gangway.deb; dpkg --no-triggers -i gangway.deb", input=deb.read_bytes())
    machine.sh(f"test ! -e {REPOSITORY}/CMakeLists.txt; test ! -e {BIN}")
    return machine


@pytest.fixture
def machine(cluster, network, deb):
    return install(systemd.Machine(cluster, network.add_hosts(1)[0]), deb)


@pytest.fixture
def machine_with_systemd(cluster, network, deb):
    with systemd.booted(cluster, network.add_hosts(1)[0]) as machine:
        yield install(machine, deb)


@pytest.fixture(scope="module")
def flags_of():
    """Every command's long flags, by its name, as its help gives them."""
    overview = tool(BIN / "gangway", "--help").split("Commands:\n")[1].split("\n\n")[0]
    flags = {}
    for name in (re.split(r"\s\s+", line.strip())[0] for line in overview.splitlines()):
        listed = tool(BIN / "gangway", *name.split(), "--help").split("Flags:\n")[1]
        flags[name] = re.findall(r"(?m)^  (?:-\w, )?(--\S+)", listed.split("\n\n")[0])
    assert "--strategy" in flags["group create"] and "--ranks" in flags["run"]
    return flags


def test_the_package_holds_everything_and_names_what_it_needs(deb):
    entries = [line.split() for line in tool("dpkg-deb", "--contents", deb).splitlines()]
    programs = ("", "-agent", "-cluster", "-coordinator", "-gpu-watcher", "-mpi", "-supervisor")
    assert {entry[5] for entry in entries} >= {
        *(f"./usr/bin/gangway{suffix}" for suffix in programs),
        *(f"./usr/lib/systemd/system/{unit}" for unit in UNITS.split()),
        "./etc/default/gangway",
        "./usr/include/gangway.h",
        "./usr/lib/cmake/gangway/gangway-config.cmake",
        "./usr/lib/libgangway.so.0",
        "./usr/lib/pkgconfig/gangway.pc",
        "./usr/share/bash-completion/completions/gangway",
        "./usr/share/gangway/python/sitecustomize.py",
        "./usr/share/gangway/slurm.sh",
        "./usr/share/man/man1/gangway.1",
    }
    kinds = {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    assert all(entry[0] in kinds and entry[1] == "root/root" for entry in entries), entries
    depends = tool("dpkg-deb", "--field", deb, "Depends")
    libraries = "ev", "gnutls", "jansson", "microhttpd", "msgpack", "nettle", "pmix", "sqlite3"
    for library in libraries:
        assert f"lib{library}" in depends
    assert "nng" not in depends and "mbed" not in depends


def test_installed_it_runs_the_quick_starts_story_for_an_ordinary_user(machine):
    story = """
        node() { name=$1; shift; gangway start "$@" --node-name $name --num-gpus 2 >/dev/null; }
        greet() { gangway run --group train -- sh -c 'echo $RANK on $GANGWAY_NODE' | sort; }
        node n1 --head
        node n2 --address auto
        gangway group create 2:GPU=1 --strategy STRICT_SPREAD --name train --wait >/dev/null
        node n3 --address auto
        greet
        kill -9 $(cut -d ' ' -f 1 ~/.local/state/gangway/nodes/n2/agent.pid)
        until gangway group show train | grep -qw n3; do sleep 0.1; done
        greet
        gangway stop >/dev/null
    """
    lines = machine.sh(story, user="nobody").lines
    assert {line[-2:] for line in lines[:2]} == {"n1", "n2"}
    assert lines[2:] == [line.replace("n2", "n3") for line in lines[:2]]


def test_installed_it_serves_mpi(machine):
    script = """
        mkdir /dev/shm && chmod 1777 /dev/shm
        mpicc.openmpi -x c - -o ring
        gangway start --head --num-cpus 2 >/dev/null
        gangway run -n 2 -- ./ring
    """
    ring = machine.sh(script, input=(REPOSITORY / "tests/cluster/mpi/ring.c").read_bytes())
    assert sorted(line[:3] for line in ring.lines) == ["0 2", "1 2"]


def test_systemd_finds_no_fault_in_the_units(machine):
    verified = machine.sh(f"systemd-analyze verify --man=no --recursive-errors=no {UNITS}")
    assert verified.stderr == ""


def test_the_units_restart_what_fails_and_end_ranks_only_with_their_grace(machine_with_systemd):
    machine = machine_with_systemd

    def gangway(line):
        return machine.sh(f"{AS_SERVICE}gangway {line}", user="gangway")

    def main_pid(unit):
        return int(machine.sh(f"systemctl show --value -p MainPID {unit}").stdout)

    def kill_and_await_restart(unit):
        old = main_pid(unit)
        assert old > 1
        machine.sh(f"kill -9 {old}")
        wait_until(lambda: main_pid(unit) not in (0, old), f"{unit} to be restarted")

    flags = "GANGWAY_NODE_FLAGS=\"--node-name n1 --labels 'place=top shelf'\""
    machine.sh(f"cat >>/etc/default/gangway; systemctl enable --now {UNITS}", input=flags)
    node = gangway("node show n1 --json").json()
    assert (node["state"], node["labels"]["place"]) == ("ALIVE", "top shelf")

    kill_and_await_restart("gangway-node")
    gangway(f"run --detach --name long -- sh -c {shlex.quote(RANK)}")
    wait_until(lambda: machine.sh("test -s rank", code=None).code == 0, "the rank to start")
    machine.sh("systemctl restart gangway-head")
    kill_and_await_restart("gangway-head")
    machine.sh("dpkg --no-triggers -i gangway.deb")
    pids = [main_pid(unit) for unit in UNITS.split()]
    outdated = f"readlink /proc/{pids[0]}/exe /proc/{pids[1]}/exe | grep -c deleted"
    assert machine.sh(outdated).lines == ["2"]
    machine.sh(f"systemctl reload {UNITS}")
    assert machine.sh(outdated, code=1).lines == ["0"]
    assert [main_pid(unit) for unit in UNITS.split()] == pids
    machine.sh("kill -0 $(cat rank); test ! -e saved", user="gangway")
    assert gangway("job show long --json").json()["state"] == "RUNNING"
    machine.sh("systemctl stop gangway-node; test -e saved")
    assert gangway("node show n1 --json").json()["state"] == "DEAD"

    # Another account takes over the same store.
    machine.sh(f"""
        systemctl stop gangway-head
        for unit in {UNITS}; do
            mkdir /etc/systemd/system/$unit.d
            printf '[Service]\\nUser=nobody\\n' >/etc/systemd/system/$unit.d/user.conf
        done
        systemctl daemon-reload
        systemctl start {UNITS}
    """)
    check = f"{AS_SERVICE}gangway job show long >/dev/null; gangway run -- id -un"
    assert machine.sh(check, user="nobody").lines == ["nobody"]

    machine.sh("dpkg --no-triggers --purge gangway; test -s /var/lib/gangway/coordinator/store.db")
    assert machine.sh("grep -l ^gangway /proc/[0-9]*/comm", code=None).lines == []


def test_the_man_page_has_every_command_with_its_flags(flags_of):
    typeset = ["groff", "-man", "-Tascii", "-P-cbou", "-rLL=300n", BUILD / "deploy/gangway.1"]
    assert tool("sh", "-c", '"$@" -ww -z 2>&1', "sh", *typeset) == ""
    sections = re.split(r"(?m)^   gangway (.*) \[FLAGS\].*$", tool(*typeset))
    tags = [re.findall(r"(?m)^ {7}(?:-\w, )?(--\S+)", text) for text in sections[2::2]]
    assert dict(zip(sections[1::2], tags)) == flags_of


def test_completion_offers_every_command_and_its_flags(flags_of):
    def offered(line):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _gangway "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        completion = REPOSITORY / "deploy/completion.sh"
        return tool("bash", "-c", script, completion, BIN / "gangway", *line.split(" ")).split()

    assert set(offered("")) == {name.split()[0] for name in flags_of}
    assert offered("--address head job ") == [name[4:] for name in flags_of if name[:4] == "job "]
    assert offered("group re") == ["resize", "remove"]
    assert {name: offered(f"{name} --") for name in flags_of} == flags_of
    assert offered("run -- python --") == offered("run --name -") == offered("job show ") == []
