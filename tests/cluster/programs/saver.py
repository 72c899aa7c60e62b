"""A trainer that takes a while to save on SIGTERM, and needs its loader and its output for that.

It makes ready.N, and in the end saved.N, where N is its RANK. USR1 adds a line to signals.N.
With the argument "torch", the loader is PyTorch's DataLoader.
"""

import itertools
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

RANK = os.environ["RANK"]
# Longer than helpers are left alone once their program has ended.
SAVING_S = float(os.environ.get("SAVING_S", "0.7"))


def serve(connection):
    while True:
        connection.send(connection.recv())


def plain_loader():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=serve, args=[theirs], daemon=True).start()
    theirs.close()
    for batch in itertools.count():
        ours.send(batch)
        yield ours.recv()


def torch_loader():
    from torch.utils.data import DataLoader

    return iter(DataLoader(range(10**6), num_workers=1))


def note_signal(number, _frame):
    with Path(f"signals.{RANK}").open("a") as file:
        print(signal.Signals(number).name, file=file)


batches = torch_loader() if "torch" in sys.argv else plain_loader()
next(batches)
stops = []
signal.signal(signal.SIGTERM, lambda *_: stops.append(time.monotonic()))
signal.signal(signal.SIGUSR1, note_signal)
Path(f"ready.{RANK}").touch()
while not stops or time.monotonic() < stops[0] + SAVING_S:
    next(batches)
    time.sleep(0.02)
print("saving", flush=True)
Path(f"saved.{RANK}").write_text(f"after {len(stops)} SIGTERM")
