"""long_training.py FOLDER: training whose last weights depend on every step, and their hash.

It resumes from FOLDER/checkpoint, and idles at the step in FOLDER/limit, so that a test can time
its faults.
"""

import hashlib
import sys
import threading
import time
from pathlib import Path

STEPS, CHECKPOINT_EVERY = 100, 10

folder = Path(sys.argv[1])
loaded = threading.Event()


def show_loading():
    while not loaded.wait(0.5):
        print("loading")


threading.Thread(target=show_loading, daemon=True).start()

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

dist.init_process_group("gloo")
torch.manual_seed(0)
layers = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
optimizer = torch.optim.Adam(layers.parameters(), lr=0.05)
done = 0
if (folder / "checkpoint").exists():
    done, weights, moments = torch.load(folder / "checkpoint")
    layers.load_state_dict(weights)
    optimizer.load_state_dict(moments)
loaded.set()

for step in range(done + 1, STEPS + 1):
    while step == int((folder / "limit").read_text()):
        print(f"idle at {step}")
        time.sleep(0.1)
    torch.manual_seed(step * dist.get_world_size() + dist.get_rank())
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(layers(torch.randn(32, 8)), torch.randn(32, 1)).backward()
    for parameter in layers.parameters():
        dist.all_reduce(parameter.grad)
    optimizer.step()
    print(f"step {step}")
    if step % CHECKPOINT_EVERY == 0 and dist.get_rank() == 0:
        torch.save((step, layers.state_dict(), optimizer.state_dict()), folder / "partial")
        (folder / "partial").replace(folder / "checkpoint")

values = [parameter.tolist() for parameter in layers.parameters()]
print("weights", hashlib.sha256(repr(values).encode()).hexdigest())
dist.destroy_process_group()
