"""Everyday work with jobs, each beside the plainest tool for it, in turns on one cluster."""

import os
import subprocess
import sys
import threading
import time
from statistics import median

import psutil

import workloads
from scale import row, sweep
from slurm_cluster import SlurmCluster
from systems import FOLDER, PROGRAMS, seconds_of, wait_until

ROUNDS = 3
JOBS = 2000
SLURM_JOBS = 320  # as 2,000 take it minutes
AT_ONCE = 32
FLOOD = "yes $(printf %099d 0) | head -c"
READ_LOGS = """
import resource, gangway
gangway.init(address="auto")
job = gangway.get_job("talker")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
size = len(job.logs())
print(1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / size)
"""


def shell(line):
    subprocess.run(line.replace("gangway", str(PROGRAMS / "gangway")), shell=True, check=True)


def times_as_long(ours, theirs):
    return median(seconds_of(ours) / seconds_of(theirs) for _ in range(ROUNDS))


def mpirun_seconds():
    """Open MPI 4.1 can hang when its ranks end at once. Such a run is killed, and not counted."""
    line = f"exec mpirun.openmpi --allow-run-as-root --oversubscribe -n {AT_ONCE} true"
    for _ in range(10):
        began = time.perf_counter()
        mpirun = subprocess.Popen(line, shell=True)
        patience = threading.Timer(5, mpirun.kill)  # wait() would poll if it had the timeout
        patience.start()
        mpirun.wait()
        took = time.perf_counter() - began
        patience.cancel()
        if mpirun.returncode == 0:
            return took
    sys.exit("mpirun failed ten times")


def slurm_array_seconds(home):
    """On a Slurm of one node, which is there only for this."""
    slurm = SlurmCluster(FOLDER / "slurm", home, ["wide"], AT_ONCE)

    def run(*command):
        return subprocess.check_output(command, env=os.environ | slurm.environment, text=True)

    def array():
        tools = slurm.files / "bin"
        run(tools / "sbatch", f"--array=1-{SLURM_JOBS}", "--output=/dev/null", "--wrap=true")
        wait_until(lambda: not run(tools / "squeue", "--noheader"), "Slurm's array", pause=0.2)

    for command in *slurm.controller_commands(), slurm.node_command("wide"):
        run(*command)
    wait_until(lambda: "idle" in run(*slurm.state_command("wide")), "Slurm's node", pause=0.1)
    seconds = seconds_of(array)
    ended = run(slurm.files / "bin/squeue", "--noheader", "--array", "--states=COMPLETED")
    assert len(ended.splitlines()) == SLURM_JOBS
    run(slurm.files / "bin/scontrol", "shutdown")
    return seconds


def short_jobs(system, api):
    system.command(
        "start",
        "--address=auto",
        "--node-name=wide",
        f"--resources=lane={AT_ONCE}",
        f"--num-cpus={AT_ONCE}",
    )

    def loop():
        for job in [api.run(["true"], resources={"lane": 1}) for _ in range(JOBS)]:
            job.wait(check=True)

    def xargs():
        shell(f"seq {JOBS} | xargs -P {AT_ONCE} -n 1 true")

    def array(jobs=JOBS):
        shell(f"gangway run --array 1-{jobs} --resources lane=1 true 2>/dev/null")

    def ranks():
        shell(f"gangway run -n {AT_ONCE} --resources lane=1 true")

    def times_mpirun():
        return median(seconds_of(ranks) / mpirun_seconds() for _ in range(ROUNDS))

    # mpirun needs some interface besides loopback. This one leads nowhere.
    shell("ip link add v0 type veth peer name v1 && ip address add 10.213.0.1/24 dev v0")
    shell("ip link set v0 up && ip link set v1 up")
    of_xargs = "times `xargs -P 32`"
    return [
        row("2,000 jobs of `true` from a Python loop", times_as_long(loop, xargs), of_xargs, 2.5),
        row("the same as an array", times_as_long(array, xargs), of_xargs, 1 / 0.6),
        row(
            f"an array of {SLURM_JOBS}",
            slurm_array_seconds(system.home) / seconds_of(array, SLURM_JOBS),
            "times the rate of Slurm's",
            least=10,
        ),
        row("`run -n 32 true`", times_mpirun(), "times `mpirun`", 1 / 3),
    ]


def output(system, _api):
    def attached():
        shell(f"gangway run -- sh -c '{FLOOD} 1000000000' | cat >/dev/null")

    slower = times_as_long(attached, lambda: shell(f"{FLOOD} 1000000000 | cat >/dev/null"))
    than_tee = times_as_long(
        attached, lambda: shell(f"{FLOOD} 1000000000 | tee $(mktemp -p .) | cat >/dev/null")
    )
    shell(f"gangway run --name talker -- sh -c '{FLOOD} 100000000' >/dev/null")
    memory = subprocess.check_output([sys.executable, "-c", READ_LOGS], cwd=FOLDER / "build/python")
    return [
        row("1 GB of a rank's output to an attached `run`", slower, "times a pipe", 2.5),
        row("the same, beside a pipe that also keeps it", than_tee, "times `tee FILE`"),
        row("memory for `Job.logs()` of 100 MB", float(memory), "times the text", 2.1),
    ]


def watchers(system, api):
    def rate():
        def once():
            workloads.remove(api, [workloads.reserve(api, [workloads.SLOT])])

        times = workloads.samples(lambda: seconds_of(once), 4)
        return len(times) / sum(times)

    def watch(path):
        with path.open("w") as out:
            return psutil.Popen(
                [PROGRAMS / "gangway", "events"], stdout=out, stderr=subprocess.PIPE
            )

    def kept_share():
        before = rate()
        paths = [system.home / f"events-{i}" for i in range(300)]
        watching = [watch(path) for path in paths]
        assert all(watcher.stderr.readline() for watcher in watching)
        time.sleep(3)  # for their subscriptions
        watched = rate()
        workloads.remove(api, [api.util.placement_group([workloads.SLOT], name="last")])
        for path in paths:
            wait_until(lambda path=path: "last REMOVED" in path.read_text(), "the last event")
        assert len({path.stat().st_size for path in paths}) == 1
        for watcher, path in zip(watching, paths):
            watcher.kill()
            watcher.communicate()
            path.unlink()
        return 2 * watched / (before + rate())

    label = "creations and removals, with 300 watchers of events"
    share = median(kept_share() for _ in range(ROUNDS))
    return [row(label, share, "of the rate with none", least=0.5)]


def long_list(_system, _api):
    sweep(50_000, "queue")
    first = seconds_of(shell, "gangway job list | head -n 50 >/dev/null")
    return [
        row("`job list` with 50,000 waiting: the first screen", 1000 * first, "ms", 50),
        row("all of it", seconds_of(shell, "gangway job list >/dev/null"), "s"),
    ]


def everyday(system, api):
    parts = watchers, short_jobs, output, long_list
    return [each for part in parts for each in part(system, api)]
