"""The dashboard's page, in headless Chromium."""

import os
import shutil
import socket
import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

from harness import freeze, kill, thaw, wait_until
from harness.waiting import PATIENCE_S

MARKUP = "<img src=x onerror=alert(1)>"
NODE_NAMES = "#nodes .who .name"
# For each device: whether it is drained, and the kind and width of each part.
DEVICE = """[e.matches(".drained"), ...[...e.children].map(
    (part) => `${part.classList[0]} ${part.style.width}`)]"""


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

    def complaints(self):
        """What the browser has logged, but for its own start page."""
        logged = self.driver.get_log("browser")
        return [entry for entry in logged if not entry["message"].startswith("chrome:")]

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        wait_until(lambda: self.each(selector), selector)
        self.find(selector).click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def fact(self, name):
        return self.each(f'dl [data-key="{name}"] dd')

    def cells(self, section, heading):
        return self.each(f'{section} td[data-label="{heading}"]')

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


@pytest.fixture
def port():
    """One that the kernel gives to nobody else, and on which a server can still listen."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def open_dashboard(cluster, page, flags=""):
    page.driver.get(cluster.json(f"dashboard {flags}")["url"])
    page.wait_for("#connection", ["Live"])


def test_the_page_shows_the_cluster_live(cluster, page, port):
    cluster.start_head(f"--dashboard-port {port}")
    open_dashboard(cluster, page)
    assert page.each("#nodes", "e.dataset.empty")[0].startswith("No node has joined")

    cluster.add_node("n10", "--labels", "note=<img>", gpus=4)
    cluster.add_node("n2", cpus=1)
    cluster.run("node drain n10 --device GPU=3 --reason", MARKUP)
    cluster.reserve("2:CPU=1,GPU=1 --name train")
    cluster.reserve("GPU=0.25", "--name", MARKUP)
    cluster.create("GPU=2 --name later")
    words = ["sh", "-c", "exec sleep 600; b", MARKUP, "it's", "", "a\tb\u202e"]
    job = cluster.submit("--name first --group train --bundle-index 0 --", *words)
    cluster.submit("--name second --group train --bundle-index 0 -- true")
    page.wait_for("#queue .first .name", ["later", "second"])
    devices = [[False, "used 100%"], [False, "reserved 100%"], [False, "reserved 25%"], [True]]
    page.wait_for(".device", devices, DEVICE)

    assert page.each(NODE_NAMES) == ["n10", "n2"]
    hues = page.each(".device i", "e.style.getPropertyValue('--hue')")
    assert hues[0] == hues[1] != hues[2]
    assert page.each(".usage .pair")[:2] == ["CPU2 / 4", "memory0 / 16G"]
    assert page.each(".total .parts")[0] == "1 used · 0.75 free · 1 out of service"
    assert {"train", MARKUP} <= set(page.each("#queue li:first-child .reason a"))
    assert page.cells("#groups", "Group") == ["later", MARKUP, "train"]
    assert page.cells("#users", "GPU") == ["2.25"]
    page.wait_for("#charts path", [True] * 5, "e.getTotalLength() > 0")
    script = f"printf '%s\\0' {page.each('#jobs code')[0]}"
    typed = subprocess.check_output(["bash", "-c", script], env={"LC_ALL": "C.UTF-8"})
    assert typed.decode().split("\0")[:-1] == words
    page.point_at(".device.drained")
    assert page.each("#tip .device-tip") == [f"GPU 3freedrained: {MARKUP}"]
    assert page.each("main img, #tip img") == []

    # A click on a device filters by its group, Back undoes that, and typing filters too.
    page.click(".device i")
    page.wait_for(NODE_NAMES, ["n10"])
    assert page.cells("#groups", "Group") == ["train"]
    assert len(page.each(".device i.dim")) == 1
    page.driver.back()
    page.wait_for(NODE_NAMES, ["n10", "n2"])
    page.press("/", "N2")
    page.wait_for(NODE_NAMES, ["n2"])
    page.driver.refresh()
    page.wait_for(NODE_NAMES, ["n2"])
    page.press(Keys.ESCAPE)
    page.wait_for(NODE_NAMES, ["n10", "n2"])
    page.click(".switch [value=map]")
    page.wait_for("#nodes.map .node", ["n10", "n2"], "e.dataset.name")

    cluster.run("job cancel", job)
    kill(cluster.nodes["n2"].pid)
    page.wait_for("#jobs .badge", ["SUCCEEDED", "CANCELLED"])
    page.wait_for(".node.dead", ["n2"], "e.dataset.name")
    wait_until(lambda: "DEAD" in page.each("#events .badge"), "the event")

    # The browser would have logged a script's error, or anything that the policy refused.
    assert page.complaints() == []

    freeze(cluster.coordinator_pid)
    try:
        wait_until(lambda: page.each("body.stale"), "the page to say that it is stale")
    finally:
        thaw(cluster.coordinator_pid)
    page.wait_for("#connection", ["Live"])
    cluster.kill_coordinator()
    page.wait_for("body", ["stale"], "e.className")
    cluster.restart_head()
    page.wait_for("#connection", ["Live"])


def test_a_failed_job_is_found_and_read_by_keyboard_at_a_phones_width(cluster, page):
    cluster.start_head("--dashboard-port 0")
    cluster.add_node("n1", gpus=2)
    cluster.run("node drain n1 --device GPU=1 --reason", MARKUP)
    name = "sft-lr3e-5-bs256-warmup500-seed"
    cluster.run(f"run --name {name}1 -- sh -c", 'echo "$0" >&2; exit 3', MARKUP, code=3)
    cluster.run("run --array 1-60 -- true")
    script = "echo begun; until [ -e go ]; do sleep 0.05; done; echo done; sleep 600"
    cluster.submit(f"--name {name}2 --gpus 1 -- sh -c", script)
    size = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    open_dashboard(cluster, page, "--personal")

    def check_width():
        too_wide = "e.scrollWidth > e.clientWidth + 1 && e.outerHTML"
        assert not any(page.each("html, main section, main .scroll, main td", too_wide))

    page.wait_for("#jobs .badge.running", ["RUNNING"])
    check_width()
    for _ in range(12):
        page.press(Keys.TAB)
        if page.each("#jobs :focus"):
            break
    assert page.each("#jobs :focus") == [f"{name}2"]

    # Neither the focus nor a selection is lost when the row's time moves on, at last by minutes.
    page.driver.execute_script("getSelection().selectAllChildren(document.activeElement)")
    time = page.cells("#jobs", "Time")[0]
    wait_until(lambda: page.cells("#jobs", "Time")[0] != time, "an update", 60 + PATIENCE_S)
    assert page.each(":focus", "[e.textContent, `${getSelection()}`.trim()]") == [[f"{name}2"] * 2]

    page.press(Keys.ENTER)
    wait_until(lambda: "begun" in "".join(page.each(".output")), "the job's output")
    (cluster.work / "go").touch()
    wait_until(lambda: "begun\ndone" in page.each(".output")[0], "more of it")
    assert page.cells("#details", "Devices") == ["GPU 0"]
    check_width()

    page.click('td[data-label="Node"] a')
    page.wait_for('td[data-label="Health"]', ["no fault known", f"drained (operator): {MARKUP}"])
    assert f"{name}2" in page.cells("#details", "Held by")[0]
    check_width()

    page.press("/", "fail")
    page.wait_for('#overview:not([hidden]) #jobs td[data-label="Job"]', [f"{name}1"])
    page.click("#jobs a")
    page.wait_for(".message", [MARKUP], "e.textContent.trim()")
    assert page.fact("Exit code") == ["3"]
    assert page.each("main img") == []
    assert page.complaints() == []
