"""The names of groups, where Ray has them in ray.util."""

from .placement_group import *  # noqa: F403
