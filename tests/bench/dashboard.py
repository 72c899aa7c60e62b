"""For how long the dashboard holds up the coordinator of a large, full cluster."""

import json
import subprocess
import sys
import time
from statistics import median

from scale import AGENTS, GPUS, row, start_agents, sweep
from systems import seconds_of

JOBS = 100_000
REQUESTS = 5
FETCH = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"
PAGES = {
    "the overview": "overview.json?",
    "a search": "overview.json?search=job-77&",
    "a job's page": "details.json?job=job-77&",
    "the charts": "charts.json?",
}


def pause_ms(api, address):
    """The slowest answer to a small question that is asked over and over during one request."""
    time.sleep(3)  # so that nothing is served from memory
    browser = subprocess.Popen([sys.executable, "-c", FETCH, address])
    longest = 0
    while browser.poll() is None:
        longest = max(longest, seconds_of(api.whoami))
    assert browser.returncode == 0
    return 1000 * longest


def pauses(system, api):
    start_agents(system)
    for number in range(AGENTS + 10):
        api.run(["train"], name=f"job-{number}", ranks=GPUS, num_gpus=1)
    sweep(JOBS - AGENTS, "queue")
    url = json.loads(system.command("dashboard", "--json"))["url"]
    return [
        row(what, median(pause_ms(api, url.replace("?", page)) for _ in range(REQUESTS)), "ms", 10)
        for what, page in PAGES.items()
    ]
