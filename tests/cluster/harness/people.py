"""Users with tokens of their own, and nodes on which they have real Unix accounts.

The accounts exist only in the mount namespace of such a node. The machine's own are left alone.
"""

import os
import re
import subprocess

import pytest

from .cluster import BUILD, REPOSITORY

ACCOUNTS = {"service": 61900, "alice": 61901, "bob": 61902}
LAB_GROUP = 61910  # Alice is in it, and Bob is not

# The build may be in a folder that only root can enter, so it is mounted where all can.
ENTER = """
set -e
mount --bind "$1/passwd" /etc/passwd
mount --bind "$1/group" /etc/group
mount --bind "$2" "$1/build"
shift 2
exec "$@"
"""


def shipped_capabilities(all_of_them=False):
    unit = (REPOSITORY / "deploy/systemd/accounts.conf").read_text()
    names = re.search(r"(?m)^AmbientCapabilities=(.*)", unit).group(1).split()
    # As systemd does, it leaves out those that this machine has given up.
    dump = subprocess.run(["setpriv", "--dump"], capture_output=True, text=True).stdout
    possible = re.search(r"bounding set: (.*)", dump).group(1).split(",")
    names = [name.removeprefix("CAP_").lower() for name in names]
    return ",".join(f"+{name}" for name in names if all_of_them or name in possible)


class Person:
    """Runs `gangway` with a home of their own, after `gangway connect`."""

    def __init__(self, cluster, name, flags=""):
        self.cluster = cluster
        self.folder = cluster.folder / name
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.token = cluster.json(f"user add {name} {flags}")["token"]
        variables = {
            "GANGWAY_HOME": cluster.folder / f"home-of-{name}",
            "PATH": f"{cluster.folder}/build/bin:/usr/bin:/bin",
        }
        self.options = {"env": variables, "cwd": self.folder}
        self.run("connect --token-file -", cluster.address, input=self.token)

    def run(self, *words, **options):
        return self.cluster.run(*words, **self.options, **options)

    def json(self, *words, **options):
        return self.cluster.json(*words, **self.options, **options)

    def background(self, *words, **options):
        return self.cluster.background(*words, **self.options, **options)

    def shell(self, script, flags="", **options):
        return self.run(f"run {flags} -- sh -c", script, **options)


def make_accounts(cluster):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("accounts of the test's own need root and a mount namespace")
    folder = cluster.folder
    folder.chmod(0o755)
    (folder / "sanitizer").chmod(0o1777)
    (folder / "build").mkdir()
    users = ["root:x:0:0::/root:/bin/sh", "toor:x:0:0::/root:/bin/sh"]
    groups = ["root:x:0:", f"lab:x:{LAB_GROUP}:alice"]
    for name, number in ACCOUNTS.items():
        (folder / name).mkdir(mode=0o700, exist_ok=True)
        os.chown(folder / name, number, number)
        users.append(f"{name}:x:{number}:{number}::{folder / name}:/bin/sh")
        groups.append(f"{name}:x:{number}:")
    for name, lines in (("passwd", users), ("group", groups)):
        (folder / name).write_text("\n".join(lines) + "\n")
        (folder / name).chmod(0o644)


def add_node_as(cluster, name, kind, gpus=0):
    """Joins a node as "root", as "capable" like the shipped unit, or as a "plain" account."""
    folder = cluster.folder
    service = ACCOUNTS["service"]
    switch = ["setpriv", "--reuid", service, "--regid", service, "--clear-groups"]
    if kind == "capable":
        switch += ["--inh-caps", shipped_capabilities(), "--ambient-caps", shipped_capabilities()]
    return cluster.spawn(
        *("unshare", "--mount", "sh", "-c", ENTER, "enter", folder, BUILD),
        *([] if kind == "root" else switch),
        *(folder / "build/bin/gangway", "start", "--json", "--node-name", name),
        *("--address", cluster.address, "--token-file", "-"),
        *("--num-cpus", 8, "--num-gpus", gpus, "--memory", "16G"),
        input=(cluster.home / "token").read_text(),
        env={"GANGWAY_HOME": folder / "service" / name},
        cwd="/",
    ).wait()
