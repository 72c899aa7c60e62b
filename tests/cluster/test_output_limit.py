"""A node's kept output is bounded, and readers are told of whatever was given up."""

import re
import shutil

import psutil
import pytest

from harness import files_under, freeze, thaw, wait_until

MIB = 1 << 20
GAP = re.compile(r"(\d+) bytes of rank \d+'s stdout are missing")


@pytest.fixture
def node(cluster):
    cluster.start_head()
    return cluster.add_node("n1", "--output-limit 4M")


def kept_bytes(node):
    total = 0
    for path in files_under(node.folder / "output", "*.std*"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            continue
    return total


def count_to(last):
    """A command that prints lines of 8 bytes."""
    return f"seq 1000000 {1000000 + last - 1}"


def start_quiet_job(cluster):
    """Returns it once its million lines have reached the node's files."""
    job = cluster.submit("-- sh -c", f"{count_to(1_000_000)}; sleep 600")
    last = "job logs --tail 1"
    wait_until(lambda: cluster.run(last, job).lines == ["1999999"], "the first job's last line")
    return job


def check_ends_and_gaps(logs, lines):
    """Every line is whole and in order, both ends are there, and the rest is owned up to."""
    numbers = [int(line) - 1000000 for line in logs.lines]
    assert numbers == sorted(set(numbers))
    assert (numbers[:100], numbers[-100:]) == ([*range(100)], [*range(lines - 100, lines)])
    assert sum(map(int, GAP.findall(logs.stderr))) == 8 * (lines - len(numbers)) > 0


@pytest.mark.sanitized
def test_a_flood_keeps_its_first_and_last_lines_within_the_limit(cluster, node):
    run = cluster.run("run --name flood --", *count_to(5_000_000).split(), code=None)
    assert 3 * MIB < kept_bytes(node) <= 4 * MIB
    check_ends_and_gaps(cluster.run("job logs flood", code=1), 5_000_000)
    assert len(run.stdout_bytes) + sum(map(int, GAP.findall(run.stderr))) == 40_000_000
    assert cluster.run("job logs flood --tail 2").lines == ["5999998", "5999999"]


@pytest.mark.sanitized
def test_the_oldest_ended_jobs_give_way_before_a_running_one(cluster, node):
    for name in ("oldest", "older", "old"):
        cluster.run(f"run --name {name} -- {count_to(140_000)}")
    assert len(cluster.run(f"run --name new -- {count_to(200_000)}").lines) == 200_000
    assert kept_bytes(node) <= 4 * MIB
    for name, lines in [("new", 200_000), ("old", 140_000), ("older", 140_000)]:
        assert len(cluster.run("job logs", name).lines) == lines
    assert GAP.search(cluster.run("job logs oldest", code=1).stderr)

    cluster.run(f"run -- {count_to(400_000)}", code=None)
    gone = cluster.run("job logs oldest", code=1)
    assert (gone.stdout, GAP.findall(gone.stderr)) == ("", [str(8 * 140_000)])


def test_a_flood_does_not_take_the_output_of_jobs_beside_it(cluster, node):
    cluster.run("run --name before -- echo early")
    flood = cluster.submit("-- yes")
    wait_until(lambda: GAP.search(cluster.run("job logs", flood, code=None).stderr), "a gap")
    assert len(cluster.run(f"run --name beside -- {count_to(50_000)}").lines) == 50_000
    cluster.run("job cancel", flood)
    cluster.run("job wait", flood, code=125)
    cluster.run(f"run -- {count_to(100_000)}")
    assert cluster.run("job logs before").lines == ["early"]
    assert len(cluster.run("job logs beside").lines) == 50_000


def test_a_rank_that_has_gone_quiet_shares_the_room_with_a_later_one(cluster, node):
    quiet = start_quiet_job(cluster)
    # It runs on, since an ended rank may be cut before the quiet one has given anything back.
    later = cluster.submit("-- sh -c", f"{count_to(200_000)}; sleep 600")
    wait_until(lambda: len(cluster.run("job logs", later).lines) == 200_000, "all its lines")
    wait_until(lambda: kept_bytes(node) <= 4 * MIB, "the quiet rank to give room back")
    check_ends_and_gaps(cluster.run("job logs", quiet, code=1), 1_000_000)


def test_room_is_given_back_for_a_rank_that_ended_before_the_agent_looked(cluster, node):
    start_quiet_job(cluster)
    script = f"{count_to(40_000)}; until [ -e go ]; do sleep 0.02; done; {count_to(160_000)}"
    later = cluster.submit("-- sh -c", f"echo $PPID >supervisor; {script}")
    wait_until(lambda: len(cluster.run("job logs", later, code=None).lines) == 40_000, "its start")
    supervisor = psutil.Process(int((cluster.work / "supervisor").read_text()))
    freeze(node.pid)
    (cluster.work / "go").touch()
    wait_until(lambda: supervisor.status() == psutil.STATUS_ZOMBIE, "the supervisor to end")
    thaw(node.pid)
    cluster.run("job wait", later)
    wait_until(lambda: kept_bytes(node) <= 4 * MIB, "the quiet rank to give room back")


def test_the_limit_holds_while_the_agent_is_stopped(cluster, node):
    script = f"echo $PPID >up; until [ -e go ]; do sleep 0.02; done; {count_to(2_000_000)}"
    job = cluster.submit("-- sh -c", script)
    supervisor = psutil.Process(int(wait_until((cluster.work / "up").read_text, "the rank")))
    freeze(node.pid)
    (cluster.work / "go").touch()
    wait_until(lambda: supervisor.status() == psutil.STATUS_ZOMBIE, "the supervisor to end")
    assert kept_bytes(node) <= 4 * MIB
    thaw(node.pid)
    cluster.run("job wait", job)
    check_ends_and_gaps(cluster.run("job logs", job, code=1), 2_000_000)


@pytest.mark.sanitized
def test_the_next_agent_counts_what_is_there(cluster, node):
    for name in ("first", "second"):
        cluster.run(f"run --name {name} -- {count_to(100_000)}")
    cluster.run("stop --node-name n1")
    node.flags[node.flags.index("4M")] = "1M"
    cluster.restart_node("n1")
    assert kept_bytes(node) <= MIB
    assert len(cluster.run("job logs second").lines) == 100_000
    cluster.run("job logs first", code=1)


def test_by_default_a_flood_on_the_head_leaves_half_of_a_small_disk_free(cluster):
    disk = cluster.folder / "disk"
    disk.mkdir()
    if cluster.spawn("unshare", "--map-root-user", "--mount", "true").wait(None).code:
        pytest.skip("a small disk needs a mount namespace, which this user cannot make")
    script = """mount -t tmpfs -o size=32m tmpfs "$0"
        gangway start --head --bind 127.0.0.1 --port 0 --num-cpus 2 --data-dir "$0" >&2"""
    cluster.spawn("unshare", "--map-root-user", "--mount", "sh", "-ec", script, disk).wait()
    flood = f"echo first; yes | head -c {500 * MIB}; echo last; df -k --output=avail {disk} >&2"
    job = cluster.submit("-- sh -c", flood)
    cluster.run("job wait", job)
    logs = cluster.run("job logs", job, code=1)
    assert (logs.stdout[:6], logs.stdout[-5:]) == ("first\n", "last\n")
    assert int(re.search(r"Avail\s+(\d+)", logs.stderr)[1]) > 13 * 1024
    assert "No space" not in logs.stderr


def test_a_rank_writes_on_when_its_files_were_deleted(cluster, node):
    script = "echo one; until [ -e go ]; do sleep 0.02; done; echo two"
    job = cluster.submit("-- sh -c", script)
    wait_until(lambda: cluster.run("job logs", job).stdout, "the first line")
    shutil.rmtree(node.folder / "output")
    (cluster.work / "go").touch()
    cluster.run("job wait", job)
    logs = cluster.run("job logs", job, code=1)
    assert (logs.lines, GAP.findall(logs.stderr)) == (["two"], ["4"])


@pytest.mark.sanitized
def test_a_forgotten_job_is_gone_with_its_output(cluster, node):
    ended = cluster.json("run --name ended -- echo words")["id"]
    running = cluster.occupy()["id"]
    assert "cancel" in cluster.run("job forget", running, code=1).stderr
    cluster.run("job forget ended unknown", code=1)
    assert cluster.run("job logs ended").lines == ["words"]
    assert cluster.json("job forget ended")["id"] == ended
    cluster.run("job show", ended, code=1)
    wait_until(lambda: not list(node.folder.glob(f"output/*/{ended}")), "the output to go")


def test_a_fresh_cluster_gives_back_the_output_of_the_old_one(cluster, node):
    cluster.run("run -- echo old")
    (old,) = node.folder.glob("output/*")
    cluster.restart_head("--fresh")
    wait_until(lambda: not old.exists(), "the old cluster's output to go")
    assert cluster.run("run -- echo new").lines == ["new"]
