"""A node's GPUs on the stand-in for NVML, tests/unit/agent/fake_nvml, which a test can break."""

from .cluster import BUILD


class FakeGpus:
    """`env` gives an agent these GPUs: cluster.add_node("n1", gpus=None, env=gpus.env).

    A rank can break one too, by writing to the files in `folder` as these methods do.
    """

    def __init__(self, cluster, name, letters):
        self.folder = cluster.folder / f"gpus-{name}"
        self.folder.mkdir()
        self.env = {
            "LD_LIBRARY_PATH": BUILD / "tests" / "fake-nvml",
            "FAKE_GPUS": letters,
            "FAKE_GPU_FOLDER": self.folder,
        }

    def set(self, gpu, state=""):
        """Replaces what that GPU shows, as with "lost", "hang" or "utilization=90 used=1000"."""
        draft = self.folder / "draft"
        draft.write_text(state)
        draft.replace(self.folder / str(gpu))

    def xid(self, gpu, number):
        with (self.folder / f"{gpu}.xids").open("a") as events:
            events.write(f"{number}\n")


def add_gpu_node(cluster, name, letters, line="", *words, **options):
    """Joins a node with a GPU for each letter, and returns those."""
    gpus = FakeGpus(cluster, name, letters)
    cluster.add_node(name, line, *words, gpus=None, env=gpus.env, **options)
    return gpus
