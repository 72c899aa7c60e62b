"""Arrays and dependencies, from the command and from Python."""

import json

import pytest

from harness import wait_until


def test_an_attached_array_prints_in_order_and_its_failures_run_again(cluster, tmp_path):
    cluster.start_head("--node-name n1 --num-cpus 4")
    script = 'i=$GANGWAY_ARRAY_INDEX; echo "trial $i"; [ $i != 2 ] || [ -e "$0" ] || exit 7'
    command = ["--", "sh", "-c", script, tmp_path / "mended"]
    line = f"run --name sweep --array 0-4:2,1%2 --output {tmp_path}/%i.%%i"
    ran = cluster.run(line, *command, code=7)
    assert ran.stdout == "trial 0\ntrial 1\ntrial 2\ntrial 4\n"
    assert "1 of its 4 jobs failed; the first to fail was sweep.2" in ran.stderr
    assert (tmp_path / "4.%i").read_text() == "trial 4\n"
    assert cluster.run("job logs sweep").stdout == ran.stdout
    assert cluster.run("job logs sweep.1").stdout == "trial 1\n"
    assert cluster.job(f"{cluster.job('sweep')['id'][:8]}.2")["exit_code"] == 7
    assert "has no index 3" in cluster.run("job show sweep.3", code=1).stderr
    (row,) = cluster.run("job list --all").stdout.splitlines()[1:]
    assert "3 succeeded, 1 failed" in row

    (tmp_path / "mended").touch()
    assert cluster.run("job rerun sweep").stdout == "trial 2\n"


def test_a_pipeline_with_a_large_array_outlasts_a_restart(cluster, tmp_path):
    cluster.start_head()
    cluster.add_node("n1", cpus=2)
    cluster.occupy("--name prepare")
    cluster.submit("--name sweep --array 0-99999 --after-any prepare -- sleep 600")
    cluster.submit("--name report --after sweep -- true")
    cluster.submit("--name tidy --after-any report --after-any sweep.500 -- true")
    cluster.restart_head()
    assert "waits for job prepare" in cluster.json("job explain sweep")["reason"]
    assert "its turn" in cluster.json("job explain sweep.77")["reason"]
    assert cluster.run("job logs sweep").stdout == ""
    cluster.run("job cancel sweep.0-9 no-such-job", code=1)
    cluster.run("job cancel sweep.0-9 sweep.30-20", code=2)
    assert cluster.job("sweep")["array"]["cancelled"] == 0
    assert len(cluster.json("job cancel sweep.0-4 sweep.5-9 sweep.11 prepare")) == 4
    wait_until(lambda: cluster.job("sweep")["array"]["running_indices"] == "10,12")
    assert cluster.json("job signal sweep CONT")["ranks"] == 2
    cluster.run("job cancel sweep")
    cluster.run("job wait tidy")
    assert "after job sweep had succeeded" in cluster.run("job wait report", code=125).stderr
    assert cluster.job("sweep")["array"]["cancelled"] == 100000
    cluster.check_all_free()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--array 5-1", "rising ranges"),
        ("--array 0-9%0", "may run at once"),
        ("--array 0-999999999", "limit of 200000"),
        ("--array 0-9 --pty", "--array"),
        ("--output %i.log", "only an array"),
    ],
)
def test_a_bad_array_is_refused_without_a_cluster(cluster, flags, words):
    assert words in cluster.run(f"run {flags} -- true", code=2).stderr


def test_arrays_and_dependencies_from_python(gangway):
    gate = gangway.run(["sleep", "600"])
    command = ["sh", "-c", "echo $GANGWAY_ARRAY_INDEX"]
    sweep = gangway.run(command, array=range(2, 12, 3), array_limit=1, after_any=gate, name="s")
    third = gangway.run(["true"], after=[sweep.at(8)])
    whole = gangway.run(["true"], after=sweep)
    sweep.cancel([5])
    assert sweep.info()["array"]["pending"] == 3
    gate.cancel()
    assert [job.wait() for job in (third, whole, sweep)] == [0, 125, 125]
    assert sweep.at(11).logs() == "11\n"
    assert gangway.get_job("s.11") == gangway.get_job(f"{sweep.id}.11") == sweep.at(11)
    assert sweep.rerun().at(5).wait() == 0
    with pytest.raises(gangway.exceptions.GangwayError, match="no output of its own"):
        sweep.logs()
    with pytest.raises((TypeError, ValueError), match="after"):
        gangway.run(["true"], after="s")


def test_a_job_file_may_be_an_array_of_roles_that_waits_for_another(cluster, tmp_path):
    cluster.start_head("--node-name n1 --num-cpus 2")
    cluster.run("run --name prepare -- true")
    roles = [
        {"name": "trainer", "command": ["sh", "-c", "echo $ROLE_NAME $GANGWAY_ARRAY_INDEX"]},
        {"name": "server", "command": ["sleep", "600"], "service": True},
    ]
    (tmp_path / "job").write_text(json.dumps({"array": "1,3", "after": "prepare", "roles": roles}))
    assert cluster.run("run --file", tmp_path / "job").stdout == "trainer 1\ntrainer 3\n"


def test_cancelling_ones_jobs_from_a_job_of_an_array_spares_that_array(cluster):
    cluster.start_head()
    cluster.add_node("n1")
    other = cluster.submit("--gpus 1 -- true")
    cluster.run("run --array 0 -- gangway job cancel --mine")
    assert cluster.job(other)["state"] == "CANCELLED"
