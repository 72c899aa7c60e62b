"""Gangway puts this on the PYTHONPATH of ranks that start their own workers, one rank a node.

If mpi4py is installed, Lightning takes any MPI world for its workers. It would start none, and
train on one GPU of each node. No setting of Lightning's prevents that, and taking MPI away would
leave real MPI programs alone. So Lightning, and nothing else, is told that there is no MPI.
"""

from __future__ import annotations

import importlib.machinery
import os
import sys
from collections.abc import Sequence

LIGHTNING_MODULES = (
    "lightning.fabric.plugins.environments.mpi",
    "lightning_fabric.plugins.environments.mpi",
)


class LightningLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: object) -> None:
        super().exec_module(module)  # type: ignore[arg-type]
        vars(module)["MPIEnvironment"].detect = staticmethod(lambda: False)


class LightningFinder:
    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname not in LIGHTNING_MODULES:
            return None
        spec = importlib.machinery.PathFinder.find_spec(fullname, path)
        if spec and spec.origin:
            spec.loader = LightningLoader(fullname, spec.origin)
        return spec


sys.meta_path.insert(0, LightningFinder())

# The program's own sitecustomize, which this one has hidden, runs too.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
if importlib.machinery.PathFinder.find_spec(__name__):
    del sys.modules[__name__]
    __import__(__name__)
