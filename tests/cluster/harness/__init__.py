"""Throw-away clusters of the built programs. conftest.py hands them out as fixtures."""

from .cluster import BIN, BUILD, REPOSITORY, Cluster, Node, files_under, nodes_of
from .network import Host, Network
from .processes import Command, alive, freeze, frozen, kill, thaw
from .ranks import Ranks, Witnesses
from .waiting import holds_for, last_moment, wait_until

__all__ = [
    "BIN",
    "BUILD",
    "REPOSITORY",
    "Cluster",
    "Command",
    "Host",
    "Network",
    "Node",
    "Ranks",
    "Witnesses",
    "alive",
    "files_under",
    "freeze",
    "frozen",
    "holds_for",
    "kill",
    "last_moment",
    "nodes_of",
    "thaw",
    "wait_until",
]
