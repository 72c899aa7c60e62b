"""A trainer and a pool of inference servers on the same GPUs: python colocate.py

This is how verl and vLLM place their workers. One group holds a bundle for each GPU. Each server is
a job with a part of one bundle, and the trainer is one job with a rank in every bundle.
"""

import os
import socket
import sys

import gangway

GPUS = 2


def serve() -> None:
    """Stands for an inference server. MASTER_PORT is a free port on its node."""
    with socket.create_server((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))) as door:
        print(door.getsockname()[1])
        while True:
            with door.accept()[0] as caller:
                caller.sendall(f"the server on GPU {os.environ['GANGWAY_DEVICES_GPU']}\n".encode())


def train(servers: list[str]) -> None:
    """Stands for a rank of the trainer, which asks the server in its own bundle."""
    rank, gpu = int(os.environ["RANK"]), os.environ["GANGWAY_DEVICES_GPU"]
    host, _, port = servers[rank].rpartition(":")
    with socket.create_connection((host, int(port))) as server, server.makefile() as answer:
        print(f"trainer {rank} on GPU {gpu} got rollouts from {answer.readline().strip()}")


def address_of(server: gangway.Job) -> str:
    """Waits until the server listens."""
    for line in server.lines(follow=True):
        if line.stream == "stdout":
            return f"{server.info()['ranks'][0]['address']}:{int(line.text)}"
    raise SystemExit(f"a server did not start: {server.info()['reason']}")


def main() -> None:
    program = [sys.executable, os.path.abspath(__file__)]
    with gangway.placement_group([{"CPU": 2, "GPU": 1}] * GPUS) as group:
        servers = [
            gangway.run(
                [*program, "serve"], group=group, bundle_index=index, num_cpus=1, num_gpus=0.4
            )
            for index in range(GPUS)
        ]
        trainer = gangway.run(
            [*program, "train", *map(address_of, servers)],
            group=group,
            per_bundle=True,
            num_cpus=1,
            num_gpus=0.6,
        )
        trainer.wait(check=True)
        print(trainer.logs(stream="stdout"), end="")
    # Removing the group has stopped the servers.


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        serve()
    elif sys.argv[1:2] == ["train"]:
        train(sys.argv[2:])
    else:
        main()
