"""circles.py OBJECT...: fails if more than four of these files call each other in a circle."""

import subprocess
import sys
from pathlib import Path

LARGEST = 4


def symbols(paths, *flags):
    """Pairs of a file and a name."""
    listing = subprocess.check_output(["nm", "--print-file-name", *flags, *paths], text=True)
    return [(line.rpartition(":")[0], line.split()[-1]) for line in listing.splitlines()]


def reachable(calls, start):
    seen, waiting = set(), [start]
    while waiting:
        new = calls[waiting.pop()] - seen
        seen |= new
        waiting += new
    return seen


def main(paths):
    homes = {name: path for path, name in symbols(paths, "--extern-only", "--defined-only")}
    calls = {path: set() for path in paths}
    for path, name in symbols(paths, "--undefined-only"):
        if name in homes and not name.endswith(("_schema", "_names")):
            calls[path].add(homes[name])
    reach = {path: reachable(calls, path) for path in paths}
    circles = {frozenset(other for other in reach[path] if path in reach[other]) for path in paths}
    large = [circle for circle in circles if len(circle) > LARGEST]
    for circle in large:
        for path in sorted(circle):
            print(
                Path(path).stem, "calls", *sorted(Path(each).stem for each in calls[path] & circle)
            )
    return bool(large) or not any(calls.values())


sys.exit(main(sys.argv[1:]))
