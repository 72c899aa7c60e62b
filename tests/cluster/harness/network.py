"""Separate hosts on one machine: network namespaces on a bridge, and partitions between them.

The bridge has a namespace too, so the machine's own network and firewall are never touched and no
packet can leave. Each namespace is held by a process rather than a name, and ends with the test.
"""

import ctypes
import functools
import os
import shutil
import subprocess

CLONE_NEWNET = 0x40000000

# MPI libraries and browsers expect an address besides loopback, and one that does not change.
LONE_MACHINE = """
link set dev lo up
link add name eth0 type veth peer name nowhere
link set dev eth0 addrgenmode none
link set dev nowhere addrgenmode none
address add 10.214.0.1/24 dev eth0
link set dev nowhere up
link set dev eth0 up
"""

FIREWALL = """
table inet partition {
    set unheard { type ipv4_addr; }
    set refused { type ipv4_addr; }
    chain input {
        type filter hook input priority 0;
        ip saddr @unheard drop;
        ip saddr @refused reject with tcp reset;
    }
}
"""


@functools.cache
def why_no_namespaces():
    if os.geteuid() != 0:
        return "network namespaces need root"
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode != 0:
        return "this container or kernel does not allow new network namespaces"
    return None


def enter_new_namespace():
    """This thread, and all that it starts from now on, get a network that leads nowhere."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    subprocess.run(["ip", "-batch", "-"], input=LONE_MACHINE, text=True, check=True)


class Namespace:
    def __init__(self):
        self.holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        # Until it has spoken, the holder may still be in the machine's own namespace.
        assert self.holder.stdout.readline(), "unshare failed"
        self.prefix = [shutil.which("nsenter"), f"--net=/proc/{self.holder.pid}/ns/net"]

    def execute(self, *arguments, script=None):
        subprocess.run([*self.prefix, *arguments], input=script, text=True, check=True)

    def ip(self, *commands):
        self.execute("ip", "-batch", "-", script="\n".join(commands))


class Host(Namespace):
    """One machine. Give it as `host=` to the methods of Cluster."""

    def __init__(self, number, switch):
        super().__init__()
        self.name = f"h{number}"
        self.address = f"10.213.0.{number}"
        switch.ip(
            f"link add name {self.name} type veth peer name eth0 netns {self.holder.pid}",
            f"link set dev {self.name} master lan up",
        )
        self.ip(
            "link set dev lo up", f"address add {self.address}/24 dev eth0", "link set dev eth0 up"
        )
        self.execute("nft", "-f", "-", script=FIREWALL)


class Network:
    def __init__(self):
        self.switch = Namespace()
        self.switch.ip("link add name lan type bridge", "link set dev lan up")
        self.hosts = []

    def add_hosts(self, count):
        for _ in range(count):
            self.hosts.append(Host(len(self.hosts) + 1, self.switch))
        return self.hosts[-count:]

    def drop(self, source, destination):
        """A one-way partition: what `source` sends to `destination` vanishes without a word."""
        destination.execute("nft", f"add element inet partition unheard {{ {source.address} }}")

    def reset(self, source, destination):
        """Every TCP segment from `source` to `destination` is answered with a reset."""
        destination.execute("nft", f"add element inet partition refused {{ {source.address} }}")

    def cut_off(self, *hosts):
        """A full partition between these hosts and all the others."""
        for inside in hosts:
            for outside in self.hosts:
                if outside not in hosts:
                    self.drop(inside, outside)
                    self.drop(outside, inside)

    def heal(self):
        for host in self.hosts:
            host.execute(
                "nft", "flush set inet partition unheard; flush set inet partition refused"
            )
