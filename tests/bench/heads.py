"""Three heads on three members of etcd. Each check makes them of the session's one head."""

import base64
import http.client
import json
import os
import subprocess
import time
from statistics import median

import psutil

import scale
import workloads
from scale import row
from systems import FOLDER, NODES, seconds_of, wait_until

MEMBERS = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
ETCD = ",".join(f"http://{ip}:2379" for ip in MEMBERS)
FAILOVERS = 5
CREATIONS = 1_000_000


class Heads:
    def __init__(self, system):
        self.system = system
        self.first_home = system.home / "gangway"
        self.running = {system.address: (self.first_home, system.coordinator)}
        for ip in MEMBERS:
            self.start_member(ip)
        system.command("restart", "--coordinator-only", "--etcd", ETCD)
        for number in 2, 3:
            self.start(system.home / f"head{number}", "--port=0")

    def start_member(self, ip):
        peers = ",".join(f"{each}=http://{each}:2380" for each in MEMBERS)
        subprocess.Popen(
            [
                *(FOLDER / "etcd/usr/bin/etcd", "--name", ip, "--initial-cluster", peers),
                f"--listen-client-urls=http://{ip}:2379",
                f"--advertise-client-urls=http://{ip}:2379",
                f"--listen-peer-urls=http://{ip}:2380",
                f"--initial-advertise-peer-urls=http://{ip}:2380",
            ],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def start(self, home, *flags):
        os.environ["GANGWAY_HOME"] = str(home)
        token = f"--token-file={self.first_home}/token"
        words = "start", "--head", "--no-agent", "--json", f"--etcd={ETCD}", token, *flags
        started = json.loads(self.system.command(*words))
        os.environ["GANGWAY_HOME"] = str(self.first_home)
        self.running[started["address"]] = home, psutil.Process(started["coordinator_pid"])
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
        home, process = self.leader()
        took = seconds_of(lambda: (process.kill(), recover()))
        self.start(home)
        return took

    def freeze_s(self, recover):
        _, process = self.leader()
        took = seconds_of(lambda: (process.suspend(), recover()))
        process.resume()
        self.await_step()
        return took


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
    heads = Heads(system)

    def create():
        groups.append(workloads.reserve(api, [workloads.SLOT]))

    rows = []
    for what, fail, limit_s in ("`kill -9`", heads.kill_s, 1), ("a freeze", heads.freeze_s, 3):
        times = [fail(create) for _ in range(FAILOVERS)]
        rows.append(
            row(f"{what} → a new group, median of {FAILOVERS}", median(times), "s", limit_s)
        )
        rows.append(row("the slowest of those", max(times), "s", limit_s))
    assert heads.status()["groups"]["CREATED"] == system.held + 2 * FAILOVERS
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
