"""The dashboard: its port, its key and its bounds. test_page.py has the page itself."""

import contextlib
import hashlib
import hmac
import json
import os
import select
import socket
import urllib.parse

import psutil
import pytest

from harness import holds_for, wait_until
from harness.processes import listening
from harness.web import fetch

MOST_CONNECTIONS = 64
CONNECTION_SECONDS = 30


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
    paths = "/", "/overview.json", "/details.json", "/charts.json", "/output.txt"
    for address in (f"{origin}{path}{query}" for path in paths for query in wrong):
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
    assert [job["command"] for job in json.loads(text)["jobs"]] == [["sleep", "600"]]
    assert [holder["name"] for holder in json.loads(text)["holders"]] == ["train"]
    details = fetch(at_path(dashboard_url(cluster), "/details.json") + "&job=train").text
    assert json.loads(details)["payload"]["job"]["id"] == job
    assert "hunter" not in text + details


@pytest.mark.sanitized
def test_only_a_personal_key_opens_a_failures_message(cluster):
    cluster.start_head("--dashboard-port 0")
    cluster.add_node("n1")
    cluster.run("run --name broken -- sh -c", "echo hun''ter >&2; exit 3", code=3)
    plain, personal = (cluster.json(line)["url"] for line in ("dashboard", "dashboard --personal"))
    assert "hunter" in fetch(at_path(personal, "/details.json") + "&job=broken").text
    for path in "/details.json", "/overview.json", "/output.txt":
        assert "hunter" not in fetch(at_path(plain, path) + "&job=broken").text

    missing = fetch(at_path(plain, "/details.json") + "&node=n2").text
    assert "no node 'n2'" in json.loads(missing)["refusal"]["message"]
    for path, query in ("/details.json", "job=%1b"), ("/overview.json", "search=" + "x" * 999):
        assert fetch(f"{at_path(plain, path)}&{query}").status == 400


def test_what_is_drained_is_not_free(cluster):
    metrics = cluster.start_head("--dashboard-port 0")["metrics_url"]
    for name in "abcdef":
        cluster.add_node(name, gpus=8)
    cluster.run("node drain a")
    cluster.run("node drain b --device GPU=7")
    cluster.reserve("30:GPU=1")
    gpus = {"total": 48, "reserved": 30, "used": 0, "out_of_service": 9, "free": 9}
    assert cluster.json("status")["resources"]["GPU"] == gpus
    assert ["GPU", "48", "30", "0", "9", "9"] in [
        line.split()[:6] for line in cluster.run("status").lines
    ]
    for name in "free", "out_of_service":
        assert f'gangway_resource_{name}{{resource="GPU"}} 9\n' in fetch(metrics).text


@pytest.mark.long
def test_the_charts_outlast_the_coordinator_and_a_damaged_file_does_no_harm(cluster):
    cluster.start_head(f"--dashboard-port {unused_port()}")
    cluster.add_node("n1", gpus=2)
    cluster.reserve("GPU=1 --name held")
    url, file = at_path(dashboard_url(cluster), "/charts.json"), cluster.home / "coordinator/charts"

    def samples():
        return sum(point["samples"] for point in json.loads(fetch(url).text)["items"][2]["points"])

    wait_until(file.exists, "the charts to be saved", 90)
    cluster.restart_head()
    assert samples() >= 2
    cluster.kill_coordinator()
    file.write_bytes(file.read_bytes()[:40])
    cluster.restart_head()
    assert samples() >= 1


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
        wait_until(cut_off, "the connection to be closed", 3 * CONNECTION_SECONDS)
