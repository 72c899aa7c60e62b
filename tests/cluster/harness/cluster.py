"""A cluster of the built programs, driven through the `gangway` command as a user would."""

import dataclasses
import itertools
import os
import re
import shlex
from pathlib import Path

import psutil

from .network import Host
from .processes import COMMAND_PATIENCE_S, Command, alive, kill, named
from .waiting import PATIENCE_S, wait_until

REPOSITORY = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("GANGWAY_BUILD", REPOSITORY / "build")).resolve()
BIN = BUILD / "bin"

# GCC's UBSan ignores log_path beside ASan, and assert() knows none: both go to standard error,
# as does a panic in nng.
CRASH = re.compile(rb"(?m)^(panic: |.*(: runtime error: |: Assertion `.*' failed|Sanitizer:)).*$")
SHOWN_LOG_LINES = 60
SHOWN_COMMANDS = 25


def nodes_of(view):
    """The node name of each bundle of a group, or of each rank of a job."""
    return [part["node"] for part in view["ranks" if "ranks" in view else "bundles"]]


def files_under(folder, pattern="*"):
    """Unlike Path.rglob(), it does not fail when a daemon deletes a folder meanwhile."""
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(path for path in found if path.match(pattern))


@dataclasses.dataclass
class Node:
    name: str
    pid: int  # the agent's
    sentinel_pid: int
    folder: Path
    host: "Host | None"
    flags: list


class Cluster:
    """Nothing runs until start_head().

    Wherever a method takes `line, *words`, the line is split as a shell would split it and the
    words follow as they are: cluster.run("run -n 2 -- sh -c", "echo $RANK").
    """

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.work = folder / "work"  # where commands, and so ranks, run
        for name in ("work", "commands", "sanitizer"):
            (folder / name).mkdir()
        reports = f"log_path={folder}/sanitizer/report"
        self.environment = {
            "PATH": f"{BIN}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(self.work),
            "LANG": "C.UTF-8",
            "GANGWAY_NO_CGROUP": "1",  # this machine's cgroups are not ours to change
            "ASAN_OPTIONS": reports,
            "UBSAN_OPTIONS": f"{reports}:print_stacktrace=1",
        }
        self.address = None
        self.coordinator_pid = None
        self.head_host = None
        self.nodes = {}
        self._head_flags = []
        self._commands = []
        self._numbers = itertools.count()

    # Commands

    def home_of(self, host):
        return self.home if host in (None, self.head_host) else self.folder / f"home-{host.name}"

    def spawn(self, *arguments, host=None, env=None, **options):
        """Starts any program in the cluster's environment, by default on the head's host.

        `env` adds variables, or with None removes them. The other options are `input` (text or
        bytes) and those of subprocess.Popen.
        """
        host = host or self.head_host
        environment = {**self.environment, "GANGWAY_HOME": self.home_of(host), **(env or {})}
        words = [word if isinstance(word, bytes) else str(word) for word in arguments]
        command = Command(
            [*(host.prefix if host else []), *words],
            self.folder / "commands" / str(next(self._numbers)),
            env={name: str(value) for name, value in environment.items() if value is not None},
            **{"cwd": self.work, **options},
        )
        self._commands.append(command)
        return command

    def background(self, line, *words, **options):
        return self.spawn(BIN / "gangway", *shlex.split(line), *words, **options)

    def run(self, line, *words, code=0, timeout=COMMAND_PATIENCE_S, **options):
        """Runs `gangway ...` to its end. It must exit with `code`; None accepts any."""
        __tracebackhide__ = True
        return self.background(line, *words, **options).wait(code, timeout)

    def json(self, line, *words, **options):
        __tracebackhide__ = True
        words = [*shlex.split(line), *words]
        words.insert(words.index("--") if "--" in words else len(words), "--json")
        return self.run("", *words, **options).json()

    # Daemons

    def start_head(self, line="", *words, host=None, **options):
        """Starts the coordinator: alone, unless the flags name a node with --node-name."""
        self.head_host = host
        flags = [*shlex.split(line), *words]
        if "--node-name" not in flags:
            flags.append("--no-agent")
        self._head_flags = flags if host else ["--bind", "127.0.0.1", *flags]
        return self._start_head("--port", "0", **options)

    def _start_head(self, *flags, **options):
        started = self.json("start --head", *self._head_flags, *flags, **options)
        host = self.head_host.address if self.head_host else "127.0.0.1"
        self.address = f"{host}:{started['address'].rpartition(':')[2]}"
        self.coordinator_pid = started["coordinator_pid"]
        if started["agent_pid"]:
            name = self._head_flags[self._head_flags.index("--node-name") + 1]
            self._record_node(name, started, self.head_host, [])
        return started

    def kill_coordinator(self):
        kill(self.coordinator_pid)

    def restart_head(self, line="", **options):
        """Kills the coordinator if it still runs, and starts the head again on the same port."""
        if alive(self.coordinator_pid):
            self.kill_coordinator()
        port = self.address.rpartition(":")[2]
        return self._start_head("--port", port, *shlex.split(line), **options)

    def add_node(self, name, line="", *words, cpus=4, gpus=0, memory="16G", host=None, **options):
        """Joins a node. Amounts are stated so that any machine gives the same; None detects one."""
        flags = [*shlex.split(line), *words]
        for flag, amount in (("--num-cpus", cpus), ("--num-gpus", gpus), ("--memory", memory)):
            if amount is not None:
                flags += [flag, amount]
        return self._start_node(name, flags, host, **options)

    def add_nodes(self, count, line="", **options):
        """Joins equal nodes, named n1, n2 and so on after those that there are."""
        return [self.add_node(f"n{len(self.nodes) + 1}", line, **options) for _ in range(count)]

    def start_on_hosts(self, network, count, head="", **options):
        """Starts a coordinator on a host of its own, and a node on each of `count` others."""
        first, *others = network.add_hosts(count + 1)
        self.start_head(head, host=first)
        return [self.add_nodes(1, host=host, **options)[0] for host in others]

    def restart_node(self, name):
        """Starts a node that was stopped or killed again, from the same folder."""
        node = self.nodes[name]
        wait_until(lambda: not alive(node.pid) and not alive(node.sentinel_pid), f"{name} to end")
        return self._start_node(name, node.flags, node.host)

    def _start_node(self, name, flags, host, **options):
        joining = ["--address", self.address, "--token-file", self.home / "token"]
        started = self.json("start --node-name", name, *joining, *flags, host=host, **options)
        return self._record_node(name, started, host, flags)

    def _record_node(self, name, started, host, flags):
        pid = started["agent_pid"]
        folder = self.home_of(host) / "nodes" / name
        self.nodes[name] = Node(name, pid, psutil.Process(pid).ppid(), folder, host, flags)
        return self.nodes[name]

    # Groups, jobs and nodes

    def create(self, line, *words, **options):
        """`group create`, without waiting."""
        return self.json(f"group create {line}", *words, **options)

    def reserve(self, line, *words, **options):
        """`group create`, which must reach CREATED."""
        return self.create(f"{line} --timeout {PATIENCE_S}", *words, **options)

    def submit(self, line, *words, **options):
        """`run --detach`. Returns the job's id."""
        return self.json(f"run --detach {line}", *words, **options)["id"]

    def occupy(self, line=""):
        """Starts a job that runs until it is stopped, and returns it once all its ranks run."""
        job = self.wait_for("job", self.submit(f"{line} -- sleep 600"), "RUNNING")

        def started():
            jobs = [process.environ().get("GANGWAY_JOB_ID") for process in named("sleep")]
            return jobs.count(job["id"]) == len(job["ranks"])

        wait_until(started, "its ranks to start")
        return job

    def group(self, name):
        return self.json("group show", name)

    def job(self, name):
        return self.json("job show", name)

    def node(self, name):
        return self.json("node show", name)

    def wait_for(self, kind, name, state, timeout=PATIENCE_S, **fields):
        """Returns the "group", "job" or "node" once it has this state and these fields."""
        __tracebackhide__ = True
        wanted = {"state": state, **fields}

        def reached():
            view = self.json(f"{kind} show", name)
            assert {key: view[key] for key in wanted} == wanted, view
            return view

        return wait_until(reached, f"{kind} {name} to have {wanted}", timeout)

    def wait_blocked(self, group, scheduling_state):
        """Returns the group once the scheduler has tried it and left it waiting in this way."""

        def judged():
            view = self.group(group)
            assert view["stats"]["scheduling_state"] == scheduling_state, view
            return view

        return wait_until(judged, f"group {group} to be {scheduling_state}")

    def check_books(self):
        """Waits until each live node's agent holds just what the coordinator says that it does."""

        def equal():
            groups = self.json("group list")
            for listed in self.json("node list"):
                if listed["state"] == "DEAD":
                    continue
                node = self.node(listed["id"])
                assert node["agent"], f"{node['name']} does not answer"
                assert node["agent"]["available"] == node["available"], node
                booked = {
                    f"bundle_group_{bundle['index']}_{group['id']}"
                    for group in groups
                    for bundle in group["bundles"]
                    if bundle["node_id"] == node["id"]
                }
                labels = node["agent"]["group_resources"]
                held = {label for label in labels if re.fullmatch(r"bundle_group_\d+_.+", label)}
                assert held == booked, f"{node['name']} differs in {held ^ booked}"
            return True

        wait_until(equal, "the books to equal the agents'")

    def check_all_free(self):
        """Waits until nothing is reserved, by the coordinator's books and by each agent's."""

        def free():
            for node in self.json("node list"):
                assert node["state"] == "DEAD" or node["available"] == node["total"], node
            return True

        wait_until(free, "every node to be free")
        self.check_books()

    # Evidence

    def logs(self):
        return files_under(self.folder, "coordinator.log*") + files_under(self.folder, "agent.log*")

    def crashes(self):
        """Every sanitizer report and failed assertion, from any program."""
        found = [path.read_text(errors="replace") for path in (self.folder / "sanitizer").iterdir()]
        for path in [*self.logs(), *(command.stderr_path for command in self._commands)]:
            if crash := CRASH.search(path.read_bytes()):
                found.append(f"{path.name}: {crash.group().decode(errors='replace')}")
        return found

    def evidence(self):
        """Titles and texts for the report of a failed test."""
        commands = self._commands[-SHOWN_COMMANDS:]
        lines = (f"[{command.code}] {command.arguments!s:.300}" for command in commands)
        yield "last commands", "\n".join(lines)
        for path in self.logs():
            lines = path.read_text(errors="replace").splitlines()[-SHOWN_LOG_LINES:]
            yield str(path.relative_to(self.folder)), "\n".join(lines)
