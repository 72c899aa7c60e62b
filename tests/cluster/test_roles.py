"""Job files, and jobs of several roles."""

import json
import sys

import pytest

from harness import Ranks

SERVER = """
import os, socket
with socket.create_server(("127.0.0.1", int(os.environ["MASTER_PORT"]))) as door:
    while True:
        door.accept()[0].sendall(os.environ["WORD"].encode())
"""
CLIENT = """
import os, socket, time
host, port = (os.environ["GANGWAY_ROLE_MY_SERVER_" + part] for part in ("ADDRESS", "PORT"))
while (connection := socket.socket()).connect_ex((host, int(port))):
    time.sleep(0.02)
print(connection.recv(99).decode(), os.environ["WORD"])
"""


@pytest.fixture
def one_node(cluster):
    cluster.start_head()
    cluster.add_node("n1", gpus=2)
    return cluster


def run_file(cluster, job, flags="", **options):
    (cluster.work / "job.json").write_text(job if isinstance(job, str) else json.dumps(job))
    return cluster.run(f"run --file job.json {flags}", **options)


def shell(script):
    return ["sh", "-c", script]


def test_a_file_as_people_save_it_means_what_the_flags_do(one_node):
    job = {
        "Name": "a",
        "RANKS": 2,
        "gpus": 0.5,
        "Time-Limit": "1h",
        "preemptible": True,
        "same": None,
        "env": {"A": "x y", "B": 2},
        "Command": shell("echo $A $B"),
    }
    saved = "\ufeff" + json.dumps(job, indent=1).replace("\n", "\r\n")
    assert run_file(one_node, saved).stdout == "x y 2\n" * 2
    shown = one_node.job("a")
    assert (shown["gpus"], shown["time_limit_ms"]) == (1, 3_600_000)
    assert shown["policy"]["preemptible"]
    assert run_file(one_node, job, "-n 1 --env B=3").stdout == "x y 3\n"
    assert one_node.run("run --file - -n 1 -- printenv A", input=saved).stdout == "x y\n"


def test_a_broken_file_is_refused_with_its_line_and_cause(cluster):
    role = '{"name": "a", "command": ["x"]}'
    for second_line, cause in (
        ('"rnaks": 2', 'did you mean "ranks"'),
        ('"ranks": 0', "--ranks"),
        ('"gpus": 1.5', "GPU"),
        ('"time_limit": 90', "--time-limit"),
        ('"NAME": "b"', "given twice"),
        ('"detach": "yes"', "true or false"),
        ('"address": "elsewhere"', "no key"),
        ('"command": "python train.py"', "array of arguments"),
        ('"command": ["train", 1e-4]', "in quotes"),
        ('"ranks": 2,', "not valid JSON"),
        (f'"gpus": 1, "roles": [{role}]', "cannot be used with roles"),
        (f'"roles": [{role}, {role}]', "names that differ"),
        ('"roles": [{"name": "a", "command": ["x"], "service": true}]', "not a service"),
        ('"roles": [{"name": "a"}]', "needs a command"),
    ):
        flags = "" if "roles" in second_line else "-- true"
        error = run_file(cluster, '{"name": "a",\n' + second_line + "}", flags, code=2).stderr
        assert "job.json: line 2" in error
        assert cause in error
    nested = f'{{"roles": [\n{role},\n{{"name": "b",\n"ranks": "many"}}]}}'
    assert "line 4" in run_file(cluster, nested, code=2).stderr


def test_each_role_is_a_world_of_its_own(one_node):
    one_node.add_node("n2", "--labels kind=b", gpus=2)
    say = shell(
        "echo $ROLE_NAME $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE"
        " $NODE_RANK/$GROUP_WORLD_SIZE $CUDA_VISIBLE_DEVICES"
        " $MASTER_PORT $GANGWAY_ROLE_A_PORT $GANGWAY_ROLE_B_PORT"
    )
    roles = [
        {"name": "a", "ranks": 2, "gpus": 1, "selector": "kind=!b", "command": say},
        {"name": "b", "gpus": 2, "selector": {"kind": "b"}, "command": say},
        {"name": "c", "ranks": 2, "selector": ["kind=b"], "command": say},
    ]
    output = run_file(one_node, {"name": "job", "roles": roles}).stdout
    a0, a1, b0, c0, c1 = map(str.split, sorted(output.splitlines()))
    assert [a0[:5], a1[:5]] == [["a", f"{n}/2", f"{n}/2", "0/1", "0,1"] for n in (0, 1)]
    assert b0[:4] == ["b", "0/1", "/", "0/1"]  # with two GPUs, it starts its own workers
    assert [c0[:4], c1[:4]] == [["c", f"{n}/2", f"{n}/2", "0/1"] for n in (0, 1)]
    assert a0[-2:] == c1[-2:] == [a1[-3], b0[-3]]
    assert c0[-3] == c1[-3] != b0[-3]
    job = one_node.job("job")
    assert [rank["role"] for rank in job["ranks"]] == list("aabcc")
    assert (job["gpus"], [role["first_rank"] for role in job["roles"]]) == (4, [0, 2, 3])
    assert len(one_node.run("job rerun job").stdout.splitlines()) == 5


def test_a_service_is_found_and_stopped_when_the_others_have_succeeded(gangway):
    python = [sys.executable, "-IS", "-c"]
    roles = [
        gangway.Role("my-server", [*python, SERVER], env={"WORD": "role's"}, service=True),
        gangway.Role("client", [*python, CLIENT], ranks=2, num_gpus=0.5),
    ]
    job = gangway.run(roles=roles, env={"WORD": "job's"})
    assert (job.wait(), job.logs()) == (0, "role's job's\n" * 2)
    assert [rank["state"] for rank in job.info()["ranks"]] == ["STOPPED", *["SUCCEEDED"] * 2]
    with pytest.raises(gangway.RefusedError, match="role my-server's env"):
        job.rerun(env={"WORD": "job's"})
    with pytest.raises(gangway.InvalidError, match="belong to each role"):
        gangway.run(["true"], roles=roles)


def test_a_service_that_ends_first_fails_the_attempt(one_node):
    roles = [
        {"name": "trainer", "command": ["sleep", 600]},
        {"name": "server", "command": ["true"], "service": True},
    ]
    error = run_file(one_node, {"name": "rl", "max_restarts": 1, "roles": roles}, code=1).stderr
    assert "rank 1 (service server)" in error
    assert one_node.job("rl")["restarts"] == 1


def test_roles_outlast_a_restart_of_the_coordinator(one_node):
    ranks = Ranks(one_node)
    roles = [
        {"name": "trainer", "command": ranks.command[1:]},
        {"name": "early", "command": ["true"]},
        {"name": "server", "command": ["sleep", 600], "service": True},
    ]
    job = run_file(one_node, {"detach": True, "roles": roles}).stdout.strip()
    ranks.wait_started()
    one_node.restart_head()
    ranks.finish()
    one_node.run("job wait", job)
    one_node.check_all_free()
