"""Compilers, installers and the like, run to their end outside any cluster."""

import os
import subprocess

# For nodes that share a host. Open MPI would take its real interfaces.
MPI_ON_LOOPBACK = "--env OMPI_MCA_btl_tcp_if_include=lo"


def tool(*arguments, env=None, cwd=None):
    """Returns the standard output. `env` adds variables."""
    __tracebackhide__ = True
    ended = subprocess.run(
        [str(argument) for argument in arguments],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, f"{ended.args}\n{ended.stdout[-4000:]}\n{ended.stderr[-4000:]}"
    return ended.stdout


def write_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def preloading(cluster, source):
    """The variables with which a program takes the functions of this C source for libc's."""
    path = cluster.work / "preloaded.c"
    path.write_text(source)
    tool("gcc", "-shared", "-fPIC", path, "-o", path.with_suffix(".so"))
    return {
        "LD_PRELOAD": path.with_suffix(".so"),
        "ASAN_OPTIONS": f"{cluster.environment['ASAN_OPTIONS']}:verify_asan_link_order=0",
    }
