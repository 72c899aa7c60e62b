"""The dashboard: its port, its key, its bounds, and the page in headless Chromium."""

import contextlib
import hashlib
import hmac
import json
import os
import select
import shutil
import socket
import urllib.parse

import psutil
import pytest
from selenium import webdriver

from harness import holds_for, kill, wait_until
from harness.processes import listening
from harness.web import fetch

MOST_CONNECTIONS = 64
CONNECTION_SECONDS = 30
MARKUP = "<img src=x onerror=alert(1)>"
ESCAPE = "\ue00c"  # the key, to WebDriver


def dashboard_url(cluster):
    return cluster.json("dashboard")["url"]


def at_path(url, path):
    return urllib.parse.urlsplit(url)._replace(path=path).geturl()


def port_of(url):
    return urllib.parse.urlsplit(url).port


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


# The port and the command


def test_it_listens_on_loopback_and_gives_way_on_a_busy_default_port(new_cluster, network):
    head, elsewhere = network.add_hosts(2)
    first, second = new_cluster(), new_cluster()
    assert first.start_head(host=head)["metrics_url"] == "http://127.0.0.1:8479/metrics"
    other = second.start_head(host=head)["metrics_url"]
    assert port_of(other) != 8479
    assert second.json("dashboard")["metrics_url"] == other

    joining = ["--address", first.address, "--token-file", first.home / "token"]
    printed = first.run("dashboard", *joining, host=elsewhere)
    assert printed.lines == [dashboard_url(first)]
    assert f"ssh -N -L 127.0.0.1:8479:127.0.0.1:8479 {head.address}\n" in printed.stderr


def test_on_all_addresses_it_is_named_by_the_heads(cluster, network):
    head, elsewhere = network.add_hosts(2)
    cluster.start_head("--dashboard-host 0.0.0.0", host=head)
    token = (cluster.home / "token").read_text()
    found = cluster.json(
        "dashboard --token-file - --address", cluster.address, host=elsewhere, input=token
    )
    assert found["url"].startswith(f"http://{head.address}:8479/?key=")
    assert found["tunnel"] is None
    script = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).status)"
    opened = cluster.spawn("python3", "-c", script, found["url"], host=elsewhere).wait()
    assert opened.lines == ["200"]


@pytest.mark.sanitized
def test_a_stated_port_is_used_or_refused(cluster):
    start = "start --head --no-agent --bind 127.0.0.1 --port 0"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = cluster.run(f"{start} --dashboard-port {port}", code=1)
    assert f"127.0.0.1:{port}: Address already in use" in refused.stderr
    assert "--dashboard-port" in refused.stderr
    assert not (cluster.home / "coordinator" / "store.db").exists()
    assert "65535" in cluster.run(f"{start} --dashboard-port 65536", code=2).stderr
    assert "without a port" in cluster.run(f"{start} --dashboard-host a:80", code=2).stderr

    url = cluster.start_head(f"--dashboard-port {port}")["metrics_url"]
    assert url == f"http://127.0.0.1:{port}/metrics"
    assert ("127.0.0.1", port) in listening(cluster.coordinator_pid)
    assert fetch(url).status == 200
    assert cluster.restart_head()["metrics_url"] == url


# The key, and what is served


@pytest.mark.sanitized
def test_without_the_key_nothing_of_the_cluster_is_shown(cluster):
    cluster.start_head("--dashboard-port 0")
    cluster.add_node("private-node")
    url = dashboard_url(cluster)
    origin, key = url.split("/?key=")
    token = cluster.run("token").lines[0]
    digest = hmac.new(token.encode(), b"gangway dashboard key 1", hashlib.sha256)
    assert key == digest.hexdigest()[:32]
    assert "private-node" in fetch(at_path(url, "/overview.json")).text

    almost = key[:-1] + ("1" if key[-1] == "0" else "0")
    wrong = ["", "?key", "?key=", *(f"?key={k}" for k in (almost, key[:-1], key + "0", token))]
    for address in (
        f"{origin}{path}{query}" for path in ("/", "/overview.json") for query in wrong
    ):
        refused = fetch(address)
        assert refused.status == 403, address
        assert "gangway dashboard" in refused.text
        assert "private-node" not in refused.text
    assert fetch(at_path(url, "/store.db")).status == 404
    assert fetch(url, "POST").status == 405
    assert fetch(url, "HEAD").text == ""
    assert "default-src 'none'" in fetch(url).getheader("Content-Security-Policy")
    assert key not in (cluster.home / "coordinator" / "coordinator.log").read_text()
    assert key not in cluster.run("status --json").stdout


@pytest.mark.sanitized
def test_a_job_is_shown_by_its_name_and_without_its_environment(cluster):
    cluster.start_head("--dashboard-port 0")
    cluster.add_node("n1", "--env OF_NODE=hunter1", gpus=1)
    flags = "--name train --gpus 1 --env STATED=hunter2"
    job = cluster.submit(f"{flags} -- sleep 600", env={"INHERITED": "hunter3"})
    cluster.wait_for("job", job, "RUNNING")
    text = fetch(at_path(dashboard_url(cluster), "/overview.json")).text
    assert [job["command"] for job in json.loads(text)["jobs"]] == ["sleep 600"]
    assert [holder["name"] for holder in json.loads(text)["holders"]] == ["train"]
    assert "hunter" not in text


# Bounds


@pytest.mark.sanitized
def test_idle_connections_use_few_descriptors_and_keep_nobody_out(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    coordinator = psutil.Process(cluster.coordinator_pid)
    before = coordinator.num_fds()
    with contextlib.ExitStack() as stack:
        for _ in range(5 * MOST_CONNECTIONS):
            stack.enter_context(socket.create_connection(("127.0.0.1", port_of(url))))
        assert fetch(url).status == 200
        wait_until(lambda: coordinator.num_fds() <= before + MOST_CONNECTIONS)
        assert fetch(url, headers={"Cookie": "x" * 40_000}).status == 431
    wait_until(lambda: coordinator.num_fds() <= before, "the descriptors to be closed")
    with socket.create_connection(("127.0.0.1", port_of(url))):
        assert fetch(url).status == 200
        cluster.run("stop")  # which an open connection does not hold up


@pytest.mark.parametrize("spare", [0, 1])
def test_it_rests_while_descriptors_are_short_and_then_recovers(cluster, spare):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    coordinator = psutil.Process(cluster.coordinator_pid)
    taken = {int(name) for name in os.listdir(f"/proc/{coordinator.pid}/fd")}
    first_free = min(set(range(len(taken) + 1)) - taken)
    soft, hard = coordinator.rlimit(psutil.RLIMIT_NOFILE)
    coordinator.rlimit(psutil.RLIMIT_NOFILE, (first_free + spare, hard))
    with socket.create_connection(("127.0.0.1", port_of(url)), timeout=30) as visitor:
        visitor.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        before = sum(coordinator.cpu_times())
        holds_for(2, lambda: sum(coordinator.cpu_times()) - before < 0.1, "the loop's rest")
        coordinator.rlimit(psutil.RLIMIT_NOFILE, (soft, hard))
        assert b" 200 " in visitor.makefile("rb").readline()
    assert fetch(url).status == 200


@pytest.mark.long
def test_a_request_that_never_ends_is_cut_off(cluster):
    url = cluster.start_head("--dashboard-port 0")["metrics_url"]
    with socket.create_connection(("127.0.0.1", port_of(url))) as slow:
        slow.sendall(b"GET /metrics HTTP/1.1\r\nSlow: ")

        def cut_off():
            ended = select.select([slow], [], [], 0)[0]
            if not ended:
                slow.sendall(b"x")
            return ended

        assert not cut_off()
        assert cluster.json("status")["nodes"]["ALIVE"] == 0
        wait_until(cut_off, "the connection to be closed", 2 * CONNECTION_SECONDS)


# The page


class Page:
    def __init__(self, driver):
        self.driver = driver

    def each(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.driver.execute_script(script, selector)

    def wait_for(self, selector, wanted, expression="e.textContent"):
        def shown():
            assert self.each(selector, expression) == wanted
            return True

        wait_until(shown, selector)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def point_at(self, selector):
        webdriver.ActionChains(self.driver, duration=0).move_to_element(
            self.find(selector)
        ).perform()


@pytest.fixture
def page(cluster):
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not chromedriver:
        pytest.skip("chromium or chromedriver is not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for argument in (
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1400,1000",
        f"--user-data-dir={cluster.folder}/chromium",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(chromedriver)
    with webdriver.Chrome(service=service, options=options) as driver:
        yield Page(driver)


NODE_NAMES = "#nodes .who .name"
# For each device: whether it is drained, and the group, kind and width of each part.
DEVICE = """[e.matches(".drained"), ...[...e.children].map(
    (part) => `${part.dataset.filter} ${part.classList[0]} ${part.style.width}`)]"""


def test_the_page_shows_the_cluster_live(cluster, page):
    cluster.start_head(f"--dashboard-port {unused_port()}")
    page.driver.get(dashboard_url(cluster))
    page.wait_for("#connection", ["Live"])
    assert page.each("#nodes", "e.dataset.empty")[0].startswith("No node has joined")

    cluster.add_node("n10", "--labels", "note=<img>", gpus=4)
    cluster.add_node("n2", cpus=1)
    cluster.run("node drain n10 --device GPU=3 --reason", MARKUP)
    cluster.reserve("2:CPU=1,GPU=1 --name train")
    cluster.reserve("GPU=0.25", "--name", MARKUP)
    cluster.create("GPU=8 --name huge")
    job = cluster.submit("--group train --bundle-index 0 -- sh -c", "exec sleep 600", MARKUP)
    devices = [
        [False, "train used 100%"],
        [False, "train reserved 100%"],
        [False, f"{MARKUP} reserved 25%"],
        [True],
    ]
    page.wait_for(".device", devices, DEVICE)

    assert page.each(NODE_NAMES) == ["n10", "n2"]
    hues = page.each(".device i", "e.style.getPropertyValue('--hue')")
    assert hues[0] == hues[1] != hues[2]
    assert page.each(".usage .pair")[:2] == ["CPU2 / 4", "memory0 / 16G"]
    assert page.each("#queue .badge") == ["INFEASIBLE"]
    assert page.each("#queue .reason") == [cluster.group("huge")["reason"]]
    assert page.each("#groups td:first-child") == ["huge", "train", MARKUP]
    assert page.each("#jobs code") == [f"sh -c exec sleep 600 {MARKUP}"]
    page.point_at(".device.drained")
    assert page.each("#tip .device-tip") == [f"GPU 3freedrained: {MARKUP}"]
    assert page.each("main img, #tip img") == []

    # A click on a device filters by its group, and so does typing.
    page.find(".device i").click()
    assert page.each(NODE_NAMES) == ["n10"]
    assert page.each("#groups td:first-child") == ["train"]
    assert page.each(".device i.dim", "e.dataset.filter") == [MARKUP]
    page.find("#filter").send_keys(ESCAPE, "N2")
    assert page.each(NODE_NAMES) == ["n2"]
    page.driver.refresh()
    page.wait_for(NODE_NAMES, ["n2"])
    page.find("#filter").send_keys(ESCAPE)
    page.find(".switch [value=map]").click()
    assert page.each("#nodes.map .node", "e.dataset.filter") == ["n10", "n2"]

    cluster.run("job cancel", job)
    kill(cluster.nodes["n2"].pid)
    page.wait_for("#jobs .badge", ["CANCELLED"])
    page.wait_for(".node.dead", ["n2"], "e.dataset.filter")
    assert "DEAD" in page.each("#events .badge")

    # The browser would have logged a script's error, or anything that the policy refused.
    assert page.driver.get_log("browser") == []

    cluster.kill_coordinator()
    page.wait_for("body", ["stale"], "e.className")
    cluster.restart_head()
    page.wait_for("#connection", ["Live"])


def test_a_personal_page_links_to_a_jobs_output(cluster, page):
    cluster.start_head()
    cluster.add_node("n1")
    cluster.run("run -- echo", MARKUP)
    page.driver.get(cluster.json("dashboard --personal")["url"])
    page.wait_for("a.output", ["output"])
    page.driver.get(page.each("a.output", "e.href")[0])
    assert MARKUP in page.each("body", "e.textContent")[0]
