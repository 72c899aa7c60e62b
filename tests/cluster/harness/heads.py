"""Several heads of one Cluster, on an Etcd.

heads = Heads(cluster, Etcd(cluster))         # three on loopback; or Heads(cluster, etcd, hosts)
cluster.add_nodes(2)                          # nodes and commands are given all three addresses
heads.leader().kill()
"""

import re
import shlex
import shutil

from .processes import alive, kill
from .waiting import wait_until


class Head:
    def __init__(self, cluster, home, host, flags):
        self.cluster = cluster
        self.home = home
        self.host = host
        self.folder = home / "coordinator"
        self.flags = [*flags, "--no-agent", "--bind", host.address if host else "127.0.0.1"]
        self.address = self.pid = self.metrics_url = self.complaints = None

    def run(self, line, *words, **options):
        """`gangway ...` on this head's machine, as with nothing in the environment."""
        __tracebackhide__ = True
        env = {"GANGWAY_HOME": self.home, "GANGWAY_ADDRESS": None, **options.pop("env", {})}
        return self.cluster.run(line, *words, host=self.host, env=env, **options)

    def start(self, line="", *words, **options):
        """The first time on a free port, and later on the same one."""
        __tracebackhide__ = True
        port = self.address.rpartition(":")[2] if self.address else "0"
        flags = ["--port", port, *self.flags, *shlex.split(line), *words]
        command = self.run("start --head --json", *flags, **options)
        started, self.complaints = command.json(), command.stderr
        self.address, self.pid = started["address"], started["coordinator_pid"]
        self.metrics_url = started["metrics_url"]
        return self

    def kill(self):
        kill(self.pid)

    def lose_disk(self):
        self.kill()
        shutil.rmtree(self.folder)

    def log(self):
        return (self.folder / "coordinator.log").read_text()

    def __repr__(self):
        return f"the head at {self.address}"


class Heads:
    """`heads` is a count on loopback, or a list of hosts. The first has the cluster's own home."""

    def __init__(self, cluster, etcd, heads=3, line=""):
        self.cluster, self.etcd = cluster, etcd
        self.flags = [*(etcd.flags if etcd else []), *shlex.split(line)]
        self.all = []
        for host in [None] * heads if isinstance(heads, int) else heads:
            self.add(host)
        if etcd:
            self.wait_in_step()

    def new(self, host=None):
        """A further head that is not started yet."""
        cluster = self.cluster
        if not self.all:
            cluster.head_host = host
            return Head(cluster, cluster.home, host, self.flags)
        home = cluster.folder / f"head{len(self.all) + 1}"
        return Head(cluster, home, host, [*self.flags, "--token-file", cluster.home / "token"])

    def add(self, host=None):
        self.all.append(self.new(host).start())
        self.cluster.address = ",".join(head.address for head in self.all)
        self.cluster.environment["GANGWAY_ADDRESS"] = self.cluster.address
        return self.all[-1]

    def roles(self, **options):
        """What `status` says of each head, by its address."""
        listed = self.cluster.run("status --json", code=None, **options)
        assert listed.code == 0, listed
        return {head["address"]: head for head in listed.json()["coordinators"]}

    def leader(self, but=None, **options):
        """Waits until a running head other than `but` leads."""

        def found():
            roles = self.roles(**options)
            for head in self.all:
                if head is not but and roles.get(head.address, {}).get("role") == "leader":
                    return alive(head.pid) and head
            raise AssertionError(roles)

        return wait_until(found, "a leader")

    def standbys(self):
        leader = self.leader()
        return [head for head in self.all if head is not leader]

    def wait_in_step(self):
        """Until every head that runs could take over."""

        def in_step():
            roles = self.roles()
            for head in self.all:
                assert (
                    not alive(head.pid) or not roles.get(head.address, {"trouble": 1})["trouble"]
                ), roles
            return True

        wait_until(in_step, "the heads to be in step")

    def wait_until_stored(self):
        """Until every head that runs has told etcd that its own store holds the whole log."""

        def stored():
            keys = self.etcd.contents()
            for head in (head for head in self.all if alive(head.pid)):
                record = keys[f"gangway/heads/{head.address}".encode()]
                position = re.search(rb"(?s)position(.+).beat", record)[1]
                assert b"end" + position in keys[b"gangway/term"], (head, keys[b"gangway/term"])
            return True

        wait_until(stored, "the heads' stores")
