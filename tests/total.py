"""Adds up the given JUnit reports of ctest and pytest, and shows what failed."""

import collections
import sys
from xml.etree import ElementTree

SHOWN_LINES = 20


def outcome(case):
    # ctest calls a test whose program is missing "skipped", but with the status "notrun".
    parts = {part.tag for part in case}
    if parts & {"failure", "error"} or case.get("status") == "notrun":
        return "failed"
    return "skipped" if "skipped" in parts else "passed"


cases = [case for path in sys.argv[1:] for case in ElementTree.parse(path).iter("testcase")]
for case in cases:
    if outcome(case) == "failed":
        said = "".join(case.itertext()).strip().splitlines()
        print(f"== {case.get('name')} failed", *said[-SHOWN_LINES:], sep="\n")
counts = collections.Counter(map(outcome, cases))
print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
