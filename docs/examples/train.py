"""Data-parallel training that resumes from a checkpoint. Nothing in it is special to Gangway.

    gangway run -n 4 --strategy SPREAD --max-restarts 2 -- python train.py

Every node must see the checkpoint's folder.
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

FEATURES = 16
BATCH_SIZE = 32
CHECKPOINT_EVERY = 50


def batch(step: int) -> tuple[torch.Tensor, torch.Tensor]:
    """This rank's samples of a fixed linear function, the same each time that a step is run."""
    generator = torch.Generator().manual_seed(step * dist.get_world_size() + dist.get_rank())
    inputs = torch.randn(BATCH_SIZE, FEATURES, generator=generator)
    return inputs, inputs @ torch.linspace(-1, 1, FEATURES).unsqueeze(1)


def report(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    options = parser.parse_args()

    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = DistributedDataParallel(torch.nn.Linear(FEATURES, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    done = 0
    if options.checkpoint.exists():
        saved = torch.load(options.checkpoint)
        model.load_state_dict(saved["model"])
        done = saved["step"]
    report(f"{dist.get_world_size()} ranks start after step {done}")

    for step in range(done + 1, options.steps + 1):
        inputs, targets = batch(step)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
        if step % CHECKPOINT_EVERY == 0 and dist.get_rank() == 0:
            # Renamed into place, so that a rank killed while it writes leaves the last one whole.
            partial = options.checkpoint.with_suffix(".partial")
            torch.save({"model": model.state_dict(), "step": step}, partial)
            partial.replace(options.checkpoint)
            report(f"saved step {step}")

    inputs, targets = batch(0)
    loss = torch.nn.functional.mse_loss(model.module(inputs), targets)
    report(f"finished with loss {loss.item():.6f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
