"""Scripts that use the built Python package."""

import sys
import textwrap

from .cluster import BUILD

PACKAGE_PATH = BUILD / "python"


def start_python(cluster, source, *arguments, **options):
    """Starts a script that finds the package and the cluster as a user's would."""
    script = cluster.work / f"script{len(list(cluster.work.glob('script*.py')))}.py"
    script.write_text(textwrap.dedent(source))
    env = {"PYTHONPATH": PACKAGE_PATH, "PYTHONUNBUFFERED": 1, **options.pop("env", {})}
    return cluster.spawn(sys.executable, script, *arguments, env=env, **options)
