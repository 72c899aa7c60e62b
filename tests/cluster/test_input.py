"""Bad input gets a clear, quick refusal and changes nothing; input as users save it just works."""

import json
import resource

import pytest

MEMORY_CAP = 256 << 20
CPU_CAP_S = 5
NAME = "x" * 129


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S))


def names(count):
    return ",".join(f"r{i}=1" for i in range(count))


# No cluster runs in these: the client must refuse before it looks for one.
@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("bundles", "cause"),
    [
        ([], "at least one bundle"),
        (["[]"], "at least one bundle"),
        (["{}"], "empty"),
        (["CPU=0,GPU=0"], "all zero"),
        (["0:CPU=1"], "count"),
        (["CPU=-1"], "negative"),
        (["CPU=NaN"], "not a number"),
        (["GPU=1.5"], "whole devices"),
        (["CPU=0.00001"], "0.0001"),
        (["CPU=1,cpu=2"], "twice"),
        (["bundle=1"], "reserved"),
        (["GPU_group_0=1"], "reserved"),
    ],
)
def test_the_client_refuses_impossible_bundles(cluster, bundles, cause):
    refused = cluster.run("group create --json", *bundles, code=2)
    assert cause in refused.stderr
    assert refused.stdout == ""


LIMITS = {
    "bundles by count": ("group create 65537:CPU=1", "65536"),
    "bundles by a huge count": ("group create 99999999999999999999:CPU=1", "65536"),
    "bundles in sum": ("group create 65536:CPU=1 CPU=2", "65536"),
    "added bundles": ("group resize g --add 65537:CPU=1", "65536"),
    "ranks": ("run -n 65537 -- true", "65536"),
    "bundle indices": ("run --group g --bundle-index 0-4000000000 -- true", "65536"),
    "resources of a bundle": (f"group create {names(65)}", "64"),
    "resources of a rank": (f"run --resources {names(64)} -- true", "64"),
    "group name": (f"group create CPU=1 --name {NAME}", "128 bytes"),
    "job name": (f"run --name {NAME} -- true", "128 bytes"),
    "resource name": (f"group create {NAME}=1", "128 bytes"),
    "label value": (f"group create CPU=1 --selector a={NAME}", "128 bytes"),
    "amount": ("group create memory=65T", "64T"),
    "duration": ("run --time-limit 4000d -- true", "3650 days"),
    "endless file": ("group create --file /dev/zero", "16 MiB"),
    "resources of a node": (f"start --address 127.0.0.1:1 --resources {names(257)}", "256"),
    "labels of a node": (f"start --address 127.0.0.1:1 --labels {names(257)}", "256"),
    "instances of a node": ("start --address 127.0.0.1:1 --num-gpus 1025", "1024"),
    "node name": (f"start --address 127.0.0.1:1 --node-name {NAME}", "128 bytes"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_input_past_a_limit_is_refused_by_name_in_little_memory(cluster, limit):
    line, named = LIMITS[limit]
    refused = cluster.run(line, code=2, preexec_fn=capped, env={"GANGWAY_TOKEN": "0" * 32})
    assert named in refused.stderr
    assert "limit" in refused.stderr


HUGE_FILES = {
    "one bundle too many": (lambda: json.dumps([{"CPU": 1}] * 65537), "65536"),
    "millions of objects": (lambda: "[" + "{}," * 5_000_000 + "{}]", "65536"),
    "millions of numbers": (lambda: "[" + "0," * 8_000_000 + "0]", "limit"),
    "half a million names": (lambda: json.dumps([{f"r{i}": 1 for i in range(500_000)}]), "64"),
    "deep nesting": (lambda: "[" * 100_000, "depth"),
    "one huge name": (lambda: json.dumps([{"x" * 16_000_000: 1}]), "128 bytes"),
}


@pytest.mark.parametrize("kind", HUGE_FILES)
def test_a_huge_file_is_refused_in_little_memory(cluster, kind):
    make, named = HUGE_FILES[kind]
    refused = cluster.run("group create --file -", input=make(), code=2, preexec_fn=capped)
    assert named in refused.stderr
    assert len(refused.stderr) < 500


def test_the_largest_group_is_accepted(cluster):
    cluster.start_head()
    group = cluster.create("--file -", input=json.dumps([{"CPU": 1}] * 65536))
    assert len(group["bundles"]) == 65536


@pytest.mark.sanitized
def test_a_group_file_reads_the_same_however_it_was_saved(cluster):
    cluster.start_head()
    cluster.add_node("n1", "--labels rack=r1", gpus=1)
    cluster.add_node("n2", "--labels rack=r2", gpus=1)
    clean = json.dumps(
        {
            "bundles": [{"CPU": 1, "GPU": 0.57}, {"memory": "1G"}],
            "strategy": "STRICT_SPREAD",
            "bundle_label_selector": [{"rack": "r2"}, {}],
        },
        indent=2,
    )
    for text in (clean, "\ufeff" + clean, clean.replace("\n", "\r\n"), clean.lower()):
        (cluster.work / "group.json").write_bytes(text.encode())
        group = cluster.reserve("--file group.json")
        assert group["strategy"] == "STRICT_SPREAD"
        assert [(bundle["resources"], bundle["node"]) for bundle in group["bundles"]] == [
            ({"CPU": 1, "GPU": 0.57}, "n2"),
            ({"memory": 1 << 30}, "n1"),
        ]
        cluster.run("group remove", group["id"])


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b'{"bundles": [\n{"CPU": 1}\n{"CPU": 1}]}', "group.json: line 3"),
        (b'{"bundles": [{"CPU": 1}],\n"stategy": "PACK"}', "line 2: a key must be"),
        (b'[\n{"CPU": 1},\n{"GPU": 1.5}]', "line 3: bundle 1: GPU=1.5"),
        ('[{"CPU": 1}]'.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_broken_group_file_is_refused_with_line_and_cause(cluster, content, told):
    (cluster.work / "group.json").write_bytes(content)
    assert told in cluster.run("group create --file group.json", code=2).stderr


@pytest.mark.sanitized
def test_users_text_cannot_garble_a_terminal_or_a_log(cluster):
    nasty = "a\x1b[2J\r\x07\u009b\u202eb"
    cluster.start_head()
    cluster.add_node("n1")
    job = cluster.submit("-- sh -c", 'echo "$0" >&2; exit 3', nasty)
    shown = [
        cluster.run("group create CPU=1 --name", nasty, code=2),
        cluster.run("group create CPU=1 --selector", f"a={nasty}", code=2),
        cluster.run("group show", nasty, code=2),
        cluster.run("", nasty, code=2),
        cluster.run("status", f"--{nasty}", code=2),
        cluster.run("job wait", job, code=3),
        cluster.run("job show", job),
        cluster.run("job show --json", job),
        cluster.run("job list --all"),
        cluster.run("node drain n1 --reason", nasty),
        cluster.run("node list"),
        cluster.run("status"),
    ]
    texts = [command.stdout + command.stderr for command in shown]
    for text in texts + [log.read_text() for log in cluster.logs()]:
        assert text
        assert text.replace("\n", "").isprintable(), text
    assert cluster.job(job)["command"][-1] == nasty
