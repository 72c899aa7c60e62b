"""What a rank starts with: the variables of its usual launcher, its GPUs, umask and limits."""

import os
import resource

import pytest

from harness import BUILD

pytestmark = pytest.mark.sanitized

LAUNCHED = ("LOCAL_RANK", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID", "ROLE_RANK")
OUTER = """
    SLURM_NTASKS SLURM_PROCID SLURM_JOB_ID SLURMD_NODENAME OMPI_COMM_WORLD_RANK PMI_RANK
    OMPI_MCA_orte_hnp_uri PMIX_RANK MPI_LOCALRANKID TORCHELASTIC_USE_AGENT_STORE LOCAL_RANK
    JSM_NAMESPACE_RANK NCCL_COMM_ID HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES SSH_TTY TMPDIR
    HOROVOD_RANK FLUX_TASK_RANK PALS_RANKID MPIRUN_RANK
"""
TUNING = """
    NCCL_SOCKET_IFNAME GLOO_SOCKET_IFNAME OMPI_MCA_btl SLURM_ARRAY_TASK_ID ROLE_ARN HOSTNAMES
    OMP_NUM_THREADS TORCH_NCCL_ASYNC_ERROR_HANDLING PYTHONUNBUFFERED HOROVOD_CYCLE_TIME
"""


@pytest.fixture(autouse=True)
def head(cluster):
    cluster.start_head()


def environments(cluster, flags, **options):
    """The environment of each rank of `gangway run FLAGS`, in rank order."""
    cluster.run(f"run {flags} -- sh -c", "env > env.$RANK", **options)
    found = []
    while (path := cluster.work / f"env.{len(found)}").exists():
        found.append(dict(line.split("=", 1) for line in path.read_text().splitlines()))
        path.unlink()
    return found


def column(ranks, name):
    return [rank.get(name) for rank in ranks]


def test_ranks_per_node_gives_each_rank_what_torchrun_would(cluster):
    cluster.add_nodes(2, gpus=2)
    ranks = environments(cluster, "-n 4 --ranks-per-node 2 --gpus 1 --cpus 2 --name j")
    expected = {
        "RANK": "0 1 2 3",
        "WORLD_SIZE": "4 4 4 4",
        "LOCAL_RANK": "0 1 0 1",
        "LOCAL_WORLD_SIZE": "2 2 2 2",
        "GROUP_RANK": "0 0 1 1",
        "NODE_RANK": "0 0 1 1",
        "GROUP_WORLD_SIZE": "2 2 2 2",
        "ROLE_NAME": "default default default default",
        "ROLE_RANK": "0 1 2 3",
        "ROLE_WORLD_SIZE": "4 4 4 4",
        "TORCHELASTIC_RUN_ID": " ".join([cluster.job("j")["id"]] * 4),
        "TORCH_NCCL_ASYNC_ERROR_HANDLING": "1 1 1 1",
        "GANGWAY_BUNDLE_INDEX": "0 0 1 1",
        "CUDA_VISIBLE_DEVICES": "0,1 0,1 0,1 0,1",
        "GANGWAY_DEVICES_GPU": "0 1 0 1",
        "OMP_NUM_THREADS": "2 2 2 2",
        "GLOO_SOCKET_IFNAME": "lo lo lo lo",
    }
    assert {name: " ".join(column(ranks, name)) for name in expected} == expected
    assert len({(rank["MASTER_ADDR"], rank["MASTER_PORT"]) for rank in ranks}) == 1
    assert sorted(column(ranks, "GANGWAY_NODE")) == ["n1", "n1", "n2", "n2"]
    cluster.check_all_free()


def test_a_rank_is_told_its_restarts(cluster):
    cluster.add_node("n1")
    script = "echo $TORCHELASTIC_RESTART_COUNT of $TORCHELASTIC_MAX_RESTARTS; exit 1"
    assert cluster.run("run --max-restarts 1 -- sh -c", script, code=1).lines == [
        "0 of 1",
        "1 of 1",
    ]


def test_an_outer_launchers_variables_stay_behind_and_the_users_tuning_passes(cluster):
    cluster.add_node("n1")
    (rank,) = environments(cluster, "", env=dict.fromkeys((OUTER + TUNING).split(), "caller"))
    assert {name for name, value in rank.items() if value == "caller"} == set(TUNING.split())


@pytest.mark.parametrize(
    ("flags", "launched"),
    [
        ("--gpus 2", False),
        ("-n 2 --ranks-per-node 1 --gpus 2", False),
        ("-n 2 --strategy STRICT_SPREAD --gpus 2", False),
        ("--group apart", False),
        ("--gpus 1", True),
        ("-n 2 --ranks-per-node 1 --gpus 1", True),
        ("-n 2 --ranks-per-node 2 --gpus 2", True),
        ("-n 2 --strategy SPREAD --gpus 2", True),
    ],
)
def test_only_a_lone_rank_with_several_gpus_is_left_to_start_its_workers(cluster, flags, launched):
    cluster.add_nodes(2, gpus=6)
    cluster.reserve("2:GPU=2 --strategy STRICT_SPREAD --name apart")
    for rank in environments(cluster, flags, env={"LOCAL_RANK": "7"}):
        assert [name in rank for name in LAUNCHED] == [launched] * len(LAUNCHED)
        assert {"RANK", "WORLD_SIZE", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT"} <= set(rank)


def test_a_job_that_a_rank_submits_gets_its_own_defaults_and_the_users_choices(cluster):
    cluster.add_node("n1", cpus=9)
    inner = "gangway run --cpus 8 -- printenv OMP_NUM_THREADS"
    assert cluster.run(f"run --cpus 1 -- {inner}").lines == ["8"]
    assert cluster.run(f"run --cpus 1 -- env OMP_NUM_THREADS=3 {inner}").lines == ["3"]


def test_a_python_rank_that_is_stopped_has_lost_no_line(cluster):
    cluster.add_node("n1")
    script = """
import os, time
print("hello from", os.environ["RANK"])
open(os.environ["RANK"], "w")
while os.environ["RANK"] == "0" or not os.path.exists("0"):
    time.sleep(0.01)
exit(3)
"""
    lines = cluster.run("run -n 2 -- python3 -c", script, code=3).lines
    assert sorted(lines) == ["hello from 0", "hello from 1"]


def test_the_environment_is_layered_and_leaves_out_the_callers_login_and_the_token(cluster):
    cluster.add_node("n1", "--env B=node --env C=node")
    token = (cluster.home / "token").read_text().strip()
    caller = dict.fromkeys(("A", "B", "C", "RANK", "SSH_TTY", "DISPLAY"), "caller")
    (rank,) = environments(cluster, "--env C=run", env={**caller, "GANGWAY_TOKEN": token})
    assert [rank.get(name) for name in caller] == ["caller", "node", "run", "0", None, None]
    assert token not in repr(rank)


def test_unset_env_takes_a_variable_out_whoever_set_it(cluster):
    cluster.add_node("n1", "--env B=node")
    names = {"A", "B", "C", "LOCAL_RANK", "OMP_NUM_THREADS"}
    flags = " ".join(f"--unset-env {name}" for name in names)
    (rank,) = environments(cluster, f"{flags} --env C=run", env={"A": "caller", "AB": "kept"})
    assert not names & set(rank)
    assert rank["AB"] == "kept"


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--env A", "NAME=VALUE"),
        ("--unset-env A=1", "one variable's name"),
        ("--unset-env 'SLURM_*'", "one variable's name"),
        ("--node n1,n2", "--selector"),
        ("--node n1 --group g", "--group"),
        ("--cpus 0", "--node"),
    ],
)
def test_a_mistyped_variable_or_node_is_refused(cluster, flags, advice):
    assert advice in cluster.run(f"run {flags} -- true", code=2).stderr


def test_node_chooses_the_node_together_with_other_selectors(cluster):
    cluster.add_nodes(3, "--labels rack=r1")
    ranks = environments(cluster, "-n 2 --node n2 --selector rack=r1")
    assert column(ranks, "GANGWAY_NODE") == ["n2", "n2"]
    cluster.run("run --node n2 --selector rack=r2 --timeout 100ms -- true", code=124)


@pytest.mark.parametrize(
    ("flags", "visible"),
    [
        ("-n 2 --gpus 1", ["0,1", "0,1"]),
        ("-n 2 --gpus 1 --gpu-visibility own", ["0", "1"]),
        ("-n 2 --gpus 0.5", ["0", "0"]),
        ("--gpus 2", ["0,1"]),
        ("", [""]),
    ],
)
def test_a_rank_sees_its_own_gpus_or_its_peers(cluster, flags, visible):
    cluster.add_node("n1", gpus=2)
    assert column(environments(cluster, flags), "CUDA_VISIBLE_DEVICES") == visible


def test_a_shell_that_reserves_nothing_sees_the_gpus_of_its_bundle_or_node(cluster):
    cluster.add_node("n1", gpus=5)
    cluster.reserve("2:CPU=1,GPU=2 --name g")
    for flags, visible in [
        ("--group g --bundle-index 1 --cpus 0", "2,3"),
        ("--group g --bundle-index 1 --cpus 1", ""),
        ("--group g --cpus 0 --gpu-visibility own", ""),
        ("--node n1 --cpus 0", "0,1,2,3,4"),
    ]:
        (rank,) = environments(cluster, flags)
        assert rank["CUDA_VISIBLE_DEVICES"] == visible, flags
        assert "GANGWAY_DEVICES_GPU" not in rank


def test_ranks_with_a_mig_slice_each_see_their_own(cluster):
    split = {"LD_LIBRARY_PATH": BUILD / "tests" / "fake-nvml", "FAKE_GPUS": "M"}
    cluster.add_node("n1", gpus=None, env=split)
    ranks = environments(cluster, "-n 2 --gpus 1")
    assert column(ranks, "CUDA_VISIBLE_DEVICES") == ["MIG-0", "MIG-2"]


@pytest.mark.parametrize(
    ("agent", "seen"),
    [
        ({}, [None, None, "1"]),
        ({"ROCR_VISIBLE_DEVICES": "4,5"}, ["4,5", "1", "1"]),
        ({"HIP_VISIBLE_DEVICES": "2,3"}, [None, None, "3"]),
        ({"ROCR_VISIBLE_DEVICES": "4,5,6", "HIP_VISIBLE_DEVICES": "1,2"}, ["4,5,6", "2", "2"]),
    ],
)
def test_a_rank_on_rocm_sees_the_gpu_that_it_was_given(cluster, agent, seen):
    cluster.add_node("n1", gpus=2, env=agent)
    caller = {"HIP_VISIBLE_DEVICES": "0", "ROCR_VISIBLE_DEVICES": "0"}
    _, rank = environments(cluster, "-n 2 --gpus 1 --gpu-visibility own", env=caller)
    assert [rank.get(f"{kind}_VISIBLE_DEVICES") for kind in ("ROCR", "HIP", "CUDA")] == seen


def limited(mask, **limits):
    def apply():
        os.umask(mask)
        for name, pair in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), pair)

    return apply


def test_a_rank_has_its_callers_umask_and_limits_up_to_the_nodes(cluster):
    node = limited(0o022, NOFILE=(500, 2000), MEMLOCK=(65536, 65536))
    cluster.add_node("n1", preexec_fn=node)
    show = "umask; ulimit -Sn; ulimit -Ss; ulimit -St; ulimit -Sl"

    caller = limited(0o002, NOFILE=(1500, 4000), STACK=(4 << 20, 4 << 20), CPU=(900, 1000))
    lines = cluster.run("run --output logs/out -- bash -c", show, preexec_fn=caller).lines
    assert lines == ["0002", "1500", "4096", "900", "64"]
    assert (cluster.work / "logs/out").stat().st_mode & 0o777 == 0o664

    login = limited(0o077, NOFILE=(4000, 4000), CPU=(600, 600), MEMLOCK=(4096, 4096))
    mask, files, _, cpu, locked = cluster.run("run -- bash -c", show, preexec_fn=login).lines
    assert (mask, files, cpu, locked) == ("0077", "2000", "unlimited", "64")
