"""Gangway, Ray and Slurm behind one interface. Each runs in namespaces that end with session.py."""

import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from slurm_cluster import SlurmCluster

FOLDER = Path(__file__).resolve().parents[2] / "build-bench"
PROGRAMS = FOLDER / "build/bin"
TEST_PROGRAMS = FOLDER / "build/tests"
NODES = 4
CPUS = 2  # of each node
SLOTS = 1_000_000


def run(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def seconds_of(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def wait_until(condition, what, pause=0.002, patience=180):
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"waited {patience} s for {what}")
        time.sleep(pause)


def resources_of(name):
    """Every node has slots. Only the head has the gate, and only the others have a spare."""
    return {"slot": SLOTS, "gate" if name == "head" else "spare": 1}


def node_flags(name):
    resources = json.dumps(resources_of(name))
    return f"--node-name={name}", f"--num-cpus={CPUS}", f"--resources={resources}"


class Gangway:
    held, waiting = 100_000, 10_000

    def __init__(self, home):
        self.home = home
        self.agents = {}
        os.environ["GANGWAY_HOME"] = str(home / "gangway")
        sys.path.insert(0, str(FOLDER / "build/python"))

    def command(self, *arguments):
        return run(PROGRAMS / "gangway", *arguments)

    def start_head(self):
        started = json.loads(self.command("start", "--head", "--json", *node_flags("head")))
        self.address = started["address"]
        self.coordinator = psutil.Process(started["coordinator_pid"])

    def start_cluster(self):
        self.start_head()

    def add_node(self, name):
        started = self.command("start", "--address=auto", "--json", *node_flags(name))
        self.agents[name] = psutil.Process(json.loads(started)["agent_pid"])

    def connect(self):
        api = importlib.import_module("gangway")
        api.init(address="auto")
        return api

    def status(self):
        self.command("status")

    def run_true(self, ranks):
        self.command("run", "-n", str(ranks), "--", "true")


class RemoteGangway(Gangway):
    """Its clients come in over TLS, as from another machine."""

    def start_head(self):
        super().start_head()
        # Only the resolver reads this as 127.0.0.1, so the local socket is not tried.
        (self.home / "gangway/address").write_text(f"127.1:{self.address.rpartition(':')[2]}\n")


class Ray:
    held, waiting = 3000, 0

    def __init__(self, home):
        self.agents = {}
        # Without these, Ray probes addresses outside the machine.
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ["RAY_TMPDIR"] = str(home)

    def command(self, *arguments):
        return run(FOLDER / "ray/bin/ray", *arguments)

    def start_head(self):
        self.command("start", "--head", "--include-dashboard=false", *node_flags("head"))

    def start_cluster(self):
        """With those settings `ray start` joins no node; this is Ray's way for one machine."""
        self.cluster = importlib.import_module("ray.cluster_utils").Cluster(shutdown_at_exit=False)
        self.add_node("head")

    def add_node(self, name):
        node = self.cluster.add_node(
            node_name=name, num_cpus=CPUS, resources=resources_of(name), include_dashboard=False
        )
        self.agents[name] = node.all_processes["raylet"][0].process

    def connect(self):
        api = importlib.import_module("ray")
        api.init(address="auto", logging_level="ERROR", log_to_driver=False)
        return api

    def status(self):
        self.command("status")


class Slurm:
    def __init__(self, home):
        names = ["head", *(f"n{number}" for number in range(1, NODES))]
        self.cluster = SlurmCluster(FOLDER / "slurm", home, names, CPUS)
        os.environ |= self.cluster.environment

    def start_cluster(self):
        for command in self.cluster.controller_commands():
            run(*command)
        self.add_node("head")

    def add_node(self, name):
        run(*self.cluster.node_command(name))
        show = self.cluster.state_command(name)
        wait_until(lambda: run(*show).strip() == "idle", f"Slurm's node {name}", pause=0.1)

    def run_true(self, ranks):
        run(self.cluster.files / "bin/srun", "-n", str(ranks), "true")


SYSTEMS = {"gangway": Gangway, "remote": RemoteGangway, "ray": Ray, "slurm": Slurm}
