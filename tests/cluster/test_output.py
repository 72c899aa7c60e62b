"""What ranks write is kept on their nodes, and reaches any reader unchanged."""

import fcntl
import os
import random
import subprocess
import sys
import time

import psutil
import pytest

from harness import holds_for, kill, wait_until

MIB = 1 << 20
# Bash's way to wait without a new process, which a busy machine could be slow to start.
NAP = "nap() { read -t 0.02 <>naps; }; mkfifo naps"


@pytest.fixture
def node(cluster):
    cluster.start_head()
    return cluster.add_node("n1")


def wait_for_file(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


@pytest.mark.sanitized
def test_binary_output_arrives_unchanged_on_both_streams(cluster, node):
    data = random.Random(1).randbytes(MIB) + b"\0\r\xff no newline"
    (cluster.work / "data").write_bytes(data)
    run = cluster.run("run --name binary -- sh -c", "cat data; cat data >&2")
    logs = cluster.run("job logs binary")
    assert run.stdout_bytes == logs.stdout_bytes == data
    assert data in run.stderr_path.read_bytes()
    assert logs.stderr_path.read_bytes() == data


def test_lines_of_ten_megabytes_from_two_ranks_are_not_mixed(cluster, node):
    program = "import os; print(os.environ['RANK'] * 10_000_000)"
    lines = cluster.run("run -n 2 --", sys.executable, "-c", program).lines
    assert sorted((len(line), *set(line)) for line in lines) == [(10**7, "0"), (10**7, "1")]


@pytest.mark.sanitized
def test_a_progress_bar_shows_while_its_line_is_unfinished(cluster, node):
    steps = "; ".join(f"printf '{n}0%%\\r'; {wait_for_file(n)}" for n in range(1, 5))
    run = cluster.background("run -- sh -c", steps)
    delays = []
    for n in range(1, 5):
        began = time.monotonic()
        wait_until(lambda n=n: run.stdout_bytes.endswith(b"%d0%%\r" % n), "the next step")
        delays.append(time.monotonic() - began)
        (cluster.work / str(n)).touch()
    # A parked read times out after 5 s, so only a write that wakes it can make a step this quick.
    assert min(delays[1:]) < 3
    assert run.wait().stdout_bytes == b"10%\r20%\r30%\r40%\r"


def test_following_a_quiet_job_costs_the_agent_next_to_nothing(cluster, node):
    run = cluster.background("run -- sh -c", "echo ready; sleep 600")
    wait_until(lambda: run.lines == ["ready"], "the rank to start")
    agent = psutil.Process(node.pid)
    began = time.monotonic()
    before = agent.num_ctx_switches().voluntary

    def wakes_seldom():
        wakings = agent.num_ctx_switches().voluntary - before
        return wakings < 25 * max(time.monotonic() - began, 2)

    holds_for(2, wakes_seldom, "the agent to sleep")


@pytest.mark.heavy
def test_a_gigabyte_to_a_slow_reader_grows_no_daemon_and_delays_no_heartbeat(cluster, node):
    daemons = [psutil.Process(pid) for pid in (node.pid, cluster.coordinator_pid)]
    before = [daemon.memory_info().rss for daemon in daemons]
    script = f"head -c {1024 * MIB} /dev/zero; touch written"
    run = cluster.background("run -- sh -c", script, stdout=subprocess.PIPE)
    wait_until((cluster.work / "written").exists, "the rank to finish unread", timeout=300)
    for _ in range(1024):
        assert run.process.stdout.read(MIB) == bytes(MIB)
        for daemon, size in zip(daemons, before, strict=True):
            assert daemon.memory_info().rss < size + 32 * MIB, daemon
    kept = node.folder.glob("output/*/*/0/0.stdout*")
    assert sum(segment.stat().st_size for segment in kept) == 1024 * MIB
    log = (cluster.home / "coordinator" / "coordinator.log").read_text()
    assert f"{node.name} is ALIVE" in log
    assert "SUSPECT" not in log


def test_output_is_kept_for_each_rank_and_attempt(cluster, node):
    script = "echo $GANGWAY_ATTEMPT.$RANK; [ $GANGWAY_ATTEMPT = 1 ] && exit; touch up$RANK; "
    script += f"{wait_for_file('up0')}; {wait_for_file('up1')}; exit 1"
    job = cluster.submit("-n 2 --max-restarts 1 --output logs/%j/%a-%r%%.log -- sh -c", script)
    cluster.run("job wait", job)
    assert "1.1" in cluster.run("job logs --rank 1", job).lines
    assert "1.0" not in cluster.run("job logs --rank 1", job).lines
    (kept,) = node.folder.glob(f"output/*/{job}")
    for attempt, rank in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        copy = cluster.work / "logs" / job / f"{attempt}-{rank}%.log"
        original = kept / str(attempt) / f"{rank}.stdout"
        assert copy.read_text() == original.read_text() == f"{attempt}.{rank}\n"


def test_ranks_that_share_an_output_file_add_to_it(cluster, node):
    file = cluster.work / "all.log"
    file.write_text("earlier\n")
    cluster.run("run -n 2 --output all.log -- sh -c", "echo out$RANK; echo err$RANK >&2")
    assert sorted(file.read_text().split()) == ["earlier", "err0", "err1", "out0", "out1"]


@pytest.mark.sanitized
@pytest.mark.parametrize(("pattern", "name"), [("all.log", "all.log"), ("5%%run", "5%run")])
def test_lines_in_a_shared_output_file_stay_whole(cluster, node, pattern, name):
    script = 'yes "$(printf "%097d" 0 | tr 0 $RANK)" | head -n 20000; printf end >&2'
    cluster.run(f"run -n 4 --output {pattern} -- sh -c", script)
    text = (cluster.work / name).read_text()
    assert text.count("end") == 4
    assert sorted(text.replace("end", "").split()) == [r * 97 for r in "0123" for _ in range(20000)]


def test_a_shared_output_file_is_appended_to_under_its_lock(cluster, node):
    with (cluster.work / "all.log").open("w+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        run = cluster.background("run --output all.log -- echo words")
        wait_until(lambda: run.lines == ["words"], "the rank to write")
        holds_for(0.3, lambda: not file.read(), "the append to wait")
        fcntl.lockf(file, fcntl.LOCK_UN)
        run.wait()
        assert file.read() == "words\n"


@pytest.mark.sanitized
def test_a_filter_that_outlives_its_rank_may_finish_writing(cluster, node):
    script = f"{NAP}; exec > >(while read line; do nap; echo $line; done); seq 40"
    done = cluster.run("run -- bash -c", script)
    assert done.lines == [str(n + 1) for n in range(40)]


def test_a_filter_that_computes_in_silence_may_finish_too(cluster, node):
    script = "exec > >(read line; while ((SECONDS < 2)); do :; done; echo $line); echo words"
    assert cluster.run("run -- bash -c", script).lines == ["words"]


def test_a_leftover_that_never_stops_writing_is_stopped_and_reported(cluster, node):
    done = cluster.run("run --grace 300ms -- bash -c", f"{NAP}; while echo x; do nap; done &")
    assert "went on writing" in done.stderr


def test_an_output_file_that_hangs_holds_up_neither_the_agent_nor_a_cancel(cluster, node):
    os.mkfifo(cluster.work / "stuck")
    reader = os.open(cluster.work / "stuck", os.O_RDONLY | os.O_NONBLOCK)
    try:
        job = cluster.submit("--output stuck -- sh -c", "echo $$ > pid; exec yes")
        wait_until(lambda: cluster.run("job logs", job).stdout, "the rank to write")
        rank = psutil.Process(int((cluster.work / "pid").read_text()))
        cluster.run("run -- true")
        cluster.background("job cancel", job)
        wait_until(lambda: not rank.is_running(), "the rank to be stopped")
    finally:
        os.close(reader)
    cluster.check_all_free()


def test_an_output_file_that_hangs_lets_the_job_finish_and_be_read(cluster, node):
    os.mkfifo(cluster.work / "stuck")
    reader = os.open(cluster.work / "stuck", os.O_RDONLY | os.O_NONBLOCK)
    try:
        done = cluster.run("run --output stuck -- sh -c", f"head -c {20 * MIB} /dev/zero; echo end")
    finally:
        os.close(reader)
    assert done.stdout_bytes == bytes(20 * MIB) + b"end\n"
    assert "the file hangs: some output of rank 0 is missing" in done.stderr


def test_an_output_file_that_is_only_slow_gets_everything(cluster, node):
    os.mkfifo(cluster.work / "slow")
    with open(cluster.work / "slow", "r+b", buffering=0) as reader:
        job = cluster.submit(f"--output slow -- head -c {20 * MIB} /dev/zero")
        holds_for(0.5, lambda: cluster.job(job)["state"] != "SUCCEEDED", "the rank to wait")
        size = 0
        while size < 20 * MIB:
            size += len(reader.read(MIB))
    cluster.run("job wait", job)
    cluster.run("job logs --tail 0", job)


@pytest.mark.sanitized
def test_the_tail_is_the_last_lines_of_each_ranks_streams(cluster, node):
    script = "seq -f $RANK.%g 100000; printf 'a\\n\\nunfinished' >&2"
    cluster.run("run --name job -n 2 -- sh -c", script)
    logs = cluster.run("job logs job --tail 2 --rank 1")
    assert (logs.stdout, logs.stderr) == ("1.99999\n1.100000\n", "\nunfinished")
    assert sorted(cluster.run("job logs job --tail 1").lines) == ["0.100000", "1.100000"]
    assert cluster.run("job logs job --tail 0").stdout == ""
    assert len(cluster.run("job logs job --tail 100001 --rank 0").lines) == 100000


def test_the_tail_reads_no_more_than_it_needs_however_much_that_is(cluster, node):
    job = cluster.submit("-- seq 1000000 5999999")
    cluster.run("job wait", job)
    agent = psutil.Process(node.pid)
    before = agent.io_counters().read_chars
    assert cluster.run("job logs --tail 1", job).lines == ["5999999"]
    assert agent.io_counters().read_chars - before < MIB
    lines = cluster.run("job logs --tail 1500000", job).lines
    assert (len(lines), lines[0]) == (1500000, "4500000")


def test_a_followed_tail_goes_on_with_all_that_comes_later(cluster, node):
    script = f"seq 5; {wait_for_file('more')}; seq 6 9; seq 3 >&2"
    job = cluster.submit("-- sh -c", script)
    wait_until(lambda: len(cluster.run("job logs", job).lines) == 5, "the first lines")
    logs = cluster.background("job logs --tail 1 --follow", job)
    wait_until(lambda: logs.lines == ["5"], "the tail")
    (cluster.work / "more").touch()
    assert (logs.wait().lines, logs.stderr) == ([*"56789"], "1\n2\n3\n")


@pytest.mark.sanitized
def test_output_survives_the_death_of_its_agent(cluster, node):
    job = cluster.submit("-- sh -c", "echo last words; sleep 600")
    wait_until(lambda: cluster.run("job logs", job).stdout, "the rank to write")
    kill(node.pid)
    cluster.restart_node("n1")
    assert cluster.run("job logs", job).lines == ["last words"]


def test_output_of_a_job_that_the_coordinator_does_not_know_is_deleted(cluster, node):
    cluster.run("run --name known -- echo kept")
    (known,) = node.folder.glob("output/*/*")
    forgotten = known.with_name("ab" * 16)
    (forgotten / "0").mkdir(parents=True)
    (forgotten / "0" / "0.stdout").write_text("old")
    cluster.restart_head()
    wait_until(lambda: not forgotten.exists(), "the output to be purged")
    assert cluster.run("job logs known").lines == ["kept"]


def test_a_process_outside_the_rank_that_holds_its_output_does_not_hold_the_job(cluster, node):
    run = cluster.background("run -- sh -c", f"echo $$; {wait_for_file('end')}")
    pid = int(wait_until(lambda: run.stdout, "the rank's pid"))
    held = os.open(f"/proc/{pid}/fd/1", os.O_WRONLY)
    try:
        (cluster.work / "end").touch()
        run.wait()
    finally:
        os.close(held)


@pytest.mark.sanitized
def test_a_full_disk_is_reported_and_kills_neither_daemon_nor_rank(cluster):
    disk = cluster.folder / "disk"
    disk.mkdir()
    if cluster.spawn("unshare", "--map-root-user", "--mount", "true").wait(None).code:
        pytest.skip("a small disk needs a mount namespace, which this user cannot make")
    cluster.start_head()
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && gangway start --data-dir "$0" "$@"'
    flags = ["--node-name", "n1", "--num-cpus", "1", "--address", cluster.address]
    cluster.spawn("unshare", "--map-root-user", "--mount", "sh", "-c", script, disk, *flags).wait()

    script = f"cat /dev/zero > {disk}/filler; head -c {4 * MIB} /dev/zero"
    run = cluster.run("run -- sh -c", f"exec 2>/dev/null; {script} && touch survived", code=None)
    assert (cluster.work / "survived").exists()
    assert len(run.stdout_bytes) < MIB
    assert "No space left on device" in run.stderr
    again = cluster.run("run -- sh -c", "echo the cause >&2; exit 3", code=3)
    assert "the cause" in again.stderr
    cluster.wait_for("node", "n1", "ALIVE")


def test_an_output_file_does_not_make_a_directory_that_the_node_lacks(cluster, node):
    failed = cluster.run("run --cwd missing --output out.log -- true", code=126)
    assert not (cluster.work / "missing").exists()
    assert "not kept" not in failed.stderr


def test_an_output_file_that_is_made_again_is_as_private_as_its_caller_wants(cluster, node):
    cluster.run("run --output logs/out -- sh -c", "rm -r logs; echo secret", umask=0o077)
    file = cluster.work / "logs/out"
    assert file.read_text() == "secret\n"
    assert [path.stat().st_mode & 0o777 for path in (file.parent, file)] == [0o700, 0o600]
