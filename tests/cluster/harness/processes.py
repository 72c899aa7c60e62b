"""The processes that a test starts: running them, signalling them and leaving none behind.

The test process is a child subreaper, so every daemon and rank stays among its descendants however
it detaches. That is how clean-up finds them without looking at any other process. An orphan that
ends is a zombie until then, so ask alive(), not os.kill(pid, 0).
"""

import contextlib
import ctypes
import errno
import json
import os
import select
import shlex
import signal
import subprocess

import psutil

from .waiting import PATIENCE_S, wait_until

PR_SET_CHILD_SUBREAPER = 36
SHOWN_CHARACTERS = 2000
COMMAND_PATIENCE_S = 6 * PATIENCE_S


def adopt_orphans():
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a child subreaper")


def descendants():
    """Every running process that this test started, directly or not, as psutil.Process."""
    return [process for process in psutil.Process().children(recursive=True) if alive(process.pid)]


def named(start, parent=None):
    """Those descendants, or children of that pid, whose names begin so."""
    found = []
    for process in psutil.Process(parent).children(recursive=parent is None):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.name().startswith(start) and alive(process.pid):
                found.append(process)
    return found


def end_descendants():
    def none_left():
        left = psutil.Process().children(recursive=True)
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess, ChildProcessError):
                process.kill()
                os.waitpid(process.pid, os.WNOHANG)
        return not left

    wait_until(none_left, "the test's processes to end")


def is_ours(pid):
    """Ids come round within a minute, so one that was reaped may name another test's process."""
    ancestor = pid
    while ancestor not in (0, os.getpid()):
        try:
            ancestor = psutil.Process(ancestor).ppid()
        except psutil.NoSuchProcess:
            if ancestor == pid:
                return False
            ancestor = pid  # it has a new parent by now
    return ancestor != 0


def alive(pid):
    """False once every thread has ended and so let go of its files, reaped or not."""
    if not is_ours(pid):
        return False
    try:
        descriptor = os.pidfd_open(pid)
    except OSError as error:
        if error.errno in (errno.ESRCH, errno.EINVAL, errno.ENOENT):  # gone, or a thread's id now
            return False
        raise
    try:
        ended = select.poll()
        ended.register(descriptor, select.POLLIN)
        return not ended.poll(0)
    finally:
        os.close(descriptor)


def kill(*pids):
    """kill -9, returning when the processes are gone."""
    for pid in filter(is_ours, pids):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(alive, pids)), f"{pids} to die")


def freeze(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    for process in map(psutil.Process, pids):
        wait_until(lambda p=process: p.status() == psutil.STATUS_STOPPED, f"{process} to stop")


def thaw(*pids):
    for pid in filter(is_ours, pids):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def frozen(*pids):
    freeze(*pids)
    try:
        yield
    finally:
        thaw(*pids)


class Command:
    """A started program. Its output goes to files, and can be read while it runs."""

    def __init__(self, arguments, files, input=None, **popen):
        self.arguments = arguments
        self.stdout_path = files.with_suffix(".out")
        self.stderr_path = files.with_suffix(".err")
        with contextlib.ExitStack() as opened:
            streams = {
                "stdin": subprocess.DEVNULL,
                "stdout": opened.enter_context(self.stdout_path.open("wb")),
                "stderr": opened.enter_context(self.stderr_path.open("wb")),
            }
            if input is not None:
                files.write_bytes(input if isinstance(input, bytes) else input.encode())
                streams["stdin"] = opened.enter_context(files.open("rb"))
            self.process = subprocess.Popen(arguments, **{**streams, **popen})
        self.pid = self.process.pid

    @property
    def code(self):
        """The exit code, or None while it runs."""
        return self.process.poll()

    @property
    def stdout_bytes(self):
        return self.stdout_path.read_bytes()

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self):
        return self.stderr_path.read_bytes().decode(errors="replace")

    @property
    def lines(self):
        return self.stdout.splitlines()

    def json(self):
        return json.loads(self.stdout_bytes)

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, code=0, timeout=COMMAND_PATIENCE_S):
        """Waits for the end and checks the exit code, unless `code` is None."""
        __tracebackhide__ = True
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout)
        assert self.code is not None, f"still running after {timeout} s: {self}"
        assert code is None or self.code == code, f"expected exit code {code}: {self}"
        return self

    def __repr__(self):
        return (
            f"{shlex.join(map(os.fsdecode, self.arguments))[:SHOWN_CHARACTERS]}\n"
            f"exit code: {self.code}\n"
            f"stdout: {self.stdout[-SHOWN_CHARACTERS:]}\n"
            f"stderr: {self.stderr[-SHOWN_CHARACTERS:]}"
        )


def listening(pid):
    """Its TCP addresses. One reading of the kernel's list can skip some while others change."""
    sockets = [each for _ in range(3) for each in psutil.Process(pid).connections("tcp")]
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}
