"""A rank that judges the scheduler from outside its books, by file locks in its directory.

    python3 witness.py [SECONDS]

It runs for that long, or until the file `finish` appears, and holds its locks to the last: it
ignores SIGTERM. It adds a line to `starts`, and one to `overlaps` for each lock that another holds.
"""

import fcntl
import os
import signal
import sys
import time

BYTES_AN_ATTEMPT = 1000  # in a job's lock file: one for each rank


def note(name, line):
    with open(name, "a") as file:
        file.write(line + "\n")


def lock(descriptor, offset):
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
    except OSError:
        return False
    return True


def is_unlocked(descriptor, offset, length):
    """A length of zero reaches to the end."""
    os.lseek(descriptor, offset, os.SEEK_SET)
    try:
        os.lockf(descriptor, os.F_TEST, length)
    except OSError:
        return False
    return True


def open_lock(name):
    return os.open(f"{name}.lock", os.O_RDWR | os.O_CREAT)


def main():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    job, node = os.environ["GANGWAY_JOB_ID"], os.environ["GANGWAY_NODE"]
    attempt, rank = int(os.environ["GANGWAY_ATTEMPT"]), int(os.environ["RANK"])
    me = f"{job} {attempt} {rank} {node}"

    for gpu in os.environ["GANGWAY_DEVICES_GPU"].split(","):
        if not lock(open_lock(f"{node}.gpu{gpu}"), 0):
            note("overlaps", f"{me}: GPU {gpu} is in use")
    ranks = open_lock(job)
    first = attempt * BYTES_AN_ATTEMPT
    if not lock(ranks, first + rank):
        note("overlaps", f"{me}: this rank already runs")
    if attempt > 0 and not is_unlocked(ranks, 0, first):
        note("overlaps", f"{me}: an earlier attempt still runs")
    if not is_unlocked(ranks, first + BYTES_AN_ATTEMPT, 0):
        note("overlaps", f"{me}: a later attempt already runs")
    note("starts", me)

    end = time.monotonic() + float(sys.argv[1] if sys.argv[1:] else "inf")
    while time.monotonic() < end and not os.path.exists("finish"):
        time.sleep(0.2)


if __name__ == "__main__":
    main()
