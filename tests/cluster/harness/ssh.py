"""Hosts that are reached through real ssh servers, as an ordinary user.

Each has its own name, home and process table. The user exists only in the host's own /etc/passwd,
and the installed programs only in its own /usr/local.
"""

import os
import shutil

import psutil

from .cluster import BUILD, REPOSITORY
from .processes import alive
from .tools import tool
from .waiting import wait_until

SSHD = REPOSITORY / "build-tests/sshd"  # the package, and those that it needs, unpacked
USER, USER_ID, PORT = "operator", 61234, 2222

BOOT = f"""
hostname "$1"
mount --bind "$2/passwd" /etc/passwd
mount --bind "$3" /usr/local
[ ! -d /usr/local/sshd/usr/lib/openssh ] || mount --bind \
    /usr/local/sshd/usr/lib/openssh /usr/lib/openssh
export LD_LIBRARY_PATH=$(echo /usr/local/sshd/usr/lib/*-gnu*)
exec setpriv --reuid {USER_ID} --regid {USER_ID} --clear-groups \
    /usr/local/sshd/usr/sbin/sshd -D -e -f /dev/null -p {PORT} -h "$2/host_key" \
    -o AuthorizedKeysFile=key.pub -o StrictModes=no -o PidFile=none \
    -o KexAlgorithms=curve25519-sha256 -o SetEnv=ETCD_UNSAFE_NO_FSYNC=true
"""


class Fleet:
    """Hosts h1, h2 and so on, and a `desk` from which the operator reaches them."""

    def __init__(self, cluster, network, count):
        self.cluster = cluster
        self.folder = cluster.folder
        self.folder.chmod(0o755)
        self.prefix = self.folder / "prefix"
        tool("cmake", "--install", BUILD, "--prefix", self.prefix)
        shutil.copytree(SSHD, self.prefix / "sshd", symlinks=True)
        for key in ("key", "host_key"):
            tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key)
        *hosts, self.desk = network.add_hosts(count + 1)
        self.hosts = {host.name: host for host in hosts}
        self._servers = {}

        known_hosts = self.folder / "known_hosts"
        known_hosts.write_text(f"* {(self.folder / 'host_key.pub').read_text()}")
        self.config = self.folder / "ssh_config"
        self.config.write_text(
            f"User {USER}\nPort {PORT}\nIdentityFile {self.folder}/key\n"
            f"UserKnownHostsFile {known_hosts}\n"
            + "".join(f"Host {host.name}\nHostName {host.address}\n" for host in hosts)
        )
        for name in self.hosts:
            self._make_home(name)

    def home(self, name):
        return self.folder / name

    def _make_home(self, name):
        home = self.home(name)
        home.mkdir()
        (home / "passwd").write_text(f"{USER}:x:{USER_ID}:{USER_ID}::{home}:/bin/bash\n")
        for key in ("key.pub", "host_key"):
            shutil.copy(self.folder / key, home)
        for path in (home, *home.iterdir()):
            os.chown(path, USER_ID, USER_ID)

    def boot(self, *names):
        isolate = ["unshare", "--mount", "--uts", "--pid", "--mount-proc", "--fork"]
        for name in names:
            boot = ["sh", "-ec", BOOT, "boot", name, self.home(name), self.prefix]
            self._servers[name] = self.cluster.spawn(*isolate, *boot, host=self.hosts[name])
        for name in names:
            wait_until(lambda name=name: self._listens(name), f"sshd on {name}")

    def _listens(self, name):
        server = self._servers[name]
        assert alive(server.pid) and "Server listening" in server.stderr, server
        return True

    def power_off(self, name):
        """Kills every process of the host at once."""
        (first_process,) = psutil.Process(self._servers[name].pid).children()
        first_process.kill()
        self._servers[name].wait(code=None)

    def ssh(self, name, command, code=0, **options):
        __tracebackhide__ = True
        ssh = ["ssh", "-F", self.config, name, command]
        return self.cluster.spawn(*ssh, host=self.desk, **options).wait(code)
