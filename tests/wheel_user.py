"""Runs a job across two nodes with the package and programs of this Python's environment."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gangway


def command(line):
    program = Path(sys.prefix, "bin/gangway")
    return subprocess.run([program, *line.split()], check=True, stdout=subprocess.PIPE).stdout


with tempfile.TemporaryDirectory() as home:
    os.environ["GANGWAY_HOME"] = home
    head = json.loads(command("start --head --bind 127.0.0.1 --port 0 --node-name n1 --json"))
    try:
        command("start --address auto --node-name n2")
        # Only the resolver reads this as 127.0.0.1, so the connection is over TLS.
        gangway.init(head["address"].replace("127.0.0.1", "127.1"))
        with gangway.placement_group([{"CPU": 1}] * 2, strategy="STRICT_SPREAD") as group:
            job = gangway.run(["printenv", "GANGWAY_NODE"], group=group)
            job.wait(check=True)
            assert sorted(job.logs().split()) == ["n1", "n2"]
        gangway.shutdown()
    finally:
        command("stop --force")

assert Path(sys.prefix, "share/gangway/python/sitecustomize.py").exists()

# Whatever else the program loads still gets the system's own libraries.
ctypes.CDLL("libgmp.so.10")
assert "/libgmp.so.10" in Path("/proc/self/maps").read_text()
print(f"The wheel ran a job on two nodes, under Python {sys.version.split()[0]}.")
