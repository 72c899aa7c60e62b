"""Ranks that a test can watch and steer through files, without asking the product."""

import dataclasses
import sys
from pathlib import Path

from .processes import alive
from .waiting import wait_until

SCRIPT = """
{setup}
echo "$GANGWAY_ATTEMPT $RANK $GANGWAY_NODE $$" >> {name}.starts
until [ -e {name}.finish ]; do sleep 0.1; done
"""


@dataclasses.dataclass(order=True)
class Start:
    attempt: int
    rank: int
    node: str
    pid: int


class Ranks:
    """`command` notes that it has started, and runs until finish(). `setup` is shell code."""

    def __init__(self, cluster, name="ranks", setup=""):
        self.command = ["--", "sh", "-c", SCRIPT.format(name=name, setup=setup)]
        self._starts = cluster.work / f"{name}.starts"
        self._finish = cluster.work / f"{name}.finish"
        self._starts.touch()

    def starts(self):
        lines = map(str.split, self._starts.read_text().splitlines())
        return sorted(Start(int(a), int(rank), node, int(pid)) for a, rank, node, pid in lines)

    def wait_started(self, count=1, attempt=0):
        """Returns that attempt's ranks, in order."""

        def started():
            starts = [start for start in self.starts() if start.attempt == attempt]
            assert len(starts) == count, self.starts()
            return starts

        return wait_until(started, f"{count} ranks of attempt {attempt}")

    def running(self):
        return [start for start in self.starts() if self._runs(start.pid)]

    def _runs(self, pid):
        """The id of a rank that has ended soon goes to a process or thread of another test."""
        try:
            return self._starts.parent.samefile(f"/proc/{pid}/cwd") and alive(pid)
        except (FileNotFoundError, ProcessLookupError, PermissionError):
            return False

    def finish(self):
        self._finish.touch()


class Witnesses:
    """Ranks that run witness.py, each with at least one GPU, and what they have seen."""

    command = ("--", sys.executable, "-IS", Path(__file__).with_name("witness.py"))

    def __init__(self, cluster):
        self._work = cluster.work
        for name in ("starts", "overlaps"):
            (self._work / name).touch()

    def starts(self):
        """(job, attempt, rank) for each time that a rank was started."""
        lines = map(str.split, (self._work / "starts").read_text().splitlines())
        return [(job, int(attempt), int(rank)) for job, attempt, rank, _node in lines]

    def overlaps(self):
        return (self._work / "overlaps").read_text().splitlines()

    def finish(self):
        (self._work / "finish").touch()
