"""SIGTERM goes to a rank's program, whatever wraps it, and its helpers live until it has saved."""

import shlex
import signal
import sys
from pathlib import Path

import psutil
import pytest

from harness import alive, wait_until
from harness.processes import named
from harness.tools import preloading, write_program

SAVER = shlex.join([sys.executable, "-S", str(Path(__file__).parent / "programs/saver.py")])
RELAY = "import subprocess, sys; print(subprocess.check_output(sys.argv[1:], text=True))"
DESERTER = """
import os, signal, subprocess, sys
signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
subprocess.call(sys.argv[1:])
"""
DEAF = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, setsigmask=[]), 0)
"""
DRIVER = 'import subprocess, sys; subprocess.check_call(sys.argv[1:]); open("finished", "w")'


@pytest.fixture(autouse=True)
def node(cluster):
    cluster.start_head()
    return cluster.add_node("n1", gpus=1)


def wait_settled(cluster):
    """A child can be ready before its parent has started the next one, or has begun to wait."""
    agent = psutil.Process(cluster.nodes["n1"].pid)

    def settled():
        processes = agent.children(recursive=True)
        for process in processes:
            is_trainer = process.cmdline() == shlex.split(SAVER)
            assert is_trainer or process.status() == psutil.STATUS_SLEEPING, process
        return set(processes) == set(agent.children(recursive=True))

    wait_until(settled, "the rank's wrappers and helpers to be in place")


def wait_ready(cluster):
    wait_until((cluster.work / "ready.0").exists, "the trainer to start")
    wait_settled(cluster)


def start(cluster, line, *words):
    job = cluster.submit(f"--grace 1h {line}", *words)
    wait_ready(cluster)
    return job


def cancel(cluster, job):
    """With an hour of grace, the job ends only if every process is sent SIGTERM in the end."""
    cluster.run("job cancel", job)
    cluster.check_all_free()


def text(cluster, name):
    return (cluster.work / name).read_text()


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "wrapper",
    [
        "{}",
        "sh -c '{} 2>&1 | tee log'",
        "bash -c 'trap \"rm ready.0\" EXIT; sleep 600 & {}'",
        "bash -c '( sh -c \"{}; true\" ) | while read line; do echo $line; done'",
        "timeout 1h {}",
        f"{sys.executable} -c '{RELAY}' {{}}",
        f"{sys.executable} -c '{DESERTER}' {{}}",
        "sh -c '({} &); sleep 600'",
        "script -qec '{}' /dev/null",
        f"{sys.executable} -c '{DEAF}' {{}}",
    ],
    ids=[
        "bare",
        "pipeline",
        "exit trap",
        "nested shells",
        "timeout",
        "relay",
        "deserter",
        "orphan",
        "script",
        "blocks signals, as unshare does",
    ],
)
def test_a_trainer_is_told_once_and_saves_with_its_helpers_alive(cluster, wrapper):
    job = start(cluster, f"-- {wrapper.format(SAVER)}")
    cancel(cluster, job)
    assert text(cluster, "saved.0") == "after 1 SIGTERM"
    assert "saving" in cluster.run("job logs", job).stdout


def test_a_trainer_on_a_terminal_saves_before_the_terminal_is_hung_up(cluster):
    cluster.background("run --name j --grace 1h --pty -- sh -c", f"{SAVER}; true")
    wait_ready(cluster)
    cancel(cluster, "j")
    assert text(cluster, "saved.0") == "after 1 SIGTERM"


@pytest.mark.parametrize(
    "script",
    [
        "sh -c '{} && touch finished'",
        f"{sys.executable} -c '{DRIVER}' {{}}",
        "xargs -a steps -L1 env",
    ],
    ids=["shell", "python", "xargs"],
)
def test_a_script_does_not_go_on_after_a_trainer_that_was_stopped(cluster, script):
    (cluster.work / "steps").write_text(f"{SAVER}\ntouch finished\n")
    cancel(cluster, start(cluster, f"-- {script.format(SAVER)}"))
    assert text(cluster, "saved.0")
    assert not (cluster.work / "finished").exists()


def test_a_script_that_is_a_containers_first_process_does_not_go_on_either(cluster):
    container = "unshare --map-root-user --pid --fork"
    if cluster.spawn(*container.split(), "true").wait(None).code:
        pytest.skip("this user cannot make a pid namespace")
    cancel(cluster, start(cluster, f"-- {container} sh -c", f"{SAVER} && touch finished"))
    assert text(cluster, "saved.0")
    assert not (cluster.work / "finished").exists()


def test_a_driver_does_not_work_through_its_trials_after_a_stop(cluster):
    driver = "import subprocess, sys\nwhile True: subprocess.call(sys.argv[1:])"
    cancel(cluster, start(cluster, f"-- {sys.executable} -c '{driver}' {SAVER}"))
    assert text(cluster, "saved.0")


def test_a_scripts_trap_has_the_rest_of_the_grace_time(cluster):
    script = f"trap 'sleep 1 && cp saved.0 uploaded; exit' TERM; {SAVER}"
    cancel(cluster, start(cluster, "-- bash -c", script))
    assert text(cluster, "uploaded") == "after 1 SIGTERM"


def test_job_signal_reaches_the_program_and_spares_its_shell_and_helpers(cluster):
    job = start(cluster, "-- bash -c", f"trap 'echo exiting' EXIT; {SAVER} | tee log")
    cluster.run("job signal", job, "USR1")
    signals = cluster.work / "signals.0"
    wait_until(lambda: signals.exists() and signals.read_text() == "SIGUSR1\n", "the signal")
    cancel(cluster, job)
    assert text(cluster, "log") == "saving\n"


def start_sleeping(cluster, node, shell, script):
    job = cluster.submit(f"-- {shell} -c", script)
    agent = psutil.Process(node.pid)
    wait_until(lambda: "sleep" in [p.name() for p in agent.children(recursive=True)], "sleep")
    wait_settled(cluster)
    return job


def test_job_signal_reaches_a_scripts_trap_beside_a_trap_on_exit(cluster, node):
    script = "trap : EXIT; trap 'kill -0 $! && echo warned; exit 0' USR1; sleep 600 & wait"
    job = start_sleeping(cluster, node, "bash", script)
    cluster.run("job signal", job, "USR1")
    cluster.run("job wait", job)
    assert cluster.run("job logs", job).lines == ["warned"]


SLOW_CHILD = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* With a file "hold", a shell's next child keeps that shell's handlers until there is a "go". */
static void hold(void)
{
    if (unlink("hold") != 0)
        return;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    close(creat("held", 0600));
    /* Seldom, or it would have computed as long as a subshell. */
    while (access("go", F_OK) != 0)
        usleep(250000);
    /* A signal that has come meanwhile acts as it would a moment later, on the command. */
    signal(SIGUSR1, SIG_DFL), signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

pid_t fork(void)
{
    pid_t pid = ((pid_t (*)(void))dlsym(RTLD_NEXT, "fork"))();
    if (pid == 0)
        hold();
    return pid;
}

/* For dash, which uses vfork. */
int execve(const char *path, char *const *words, char *const *variables)
{
    hold();
    return ((typeof(&execve))dlsym(RTLD_NEXT, "execve"))(path, words, variables);
}
"""
LISTENER = """
import os, signal, time
def leave(*_):
    open("told", "w")
    while not os.path.exists("leave"): time.sleep(0.02)
    os._exit(0)
signal.signal(signal.SIGUSR1, leave), signal.signal(signal.SIGTERM, leave)
open("listening", "w")
time.sleep(600)
"""


def start_forking(cluster, shell, script):
    """The shell runs the script, and is then caught in the start of a command."""
    (cluster.work / "listener.py").write_text(LISTENER)
    path = cluster.work / "job.sh"
    write_program(path, f"{script}\n: > hold; env true; echo $? > code; wait")
    path.write_text(path.read_text().replace("/bin/sh", f"/bin/{shell}", 1))
    preload = preloading(cluster, SLOW_CHILD)["LD_PRELOAD"]
    job = cluster.submit(f"--grace 1h -- env LD_PRELOAD={preload}", path)
    wait_until((cluster.work / "held").exists, "the shell to fork")
    return job


def sleeps_in(process):
    return Path(f"/proc/{process.pid}/wchan").read_text()


def wait_done_signalling(node):
    (supervisor,) = named("gangway-superv", node.pid)
    wait_until(lambda: "poll" in sleeps_in(supervisor), "the supervisor to rest")


def code_of_command(cluster):
    (cluster.work / "go").touch()
    return wait_until(lambda: text(cluster, "code"), "the command to end").strip()


LISTEN = f"{sys.executable} -S listener.py & until [ -e listening ]; do sleep 0.02; done"


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("name", ["USR1", "TERM"])
def test_a_command_that_a_shell_is_starting_is_not_taken_for_its_trap(cluster, node, shell, name):
    job = start_forking(cluster, shell, f"trap : {name}; {LISTEN}")
    cluster.run(*(["job cancel", job] if name == "TERM" else ["job signal", job, name]))
    wait_until((cluster.work / "told").exists, "the program to get the signal")
    wait_done_signalling(node)
    assert code_of_command(cluster) == "0"
    (cluster.work / "leave").touch()
    cluster.check_all_free()


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_signal_that_nothing_handles_goes_to_a_command_that_is_starting(cluster, node, shell):
    job = start_forking(cluster, shell, "")
    cluster.run("job signal", job, "USR1")
    (child,) = [p for p in psutil.Process(node.pid).children(recursive=True) if not p.children()]
    status = Path(f"/proc/{child.pid}/status")
    wait_until(lambda: f"ShdPnd:\t{0:016}" not in status.read_text(), "the child to get the signal")
    assert code_of_command(cluster) == str(128 + signal.SIGUSR1)


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("work", ["read line <> pipe", "while :; do :; done", "sleep 600 & wait"])
def test_job_signal_reaches_a_subshells_own_trap(cluster, shell, work):
    script = f"trap ': > told; exit' USR1; read id rest < /proc/self/stat; echo $id > ready; {work}"
    job = cluster.submit(f"-- {shell} -c", f"mkfifo pipe; trap : USR1; ({script}); :")
    subshell = psutil.Process(int(wait_until(lambda: text(cluster, "ready"), "its trap")))
    wait_until(
        lambda: subshell.children() or subshell.cpu_times().user or "pipe" in sleeps_in(subshell),
        "the subshell to be at work",
    )
    cluster.run("job signal", job, "USR1")
    wait_until((cluster.work / "told").exists, "the trap to run")


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_sigint_interrupts_a_shells_command_as_ctrl_c_would(cluster, node, shell):
    job = start_sleeping(cluster, node, shell, "sleep 600; echo went on")
    cluster.run("job signal", job, "INT")
    cluster.run("job wait", job, code=128 + signal.SIGINT)


def test_job_signal_goes_to_what_a_shell_runs_if_nothing_handles_it(cluster, node):
    job = start_sleeping(cluster, node, "sh", "sleep 600; echo ended with $?")
    cluster.run("job signal", job, "USR2")
    cluster.run("job wait", job)
    assert cluster.run("job logs", job).lines == [f"ended with {128 + signal.SIGUSR2}"]


def test_a_preempted_trainer_saves(cluster):
    start(cluster, "--gpus 1 --preemptible -- sh -c", f"{SAVER} 2>&1 | tee log")
    urgent = cluster.run("run --gpus 1 --priority 1 -- cat saved.0 log")
    assert urgent.stdout == "after 1 SIGTERMsaving\n"


def test_a_trainer_that_outstays_its_grace_is_killed_with_its_paused_shell(cluster, node):
    job = cluster.submit("--grace 100ms --env SAVING_S=600 -- sh -c", f"{SAVER}; true")
    wait_until((cluster.work / "ready.0").exists, "the trainer to start")
    pids = [process.pid for process in psutil.Process(node.pid).children(recursive=True)]
    cancel(cluster, job)
    assert not (cluster.work / "saved.0").exists()
    wait_until(lambda: not any(map(alive, pids)), "all of them to be gone")


def test_a_trainer_saves_before_the_fence(cluster):
    job = start(cluster, f"--max-restarts 1 --fence-after 12s -- {SAVER}")
    cluster.kill_coordinator()
    wait_until((cluster.work / "saved.0").exists, "the trainer to save")
    cluster.restart_head()
    # It exited with 0, but it has not finished.
    cluster.wait_for("job", job, "RUNNING", attempt=1, restarts=0)


@pytest.mark.parametrize("name", ["USR1", "USR2", "ALRM", "RTMIN"])
def test_a_batch_systems_warning_ends_no_process_of_a_node(cluster, node, name):
    job = cluster.occupy()["id"]
    (supervisor,) = wait_until(psutil.Process(node.pid).children, "the supervisor to start")
    for process in (psutil.Process(node.sentinel_pid), psutil.Process(node.pid), supervisor):
        process.send_signal(getattr(signal, f"SIG{name}"))
    cluster.run("run -- true")
    assert cluster.job(job)["state"] == "RUNNING"
    assert alive(node.sentinel_pid)
