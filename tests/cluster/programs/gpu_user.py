"""Takes a share of its GPU's memory and computes, until there is a file `finish`.

With a second argument "faulty" it reads past the end of a tensor instead, and with "pins" it also
pins 2 GiB of the machine's memory.
"""

import os
import sys
from pathlib import Path

import torch

_, total = torch.cuda.mem_get_info()
held = torch.ones(int(float(sys.argv[1]) * total), dtype=torch.uint8, device="cuda")
if "faulty" in sys.argv:
    held[torch.tensor([len(held)], device="cuda")].item()
if "pins" in sys.argv:
    pinned = torch.empty(2 << 30, dtype=torch.uint8, pin_memory=True)
matrix = torch.ones(4096, 4096, device="cuda")
Path(f"computes.{os.environ.get('GANGWAY_JOB_ID')}").write_text(str(os.getpid()))
while not Path("finish").exists():
    (matrix @ matrix).sum().item()
