"""A real etcd of one or more members, on loopback or on hosts of a Network.

It does not sync its files: no test takes its power, and a busy disk would stall it for seconds.
"""

import base64
import http.client
import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from .cluster import REPOSITORY
from .processes import frozen, kill
from .tools import tool
from .waiting import wait_until

PROGRAM = Path(os.environ.get("GANGWAY_ETCD", REPOSITORY / "build-tests/etcd/usr/bin/etcd"))
CLIENT_PORT, PEER_PORT = 23790, 23800

needs_etcd = pytest.mark.skipif(not PROGRAM.exists(), reason=f"no {PROGRAM}: tests/run.sh gets it")
_numbers = itertools.count()


def own_loopback_address():
    """Members must know each other's ports beforehand, so each gets an address to itself."""
    pid = os.getpid()
    return f"127.{1 + pid // 256 % 254}.{pid % 256}.{1 + next(_numbers) % 254}"


class Member:
    def __init__(self, etcd, number, host):
        self.etcd = etcd
        self.name = f"etcd{number}"
        self.host = host
        self.ip = host.address if host else own_loopback_address()
        self.url = f"{'https' if etcd.tls else 'http'}://{self.ip}:{CLIENT_PORT}"
        self.peer_url = f"http://{self.ip}:{PEER_PORT}"
        self.folder = etcd.folder / self.name
        self.process = self.pid = None

    def start(self):
        etcd = self.etcd
        peers = ",".join(f"{member.name}={member.peer_url}" for member in etcd.members)
        self.process = etcd.cluster.spawn(
            *(PROGRAM, "--name", self.name, "--data-dir", self.folder, "--initial-cluster", peers),
            *("--listen-client-urls", self.url, "--advertise-client-urls", self.url),
            *("--listen-peer-urls", self.peer_url, "--initial-advertise-peer-urls", self.peer_url),
            *("--pre-vote", "--unsafe-no-fsync", *etcd.server_flags),
            host=self.host,
            start_new_session=True,  # for a daemon's share of the processors
        )
        self.pid = self.process.pid

    def kill(self):
        kill(self.pid)


class Etcd:
    """Started at once, and awaited. `members` is a count on loopback, or a list of hosts.

    With `tls` it demands a client's certificate. `flags` is what a head needs to use it.
    """

    def __init__(self, cluster, members=1, tls=False):
        self.cluster = cluster
        self.tls = tls
        self.folder = cluster.folder / f"etcd-{next(_numbers)}"
        self.folder.mkdir()
        hosts = [None] * members if isinstance(members, int) else members
        self.members = [Member(self, number, host) for number, host in enumerate(hosts, 1)]
        self.flags = ["--etcd", ",".join(member.url for member in self.members)]
        self.server_flags = []
        if tls:
            self._certify()
        self.start()

    def _certify(self):
        """One certificate is the authority, the members' and the heads'."""
        cert, key = self.folder / "cert.pem", self.folder / "key.pem"
        names = ",".join(f"IP:{member.ip}" for member in self.members)
        tool(
            *("openssl", "req", "-x509", "-nodes", "-subj", "/CN=etcd", "-newkey", "ec"),
            *("-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName={names}"),
            *("-keyout", key, "-out", cert),
        )
        self.flags += ["--etcd-ca", cert, "--etcd-cert", cert, "--etcd-key", key]
        self.server_flags = [
            *("--cert-file", cert, "--key-file", key),
            *("--trusted-ca-file", cert, "--client-cert-auth"),
        ]

    def start(self):
        for member in self.members:
            member.start()
        for member in self.members:
            wait_until(lambda m=member: "ready to serve client" in m.process.stderr, "etcd")

    def kill(self):
        kill(*(member.pid for member in self.members))

    def snapshot(self):
        """A copy of the members' data, for `wipe`."""
        copy = self.cluster.folder / f"etcd-{next(_numbers)}"
        with frozen(*(member.pid for member in self.members)):
            shutil.copytree(self.folder, copy, ignore=shutil.ignore_patterns("*.tmp"))
        return copy

    def wipe(self, snapshot=None):
        """Kills it, and starts it again with nothing in it, or with what the snapshot has."""
        self.kill()
        for member in self.members:
            shutil.rmtree(member.folder)
            if snapshot:
                shutil.move(snapshot / member.name, member.folder)
        self.start()

    def call(self, path, **request):
        """Asks the first member, on loopback and without TLS."""
        connection = http.client.HTTPConnection(self.members[0].ip, CLIENT_PORT, timeout=30)
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(request))
            response = connection.getresponse()
            answer = json.load(response)
            assert response.status == 200, answer
            return answer
        finally:
            connection.close()

    def contents(self):
        """Every key with its value."""
        pairs = self.call("kv/range", key="AA==", range_end="AA==").get("kvs", [])
        return {base64.b64decode(pair["key"]): base64.b64decode(pair["value"]) for pair in pairs}
