"""One step of training in each framework, written as for its usual launcher.

Each process has a weight that starts at 0, and a loss of -weight * (its rank + 1). So one step of
SGD at a rate of 1 leaves the mean of rank + 1 over the world, unless it trained alone.
TRAIN_ON=cuda has it train on a GPU.
"""

import json
import os
import sys

DEVICE = os.environ.get("TRAIN_ON", "cpu")


def report(rank, world, weight):
    node = os.environ["GANGWAY_NODE"]
    line = json.dumps({"rank": rank, "world": world, "node": node, "weight": float(weight)})
    os.write(1, f"\nresult {line}\n".encode())


def new_model():
    import torch

    model = torch.nn.Linear(1, 1, bias=False, device=DEVICE)
    torch.nn.init.zeros_(model.weight)
    return model


def loss(model, rank):
    import torch

    return -model(torch.tensor([rank + 1.0], device=DEVICE)).sum()


def pytorch():
    import torch
    import torch.distributed as dist

    dist.init_process_group("nccl" if DEVICE == "cuda" else "gloo")
    model = torch.nn.parallel.DistributedDataParallel(new_model())
    loss(model, dist.get_rank()).backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    report(dist.get_rank(), dist.get_world_size(), model.module.weight.item())
    dist.barrier()
    dist.destroy_process_group()


def lightning(devices, nodes):
    import lightning
    import torch

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = new_model()

        def training_step(self, batch):
            return loss(self.model, self.global_rank)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=1)

    module = Module()
    trainer = lightning.Trainer(
        accelerator=DEVICE,
        strategy="ddp",
        devices=int(devices),
        num_nodes=int(nodes),
        max_steps=1,
        barebones=True,
    )
    trainer.fit(module, torch.utils.data.DataLoader(range(8)))
    report(trainer.global_rank, trainer.world_size, module.model.weight.item())
    trainer.strategy.barrier()
    # Lightning does this only for NCCL, and a thread of gloo's that outlives Python aborts.
    torch.distributed.destroy_process_group()


def accelerate():
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=DEVICE == "cpu")
    plain = new_model()
    model, optimizer = accelerator.prepare(plain, torch.optim.SGD(plain.parameters(), lr=1))
    accelerator.backward(loss(model, accelerator.process_index))
    optimizer.step()
    report(accelerator.process_index, accelerator.num_processes, plain.weight.item())
    accelerator.wait_for_everyone()
    accelerator.end_training()


def transformers():
    import torch
    from transformers import Trainer, TrainingArguments

    arguments = TrainingArguments(
        use_cpu=DEVICE == "cpu",
        max_steps=1,
        optim="sgd",
        learning_rate=1,
        lr_scheduler_type="constant",
        max_grad_norm=0,
        save_strategy="no",
        disable_tqdm=True,
    )

    class Module(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = new_model()

        def forward(self, x):
            return {"loss": loss(self.model, arguments.process_index)}

    module = Module()
    Trainer(module, arguments, train_dataset=[{"x": 0}] * 32).train()
    report(arguments.process_index, arguments.world_size, module.model.weight.item())
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def jax():
    import jax
    from jax.experimental.multihost_utils import process_allgather

    jax.config.update("jax_platforms", DEVICE)
    jax.distributed.initialize(
        f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}",
        num_processes=int(os.environ["WORLD_SIZE"]),
        process_id=int(os.environ["RANK"]),
    )
    gradient = jax.grad(lambda weight: -weight * (jax.process_index() + 1))(0.0)
    report(jax.process_index(), jax.process_count(), -process_allgather(gradient).mean())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
