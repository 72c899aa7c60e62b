"""gangway-cluster: how it reads a hosts file, and what it does through real ssh servers."""

import os
import shlex
import shutil

import pytest

from harness import BIN, files_under, processes, wait_until
from harness.etcd import PROGRAM as ETCD
from harness.etcd import needs_etcd
from harness.ssh import SSHD, USER, Fleet
from harness.tools import write_program

HOSTS = """\
# The head comes first, and it's a node too.
head --num-cpus 4

me@gpu1 --labels rack=r1 --env 'GREETING=hello # world'   # a comment
gpu1 --node-name=second --resources "{\\"licence\\": 2}" --env A=b\\ c#d
fd00::7
"""
READ = [
    ["head", "head", "--num-cpus", "4"],
    ["node", "me@gpu1", "--labels", "rack=r1", "--env", "GREETING=hello # world"],
    ["node", "gpu1", "--node-name=second", "--resources", '{"licence": 2}', "--env", "A=b c#d"],
    ["node", "fd00::7"],
]

CURL_CANNOT_CONNECT = 7

# Rank 0 prints what the others send to it, and from which address.
MEETING = """
import os, socket, time
place = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if os.environ["RANK"] == "0":
    server = socket.create_server(place)
    print(os.environ["GANGWAY_NODE"], place[0], os.getuid() != 0)
    for _ in range(int(os.environ["WORLD_SIZE"]) - 1):
        peer, (address, _) = server.accept()
        print(peer.makefile().read(), address, os.getuid() != 0)
else:
    while (peer := socket.socket()).connect_ex(place):
        time.sleep(0.05)
    peer.sendall(os.environ["GANGWAY_NODE"].encode())
"""


@pytest.fixture
def offline(cluster):
    """Runs the script where ssh only notes that it was called."""
    write_program(cluster.work / "bin/ssh", "touch called; exit 255")
    path = f"{cluster.work}/bin:{cluster.environment['PATH']}"

    def run(command, hosts, code=0):
        (cluster.work / "hosts").write_bytes(hosts if isinstance(hosts, bytes) else hosts.encode())
        script = cluster.spawn(BIN / "gangway-cluster", command, "hosts", env={"PATH": path})
        script.wait(code)
        assert {path.name for path in cluster.work.iterdir()} == {"bin", "hosts"}
        assert not cluster.home.exists()
        return script

    return run


@pytest.fixture
def fleet(cluster, network):
    if not SSHD.exists():
        pytest.skip("sshd is missing; tests/run.sh unpacks one")
    return Fleet(cluster, network, 3)


def script(fleet, line, hosts, code=0, **options):
    __tracebackhide__ = True
    (fleet.cluster.work / "hosts").write_text(hosts)
    command = [fleet.prefix / "bin/gangway-cluster", *shlex.split(line), "hosts"]
    flags = ["--ssh-config", fleet.config]
    return fleet.cluster.spawn(*command, *flags, host=fleet.desk, **options).wait(code)


def progress(ran):
    return dict(line.split(" ", 1)[1].split(": ", 1) for line in ran.lines if line[0] == "[")


def live_nodes(fleet):
    nodes = fleet.ssh("h1", "gangway node list --json").json()
    return {node["name"]: node for node in nodes if node["state"] == "ALIVE"}


def daemons():
    return processes.named("gangway")


def check_all_gone(processes_of):
    """One that has let go of its files may still be on its way out."""
    wait_until(lambda: not processes_of(), f"the {processes_of.__name__} to be gone")


def start_busy(fleet, flags):
    """Returns the process of the job's rank."""
    fleet.ssh("h1", f"gangway run -d --name busy --cwd / {flags} -- sleep 600")
    (rank,) = wait_until(lambda: processes.named("sleep"), "the rank to start")
    return rank


def test_a_hosts_file_reads_the_same_however_it_was_saved(offline):
    for text in (
        HOSTS,
        "\ufeff" + HOSTS.replace("\n", "\r\n"),
        HOSTS.replace("\n", "\r"),
        HOSTS.replace("\n", " \t\n\t").rstrip(),
    ):
        assert [shlex.split(line) for line in offline("check", text).lines] == READ


def test_ranges_of_hosts_and_the_slots_of_mpi_are_read(offline):
    text = "w1 slots=8 max_slots=8\nme@gpu[08-10,3] slots=4 --labels slots=2\nr[1-2]n[9-10].lab\n"
    assert [shlex.split(line)[1:] for line in offline("check", text).lines] == [
        ["w1"],
        *([f"me@gpu{number}", "--labels", "slots=2"] for number in ("08", "09", "10", "3")),
        *([f"r{rack}n{node}.lab"] for rack in (1, 2) for node in (9, 10)),
    ]


def test_a_broken_line_is_refused_by_number_before_any_host_is_contacted(offline):
    for line, cause in {
        "b --env 'A=1": "quote is not closed",
        "b --num-gpus two": "--num-gpus",
        "b --num-gpus": "needs a value",
        "b --lables a=b": "'--lables' is not a flag",
        "b c": "'c' is not a flag",
        "b --port 1": "is for the head",
        "b --block": "cannot be used in a hosts file",
        "b --labels \u201ca=b\u201d": "typographic",
        "b --data-dir ~/x": "not expanded",
        "b --env A=\x1b[2J": "control character",
        "b[4-1]": "must rise",
        "b[]": "is not a range",
        "b[$(touch${IFS}ran)]": "is not a range",
        "b[1-2": "is not HOST",
        "b[1-999999999]": "at most 20000 nodes",
        "b[1-2] --node-name n": "on line 3 too",
        "b:22": "has a port",
        "-oProxyCommand=touch": "is not HOST",
        "$(touch${IFS}ran)": "is not HOST",
        "me@a": "on line 1 too",
        "a --head --no-agent": "is a head already",
        "b --head --etcd https://e:1": "to all the heads, or to none",
        "b --head --no-etcd": "cannot be used in a hosts file",
        "b[1-9] --head": "at most 9 heads",
        "b --env A=" + "x" * 20000: "past the limit",
    }.items():
        refused = offline("up", f"a\n\n{line}\n", code=2)
        assert "hosts, line 3: " in refused.stderr and cause in refused.stderr, refused
    assert "must come before" in offline("up", "a\nb\nc --head\n", code=2).stderr
    assert "name a third" in offline("up", "a\nb --head\n", code=2).stderr
    assert "UTF-16" in offline("up", HOSTS.encode("utf-16"), code=2).stderr
    assert "names no host" in offline("up", "# empty\n", code=2).stderr


def test_up_gives_a_cluster_whose_ranks_meet_and_down_spares_them(fleet):
    fleet.boot("h1", "h2", "h3")
    (fleet.home("h1") / ".bashrc").write_text("printf 'Welcome! '\n")
    text = '$(touch ran) `touch ran`; "touch" ran *'
    hosts = f"h1\n{USER}@h2 --env 'TEXT={text}'\n{fleet.hosts['h3'].address} --labels rack=r1\n"
    # These stand in front of the real programs, and note their arguments.
    spies, arguments = fleet.folder / "spies", fleet.folder / "arguments"
    arguments.touch()
    arguments.chmod(0o666)
    for name, real in (("ssh", shutil.which("ssh")), ("gangway", "/usr/local/bin/gangway")):
        write_program(spies / name, f'echo {name} "$@" >>{arguments}; exec {real} "$@"')
    path = {"PATH": f"{spies}:{os.defpath}"}
    up = script(fleet, f"up --programs {spies}", hosts, env=path)
    (fleet.home("h1") / ".bashrc").unlink()
    assert [outcome.split(",")[0] for outcome in progress(up).values()] == ["started"] * 3
    assert live_nodes(fleet)["h3"]["labels"]["rack"] == "r1"

    token = fleet.ssh("h1", "gangway token").stdout.strip()
    noted = arguments.read_text()
    assert noted.count("bash -s") == noted.count("gangway start") == 3
    assert token not in noted + up.stdout + up.stderr
    show = "gangway run --cwd / --selector gangway/node=h2 -- printenv TEXT"
    assert fleet.ssh("h1", show).lines == [text]
    assert not files_under(fleet.folder, "ran")

    meet = "gangway run -n 3 --ranks-per-node 1 --cwd / -- /usr/bin/python3 -IS -c"
    met = fleet.ssh("h1", f"{meet} {shlex.quote(MEETING)}")
    assert sorted(met.lines) == [
        f"{host.name} {host.address} True" for host in fleet.hosts.values()
    ]

    start_busy(fleet, "--selector rack=r1")
    # A supervisor tells of its rank's end before it exits.
    wait_until(lambda: len(processes.named("gangway-super")) == 1, "the earlier supervisors to end")
    before = daemons()
    restarted = progress(script(fleet, "restart", hosts))
    assert [outcome.split(",")[0] for outcome in restarted.values()] == ["restarted"] * 3
    logs = files_under(fleet.folder, "agent.log")
    assert [log.read_text().count("has taken over") for log in logs] == [1] * 3
    refused = script(fleet, "down", hosts, code=1)
    assert "busy" in refused.stderr and "--force" in refused.stderr
    assert daemons() == before
    assert list(progress(script(fleet, "down --force", hosts)).values()) == ["stopped"] * 3
    check_all_gone(daemons)


def test_up_names_each_failed_host_and_a_second_run_adds_and_mends(fleet):
    fleet.boot("h1", "h2")
    hosts = "h1\nh2\nh3\nstranger@h2 --node-name other\n"
    first = script(fleet, "up", hosts, code=1)
    assert progress(first)["h2"] == "started"
    summary, unreachable, refused = first.stderr.splitlines()
    assert "2 of 4 hosts failed" in summary
    assert "h3: " in unreachable and "Connection refused" in unreachable
    assert "stranger@h2 (other): " in refused and "Permission denied" in refused
    before = live_nodes(fleet)

    fleet.boot("h3")
    hosts = "h1\nh2\nh3\n"
    second = progress(script(fleet, "up", hosts))
    assert second["h1"].startswith("already running")
    assert (second["h2"], second["h3"]) == ("already running", "started")
    fleet.ssh("h1", "gangway group create 3:CPU=1 --strategy STRICT_SPREAD --name kept --wait")

    for name in ("h1", "h3"):
        fleet.power_off(name)
        fleet.boot(name)
    third = progress(script(fleet, "up", hosts))
    assert (third["h2"], third["h3"]) == ("already running", "started")
    fleet.ssh("h1", "gangway group wait kept --timeout 30")
    assert wait_until(lambda: live_nodes(fleet)["h2"])["id"] == before["h2"]["id"]

    # A file whose first host is only a node must not take that node's whole cluster down.
    script(fleet, "down", "h3\n")
    wait_until(lambda: set(live_nodes(fleet)) == {"h1", "h2"}, "the others to be alive")

    start_busy(fleet, "--selector gangway/node=h2")
    fleet.power_off("h1")
    headless = script(fleet, "down", hosts, code=1)
    assert progress(headless) == {"h1": "FAILED", "h2": "FAILED", "h3": "stopped"}
    assert "would end 1 running rank" in headless.stderr


def test_up_brings_back_a_node_that_is_left_with_an_old_token(fleet):
    fleet.boot("h1", "h2")
    hosts = f"h1 --no-agent --bind {fleet.hosts['h1'].address} --port 7000\nh2\n"
    script(fleet, "up --home state", hosts)
    fleet.ssh("h1", "GANGWAY_HOME=state gangway stop && rm state/token")
    assert progress(script(fleet, "up --home state", hosts))["h2"].startswith("restarted")
    fleet.ssh("h2", "GANGWAY_HOME=state gangway run --timeout 30 -- true")
    script(fleet, "down --home state", hosts)
    check_all_gone(daemons)


def heads_of(fleet, host="h3"):
    listed = fleet.ssh(host, "gangway status --json").json()["coordinators"]
    return {head["address"]: head for head in listed}


def wait_for_three_heads(fleet):
    def ready():
        heads = heads_of(fleet)
        assert len(heads) == 3 and not any(head["trouble"] for head in heads.values()), heads
        return heads

    return wait_until(ready, "three heads")


def etcds():
    return processes.named("etcd")


@needs_etcd
@pytest.mark.long
def test_one_head_becomes_three_loses_a_machine_and_becomes_one_under_a_running_rank(fleet):
    shutil.copy(ETCD, fleet.prefix / "bin")
    fleet.boot("h1", "h2", "h3")
    one, three = "h1\nh2\nh3\n", "h[1-3] --head\n"
    script(fleet, "up", one)
    rank = start_busy(fleet, "--node h3")

    misordered = script(fleet, "up", "h[2-3] --head\nh1 --head\n", code=1)
    assert "Put its line first" in misordered.stderr and etcds() == []
    script(fleet, "up", three)
    wait_for_three_heads(fleet)
    stranger = fleet.ssh("h2", "curl -ks https://10.213.0.1:6480/version", code=None)
    assert stranger.code not in (0, CURL_CANNOT_CONNECT) and not stranger.stdout, stranger

    # The first head's machine is replaced by an empty one.
    fleet.power_off("h1")
    wait_until(lambda: heads_of(fleet)["10.213.0.1:6479"]["role"] == "standby", "a takeover")
    meet = "gangway run -n 2 --ranks-per-node 1 --selector 'gangway/node=!h1' --cwd / --"
    assert len(fleet.ssh("h2", f"{meet} /usr/bin/python3 -IS -c {shlex.quote(MEETING)}").lines) == 2
    fleet.ssh("h2", "gangway node remove h1")
    shutil.rmtree(fleet.home("h1") / ".local")
    fleet.boot("h1")
    mended = progress(script(fleet, "up", three))
    assert [mended[name].split(",")[0] for name in ("h1", "h2", "h3")] == [
        "started",
        *["already running"] * 2,
    ]
    wait_for_three_heads(fleet)

    script(fleet, "up", one)
    assert list(heads_of(fleet)) == ["10.213.0.1:6479"]
    check_all_gone(etcds)
    wait_until(lambda: len(live_nodes(fleet)) == 3, "every node")
    assert fleet.ssh("h2", "gangway job show busy --json").json()["state"] == "RUNNING"
    assert processes.alive(rank.pid)


@needs_etcd
@pytest.mark.long
def test_three_heads_go_up_restart_go_down_and_keep_their_store(fleet):
    shutil.copy(ETCD, fleet.prefix / "bin")
    fleet.boot("h1", "h2", "h3")
    hosts = "h[1-2] --head --no-agent\nh3 --head --data-dir data\nh2 --node-name plain\n"
    script(fleet, "up", hosts)
    fleet.ssh("h2", "gangway group create 2:CPU=1 --strategy STRICT_SPREAD --name kept --wait")
    script(fleet, "restart", hosts)
    script(fleet, "down", hosts)
    check_all_gone(daemons)
    check_all_gone(etcds)
    script(fleet, "up", hosts)
    fleet.ssh("h1", "gangway group wait kept --timeout 30")
    wait_for_three_heads(fleet)

    # All of etcd is lost, and so is the first head's store.
    script(fleet, "down", hosts)
    for host, lost in ("h1", "coordinator"), *((f"h{n}", "etcd/data") for n in (1, 2, 3)):
        (folder,) = fleet.home(host).glob(f"**/{lost}")
        shutil.rmtree(folder)
    script(fleet, "up", hosts)
    fleet.ssh("h1", "gangway group wait kept --timeout 30")


def test_hosts_are_served_in_parallel_up_to_the_bound_and_one_that_hangs_is_given_up(cluster):
    # Each waits for a second one to have begun, so one at a time would never get through.
    ssh = """cat >/dev/null
        case "$*" in *head*) exec printf '\\ngangway-answer a:1 token started\\n' ;; esac
        case "$*" in *hangs*) exec sleep 600 ;; esac
        echo 1 >>steps
        until [ "$(grep -cx 1 steps)" -ge 2 ]; do sleep 0.05; done
        sleep 0.2
        echo -1 >>steps
        printf '\\ngangway-answer started\\n'"""
    write_program(cluster.work / "bin/ssh", ssh)
    (cluster.work / "hosts").write_text("head\nn1\nn2\nn3\nn4\nn5\nhangs\n")
    command = [BIN / "gangway-cluster", "up", "hosts", "--parallel", "2", "--timeout", "5"]
    ran = cluster.spawn(*command, env={"PATH": f"{cluster.work}/bin:{os.defpath}"}).wait(code=1)
    steps = [int(step) for step in (cluster.work / "steps").read_text().split()]
    assert len(steps) == 10 and max(sum(steps[:end]) for end in range(len(steps))) == 2
    assert ran.stderr.splitlines()[1:] == ["  hangs: no answer within 5 s"]
