"""A machine on which packages can be installed, and which can run a real systemd.

Its files are this machine's, under an overlay that lives in memory, less the checkout and the
build. It has none of this machine's units, cannot change kernel settings, and ends with the test.
"""

import contextlib
import os
from pathlib import Path

import psutil
import pytest

from .cluster import BUILD, REPOSITORY
from .processes import alive, end_descendants
from .waiting import wait_until

BOOT = """
cd "$1"
mount -t tmpfs layers .
cd "$1"
mkdir upper work root
mount -t overlay root -o lowerdir=/,upperdir=upper,workdir=work root
for folder in /dev /run /tmp /etc/systemd/system /lib/systemd/system \
    /lib/systemd/system-generators "$2" "$3"; do
    mkdir -p "root$folder"
    mount -t tmpfs -o mode=755 empty "root$folder"
done
cd root
chmod 1777 tmp
cp -a /dev/null /dev/zero /dev/urandom /dev/fd /dev/stdin dev
for target in basic multi-user network-online shutdown sysinit; do
    printf '[Unit]\\nDefaultDependencies=no\\n' >lib/systemd/system/$target.target
done
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
pivot_root . mnt
"""

# Each makes its file when it is ready. Until then it sees this machine's, which may run systemd.
SYSTEMD_READY = "/run/systemd/private"
PLAIN_READY = "/run/plain-init"
SYSTEMD = """
mount -t cgroup2 cgroup /sys/fs/cgroup
exec env -i container=test /lib/systemd/systemd --unit multi-user.target --log-target null
"""
PLAIN_INIT = f"""
install -D /dev/null {PLAIN_READY}
sleep infinity
exit
"""


def own_cgroup():
    if not os.environ.get("GANGWAY_TEST_SYSTEMD"):
        pytest.skip("systemd makes cgroups on this machine: GANGWAY_TEST_SYSTEMD=1 allows that")
    mounts = [part for part in psutil.disk_partitions(all=True) if part.fstype == "cgroup2"]
    if not mounts or not os.access(mounts[0].mountpoint, os.W_OK):
        pytest.skip("systemd needs a cgroup2 file system that can be written")
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    return Path(mounts[0].mountpoint + own)


class Machine:
    def __init__(self, cluster, host, cgroup=None):
        """With a cgroup it runs systemd there."""
        self.cluster = cluster
        self.address = host.address
        layers = cluster.folder / host.name
        layers.mkdir()
        enter = ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', cgroup] if cgroup else []
        isolate = ["unshare", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--kill-child"]
        boot = [
            "sh",
            "-ec",
            BOOT + (SYSTEMD if cgroup else PLAIN_INIT),
            "boot",
            layers,
            REPOSITORY,
            BUILD,
        ]
        booting = cluster.spawn(*enter, *isolate, *boot, host=host)

        ready = SYSTEMD_READY if cgroup else PLAIN_READY

        def booted():
            assert alive(booting.pid), booting
            (init,) = psutil.Process(booting.pid).children() or [None]
            assert init and Path(f"/proc/{init.pid}/root{ready}").exists(), booting
            assert not cgroup or init.name() == "systemd"
            return init.pid

        self._init = wait_until(booted, "the machine to start")

    def sh(self, script, user="root", code=0, **options):
        """Runs a shell script in /tmp, to its end."""
        __tracebackhide__ = True
        enter = ["nsenter", "--all", "--target", self._init, "env", "-i", "--chdir=/tmp"]
        variables = ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", f"HOME=/tmp/{user}"]
        become = ["setpriv", "--reuid", user, "--regid", "nogroup", "--clear-groups"]
        command = [*enter, *variables, *become, "sh", "-ec", script]
        return self.cluster.spawn(*command, **options).wait(code)


@contextlib.contextmanager
def booted(cluster, host):
    cgroup = own_cgroup() / f"{cluster.folder.name}-{host.name}"
    cgroup.mkdir()
    try:
        yield Machine(cluster, host, cgroup)
    finally:
        end_descendants()
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)
