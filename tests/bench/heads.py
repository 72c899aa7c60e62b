"""Three heads on three members of etcd. Each check makes them of the session's one head."""

import base64
import http.client
import json
import subprocess
import time
from functools import partial
from statistics import median

import psutil

import scale
import workloads
from scale import row
from systems import FOLDER, NODES, PROGRAMS, run, seconds_of, wait_until

MEMBERS = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
FAILOVERS = 5
CREATIONS = 1_000_000


class Machine:
    """Where a head and a member run: the session's own network, unless it is moved apart."""

    def __init__(self, ip, home):
        self.ip, self.home = ip, home
        self.prefix, self.flags = [], []
        self.cable = None

    def move_apart(self, cable):
        holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE
        )
        holder.stdout.readline()
        self.cable = cable
        self.prefix = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        self.flags = [f"--bind={self.ip}"]
        run(*f"ip link add {cable} up type veth peer name eth0 netns {holder.pid}".split())
        for line in "link set lo up", "link set eth0 up", f"address add {self.ip}/24 dev eth0":
            run(*self.prefix, "ip", *line.split())
        self.plug("master", "lan")

    def plug(self, *where):
        run("ip", "link", "set", self.cable, *where)


class Heads:
    """With `apart`, two of the heads have a network of their own, each with its member."""

    def __init__(self, system, apart=False):
        self.system = system
        ips = ["10.0.0.1", "10.0.0.2", "10.0.0.3"] if apart else MEMBERS
        homes = [system.home / name for name in ("gangway", "head2", "head3")]
        self.first, *others = self.machines = [Machine(*each) for each in zip(ips, homes)]
        self.etcd = ",".join(f"http://{ip}:2379" for ip in ips)
        self.running = {}
        if apart:
            run("ip", "link", "add", "lan", "up", "address", "02:00:00:00:00:01", "type", "bridge")
            run(*f"ip address add {self.first.ip}/24 dev lan".split())
            self.first.flags = [f"--node-ip-address={self.first.ip}"]
            for number, machine in enumerate(others):
                machine.move_apart(f"cable{number}")
        for machine in self.machines:
            self.start_member(machine)
        system.command("stop", "--coordinator-only")
        self.start(self.first)
        for machine in others:
            self.start(machine, "--port=0", "--no-agent")

    def start_member(self, machine):
        ip = machine.ip
        peers = ",".join(f"{each.ip}=http://{each.ip}:2380" for each in self.machines)
        subprocess.Popen(
            [
                *machine.prefix,
                *(FOLDER / "etcd/usr/bin/etcd", "--name", ip, "--initial-cluster", peers),
                *("--pre-vote", "--election-timeout=700"),
                f"--listen-client-urls=http://{ip}:2379",
                f"--advertise-client-urls=http://{ip}:2379",
                f"--listen-peer-urls=http://{ip}:2380",
                f"--initial-advertise-peer-urls=http://{ip}:2380",
            ],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # like the heads, so the kernel gives it a share of its own
        )

    def start(self, machine, *flags):
        started = json.loads(
            run(
                *(*machine.prefix, "env", f"GANGWAY_HOME={machine.home}", PROGRAMS / "gangway"),
                *("start", "--head", "--json", f"--etcd={self.etcd}", *machine.flags, *flags),
                f"--token-file={self.first.home}/token",
            )
        )
        self.running[started["address"]] = machine, psutil.Process(started["coordinator_pid"])
        self.await_step()

    def status(self):
        return json.loads(
            self.system.command("status", "--json", "--address", ",".join(self.running))
        )

    def await_step(self):
        def in_step():
            listed = self.status()["coordinators"]
            return len(listed) == len(self.running) and not any(h["trouble"] for h in listed)

        wait_until(in_step, "the heads to be in step", pause=0.5)
        time.sleep(3)

    def leader(self):
        [address] = [h["address"] for h in self.status()["coordinators"] if h["role"] == "leader"]
        return self.running[address]

    def kill_s(self, recover):
        machine, process = self.leader()
        took = seconds_of(lambda: (process.kill(), recover()))
        self.start(machine)
        return took

    def freeze_s(self, recover):
        _, process = self.leader()
        took = seconds_of(lambda: (process.suspend(), recover()))
        process.resume()
        self.await_step()
        return took

    def cut_off_s(self, recover, leads_etcd):
        """The leader's machine goes, with its member."""
        while (machine := self.leader()[0]) is self.first:
            self.kill_s(self.leader)
        self.let_lead_etcd(machine if leads_etcd else self.first)
        machine.plug("nomaster")
        took = seconds_of(recover)
        machine.plug("master", "lan")
        self.await_step()
        return took

    def let_lead_etcd(self, wanted):
        members = {m: http.client.HTTPConnection(m.ip, 2379) for m in self.machines}
        states = {m: ask_etcd(members[m], "maintenance/status") for m in self.machines}
        ids = {states[m]["header"]["member_id"]: m for m in self.machines}
        leader = ids[states[wanted]["leader"]]
        if leader is not wanted:
            target = states[wanted]["header"]["member_id"]
            members[leader].request(
                "POST", "/v3/maintenance/transfer-leadership", json.dumps({"targetID": target})
            )
            assert members[leader].getresponse().status == 200
        self.await_step()


def ask_etcd(connection, path, **request):
    connection.request("POST", f"/v3/{path}", json.dumps(request))
    answer = json.load(connection.getresponse())
    assert "header" in answer, answer
    return answer


def etcd_write_ms():
    """A transaction with a comparison and 500 bytes, through the member that the heads use."""
    connection = http.client.HTTPConnection(MEMBERS[0], 2379)
    put = {"key": "YQ==", "value": base64.b64encode(bytes(500)).decode()}
    request = {"compare": [{"key": "Yg==", "target": "VERSION"}], "success": [{"request_put": put}]}
    times = workloads.samples(
        lambda: seconds_of(lambda: ask_etcd(connection, "kv/txn", **request)), 2
    )
    return 1000 * median(times)


def etcd_megabytes():
    connection = http.client.HTTPConnection(MEMBERS[0], 2379)
    return int(ask_etcd(connection, "maintenance/status")["dbSize"]) / 1e6


def rate(system, api):
    alone_ms, alone_rate = workloads.one_bundle(system, api), workloads.batch(system, api)
    Heads(system)
    write_ms = etcd_write_ms()
    creation_ms = workloads.one_bundle(system, api)
    return [
        row("create → ready, with one head", alone_ms, "ms"),
        row("etcd's own write", write_ms, "ms"),
        row("create → ready, with three", creation_ms, "ms", 1.5 * write_ms + alone_ms),
        row("create 100, wait for all, remove all, with one head", alone_rate, "groups/s"),
        row("the same with three", workloads.batch(system, api), "groups/s", least=10_000),
        row("1,000 at a time", workloads.groups_per_second(api, 1000), "groups/s", least=10_000),
    ]


def size(system, api):
    Heads(system)
    rows = []
    for done in range(1000, CREATIONS + 1, 1000):
        workloads.remove(api, workloads.reserve_batch(api, 1000))
        if done in (CREATIONS // 4, CREATIONS // 2, CREATIONS):
            rows.append(row(f"after {done:,} creations", etcd_megabytes(), "MB"))
    return rows


def failover(system, api):
    groups = workloads.fill(system, api)
    heads = Heads(system, apart=True)

    def create():
        groups.append(workloads.reserve(api, [workloads.SLOT]))

    rows = []
    faults = [
        ("`kill -9`", heads.kill_s, 1),
        ("a freeze", heads.freeze_s, 3),
        ("its machine is cut off", partial(heads.cut_off_s, leads_etcd=False), 3),
        ("that, with etcd's own leader on it", partial(heads.cut_off_s, leads_etcd=True), 3),
    ]
    for what, fail, limit_s in faults:
        times = [fail(create) for _ in range(FAILOVERS)]
        rows.append(
            row(f"{what} → a new group, median of {FAILOVERS}", median(times), "s", limit_s)
        )
        rows.append(row("the slowest of those", max(times), "s", limit_s))
    assert heads.status()["groups"]["CREATED"] == system.held + len(faults) * FAILOVERS
    return rows


def agents(system, api):
    heads = Heads(system)
    scale.start_agents(system)

    def await_all():
        wait_until(
            lambda: heads.status()["nodes"]["ALIVE"] == scale.AGENTS + NODES, "all nodes", pause=0.2
        )

    times = [heads.kill_s(await_all) for _ in range(FAILOVERS)]
    return [row(f"`kill -9` → all nodes ALIVE, median of {FAILOVERS}", median(times), "s", 5)]


CHECKS = {"heads-rate": rate, "heads-size": size, "failover": failover, "heads-agents": agents}
