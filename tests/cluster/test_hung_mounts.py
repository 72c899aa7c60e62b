"""A process that waits for a hung file server cannot be killed. Only its own room stays held."""

import contextlib
import ctypes
import errno
import os
import select
import struct
import threading

import psutil
import pytest

from harness import alive, kill, wait_until
from harness.network import why_no_namespaces

CLONE_NEWNS = 0x20000
MS_REC_PRIVATE = 0x4000 | 0x40000
LOOKUP, FORGET, GETATTR, OPEN, READ, WRITE, INIT, INTERRUPT = 1, 2, 3, 14, 15, 16, 26, 36


class HungMount:
    """A FUSE file system in which any name is a file, and no read or write is ever answered."""

    def __init__(self, path):
        self.path = path
        self.hung = threading.Event()
        self._device = os.open("/dev/fuse", os.O_RDWR)
        self._ended = threading.Event()
        self._server = threading.Thread(target=self._serve)
        path.mkdir()

    def mount(self):
        """For preexec_fn: only that process and its descendants see it."""
        libc = ctypes.CDLL(None)
        options = f"fd={self._device},rootmode=40000,user_id=0,group_id=0".encode()
        assert libc.unshare(CLONE_NEWNS) == 0
        assert libc.mount(None, b"/", None, MS_REC_PRIVATE, None) == 0
        assert libc.mount(b"hung", bytes(self.path), b"fuse", 0, options) == 0

    def serve(self):
        self._server.start()

    def recover(self):
        """Every waiting call fails, and its process can die."""
        if not self._ended.is_set():
            self._ended.set()
            if self._server.ident:
                self._server.join()
            os.close(self._device)

    def _serve(self):
        while not self._ended.is_set():
            if select.select([self._device], [], [], 0.05)[0]:
                with contextlib.suppress(OSError):
                    self._answer(*struct.unpack_from("4xIQQ", os.read(self._device, 1 << 17)))

    def _answer(self, operation, request, inode):
        def attributes(number):
            mode = 0o40755 if number == 1 else 0o100644
            return struct.pack("QQ44xII20x", number, 0, mode, 1)

        if operation in (READ, WRITE):
            self.hung.set()
        if operation in (READ, WRITE, FORGET, INTERRUPT):
            return
        answer = {
            INIT: struct.pack("II12xI40x", 7, 31, 4096),
            LOOKUP: struct.pack("Q32x", 2) + attributes(2),
            GETATTR: bytes(16) + attributes(inode),
            OPEN: struct.pack("QI4x", 0, 1),  # with no cache in between
        }.get(operation, b"")
        error = 0 if answer else -errno.ENOSYS
        os.write(self._device, struct.pack("IiQ", 16 + len(answer), error, request) + answer)


@pytest.fixture
def mount(cluster):
    """Two nodes of two GPUs, of which n2 has it."""
    if reason := why_no_namespaces() or (not os.path.exists("/dev/fuse") and "there is no FUSE"):
        pytest.skip(reason)
    mount = HungMount(cluster.work / "mount")
    try:
        cluster.start_head()
        cluster.add_node("n1", gpus=2)
        cluster.add_node("n2", gpus=2, preexec_fn=mount.mount)
        mount.serve()
        yield mount
    finally:
        mount.recover()


def free_gpus(cluster):
    return [cluster.node(name)["available"].get("GPU", 0) for name in ("n1", "n2")]


@pytest.mark.parametrize(
    ("shape", "end"), [("", "cancel"), ("--ranks-per-node 2", "cancel"), ("", "lost supervisor")]
)
def test_a_stuck_rank_holds_only_its_own_room_and_is_named(cluster, mount, shape, end):
    script = """
        [ $GANGWAY_NODE.$LOCAL_RANK = n2.0 ] || exec sleep 600
        echo $$ > pid
        exec dd if=mount/data
    """
    job = cluster.submit(f"-n 4 {shape} --gpus 1 --grace 100ms -- sh -c", script)
    wait_until(mount.hung.is_set, "the rank to hang")
    pid = int((cluster.work / "pid").read_text())
    if end == "lost supervisor":
        kill(psutil.Process(pid).ppid())
    cluster.background("job cancel", job)
    wait_until(lambda: free_gpus(cluster) == [2, 1], "the other ranks' GPUs to be free")
    assert alive(pid)

    def is_named():
        lines = cluster.run("status", code=None).lines
        assert any("n2" in line and str(pid) in line and "dd" in line for line in lines), lines
        return True

    wait_until(is_named, "the stuck process to be named")

    mount.recover()
    cluster.check_all_free()


def test_a_hung_output_file_stops_no_job_from_ending_and_no_node_from_restarting(cluster, mount):
    run = cluster.run("run --node n2 --gpus 2 --output mount/log -- echo done")
    assert mount.hung.is_set()
    assert run.lines == ["done"]
    cluster.check_all_free()
    cluster.run("stop --node-name n2")
    cluster.restart_node("n2")
