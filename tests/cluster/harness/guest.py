"""An emulated machine with a kernel of its own, for what must not be done to this machine's.

It has no disk and no network. Its files are BusyBox and the built programs, and it runs the scripts
that come over its serial port.
"""

import base64
import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .cluster import BIN, REPOSITORY
from .tools import tool
from .waiting import wait_until

UNPACKED = REPOSITORY / "build-tests/guest"
PROGRAMS = ("gangway", "gangway-agent", "gangway-coordinator", "gangway-supervisor")
PATIENCE_S = 120
# At the same addresses each time, a program has to be translated only once.
# The kernel's check of its timer panics if the emulator is kept waiting just then.
KERNEL_FLAGS = (
    "console=ttyS1 quiet panic=-1 norandmaps mitigations=off cryptomgr.notests no_timer_check"
)

INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /etc /tmp
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
chmod 1777 /tmp
printf 'root:x:0:0::/tmp:/bin/sh\\nuser:x:1000:1000::/tmp:/bin/sh\\n' >/etc/passwd
ip link set lo up
exec </dev/ttyS0 >/dev/ttyS0
stty raw -echo
cd /tmp
echo "@@ 0"
while read -r script; do
    sh -ec "$(echo $script | base64 -d)" </dev/null >/tmp/said 2>&1
    code=$?
    cat /tmp/said
    echo "@@ $code"
done
"""


def find_busybox():
    return next(UNPACKED.glob("**/bin/busybox"))


def pack_files(folder):
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    programs = [BIN / name for name in PROGRAMS]
    for program in [*programs, find_busybox()]:
        shutil.copy(program, root / "bin")
    # That of BusyBox cannot change accounts.
    setpriv = shutil.copy(shutil.which("setpriv"), root / "bin/real-setpriv")
    for library in set(re.findall(r"\s(/\S+) \(0x", tool("ldd", setpriv, *programs))):
        copy = root / Path(library).relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    tool("sh", "-c", 'find . | "$0" cpio -o -H newc >../files', find_busybox(), cwd=root)
    return folder / "files"


class Guest:
    def __init__(self, cluster, memory):
        kernels = sorted(UNPACKED.glob("boot/vmlinuz-*"))
        if platform.machine() != "x86_64" or not kernels or not shutil.which("qemu-system-x86_64"):
            pytest.skip("needs x86-64, QEMU and the kernel that tests/run.sh unpacks")
        self._console = cluster.folder / "console"
        self._console.touch()
        self._answers = 0
        self._machine = cluster.spawn(
            *("qemu-system-x86_64", "-accel", "tcg", "-nodefaults", "-no-reboot", "-m", memory),
            *("-display", "none", "-serial", "stdio", "-serial", f"file:{self._console}"),
            *("-kernel", kernels[-1], "-initrd", pack_files(cluster.folder)),
            *("-append", KERNEL_FLAGS),
            stdin=subprocess.PIPE,
            start_new_session=True,  # for a daemon's share of the processors
        )
        self._await_answer()

    def _await_answer(self):
        def answered():
            answers = re.findall(r"(?s)(.*?)@@ (\d+)\n", self._machine.stdout)
            assert len(answers) > self._answers, (self._machine, self._console.read_text()[-2000:])
            return answers[self._answers]

        said, code = wait_until(answered, "the guest to answer", PATIENCE_S)
        self._answers += 1
        return said, int(code)

    def sh(self, script, code=0):
        """Runs a script as root, and returns all that it wrote."""
        __tracebackhide__ = True
        self._machine.process.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self._machine.process.stdin.flush()
        said, ended = self._await_answer()
        assert ended == code, f"{script}\nexited with {ended}:\n{said}"
        return said

    def json(self, script, code=0):
        return json.loads(self.sh(f"{{ {script}\n}} 2>/dev/null", code))
