"""The Python package's connection, groups, leases and views of the cluster."""

import ctypes
import decimal
import fractions
import pickle
import re
import time

import pytest

from harness import REPOSITORY, frozen, kill, wait_until
from harness.python import start_python
from harness.tools import tool
from harness.waiting import PATIENCE_S

CPU = {"CPU": 1}


def test_the_ctypes_declarations_agree_with_the_header(gangway, tmp_path):
    claims = []
    for name, value in vars(gangway._native).items():
        if isinstance(value, int):
            claims.append(f"GANGWAY_{name} == {value}")
        elif isinstance(value, type) and hasattr(value, "_fields_"):
            struct = "struct gangway" + re.sub("[A-Z]", r"_\g<0>", name).lower()
            claims.append(f"sizeof({struct}) == {ctypes.sizeof(value)}")
            for field, kind in value._fields_:
                claims.append(f"offsetof({struct}, {field}) == {getattr(value, field).offset}")
                claims.append(f"sizeof((({struct} *)0)->{field}) == {ctypes.sizeof(kind)}")
    assert "GANGWAY_OK == 0" in claims and "offsetof(struct gangway_job_spec, name) == 0" in claims
    source = tmp_path / "claims.c"
    source.write_text("".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims))
    tool("cc", "-fsyntax-only", "-include", REPOSITORY / "client/include/gangway.h", source)


def test_a_script_for_ray_runs_with_its_imports_changed(cluster):
    cluster.start_head("--node-name n1 --num-cpus 2")
    script = """
        import gangway as ray
        from gangway.util.placement_group import placement_group, remove_placement_group

        ray.init(address="auto")
        pg = placement_group([{"CPU": 1}, {"CPU": 1}], strategy="STRICT_PACK")
        assert ray.get(pg.ready(), timeout=30) == pg
        assert ray.util.placement_group_table()[pg.id.hex()]["state"] == "CREATED"
        second = ray.util.placement_group([{"CPU": 1}], "PACK", "second", "detached")
        try:
            ray.get(second.ready(), timeout=0.1)
        except ray.exceptions.GetTimeoutError:
            remove_placement_group(pg)
        ready, waiting = ray.wait([second.ready()], timeout=30)
        print(len(ready), len(waiting), ray.util.get_placement_group("second").bundle_specs)
    """
    assert start_python(cluster, script).wait().stdout == "1 0 [{'CPU': 1.0}]\n"


def test_connecting_and_its_failures(gangway, cluster):
    token = (cluster.home / "token").read_text()
    with pytest.raises(gangway.RefusedError, match="ignore_reinit_error"):
        gangway.init()
    assert gangway.init(ignore_reinit_error=True).address == cluster.address
    waiting = gangway.placement_group([{"CPU": 5}]).ready()
    gangway.shutdown()
    assert not gangway.is_initialized()
    with pytest.raises((gangway.GoneError, gangway.ClosedError)):
        waiting.result(0)
    with pytest.raises(gangway.ClosedError, match=r"gangway\.init"):
        gangway.nodes()

    with pytest.raises(gangway.TokenError):
        gangway.init(cluster.address, token="0123456789abcdef" * 2)
    with pytest.raises(gangway.InvalidError) as refusal:
        gangway.init(cluster.address, token=token.encode())
    assert token[:8] not in refusal.value.reason
    with gangway.init(cluster.address, token=token) as connection:
        assert gangway.is_initialized() and connection.outage() is None
    with frozen(cluster.coordinator_pid), pytest.raises(ConnectionError, match=cluster.address):
        gangway.init(cluster.address, token=token, timeout=0.2)
    assert not gangway.is_initialized()


def test_a_group_has_rays_handle_and_table(gangway, cluster):
    bundles = [{"CPU": 1, "GPU": 1}, {"CPU": 1, "GPU": 1}, {"memory": 2**30}]
    with gangway.placement_group(bundles, strategy="strict_pack", name="träin") as group:
        assert group.wait() is True
        assert gangway.get(group.ready()) is group
        assert (group.bundle_specs, group.bundle_count) == (bundles, 3)
        table = gangway.placement_group_table(group)
        expected = {
            "placement_group_id": cluster.group("träin")["id"],
            "name": "träin",
            "bundles": dict(enumerate(bundles)),
            "bundles_to_node_id": dict.fromkeys(range(3), cluster.node("n1")["id"]),
            "bundles_to_node_name": dict.fromkeys(range(3), "n1"),
            "devices": {0: {"GPU": ["0"]}, 1: {"GPU": ["1"]}, 2: {}},
            "strategy": "STRICT_PACK",
            "state": "CREATED",
        }
        assert {key: table[key] for key in expected} == expected
        assert table["stats"]["scheduling_state"] == "FINISHED"
        assert gangway.placement_group_table() == {group.id: table}
        copies = [gangway.get_placement_group("träin"), pickle.loads(pickle.dumps(group))]
        assert {group, *copies} == {group}
        assert [copy.bundle_specs for copy in copies] == [bundles] * 2
        with pytest.raises(gangway.RefusedError, match="träin"):
            gangway.placement_group([CPU], name="träin")
        for stranger in ("absent", group.id[:6]):
            with pytest.raises(ValueError, match=stranger):
                gangway.get_placement_group(stranger)
    assert cluster.group("träin")["state"] == "REMOVED"
    with pytest.raises(gangway.NotFoundError, match="removed"):
        gangway.get_placement_group("träin")
    with pytest.raises(gangway.GoneError, match="removed"):
        group.wait()
    assert gangway.remove_placement_group(group).result() is None


def test_policy_and_selectors_reach_the_coordinator(gangway, cluster):
    cluster.add_node("n2", "--labels rack=r2")
    racks = [{"rack": "!r1"}, {"rack": "in(r1,r3)"}]
    group = gangway.placement_group([CPU] * 2, bundle_label_selector=racks)
    assert group.wait()
    assert gangway.placement_group_table(group)["bundles_to_node_name"] == {0: "n2", 1: "n1"}
    policy = {"same": "rack", "priority": -3, "preemptible": True, "on_loss": "yield"}
    group = gangway.placement_group([CPU], label_selector={"rack": "r2"}, **policy)
    assert group.wait()
    table = gangway.placement_group_table(group)
    assert {key: table[key] for key in policy} == policy
    assert table["bundles_to_node_name"] == {0: "n2"}


@pytest.mark.usefixtures("patient")
def test_a_wait_that_runs_out_says_why_and_the_group_goes_on_waiting(gangway, cluster):
    group = gangway.placement_group([{"CPU": 6}])
    started = time.monotonic()
    assert group.wait(timeout_seconds=0.3) is False
    assert time.monotonic() - started >= 0.3
    assert group.wait(0) is False
    explanation = group.explain()
    assert explanation["scheduling_state"] == "INFEASIBLE"
    assert gangway.placement_group_table(group)["bundles_to_node_id"] == {0: ""}
    ready = group.ready()
    with pytest.raises(TimeoutError, match=re.escape(explanation["reason"])):
        gangway.get([ready], timeout=0.05)
    assert not ready.done()
    cluster.add_node("n2", cpus=6)
    assert ready.result() == group


def test_bad_input_is_refused_by_the_call_with_its_cause(gangway):
    def refused(cause, *arguments, **keywords):
        with pytest.raises(gangway.InvalidError, match=cause):
            gangway.placement_group(*arguments, **keywords)

    for bundles in ([], [{}], [{"CPU": 0}], CPU, None, [None], ["CPU"], [CPU] * 65537):
        refused("bundle", bundles)
    for amount in (-1, float("nan"), float("inf"), 0.00001, 1.5, "1", None, True, [1], 10**400):
        refused("GPU", [{"GPU": amount}])
    refused("name", [{1: 1}])
    refused("NUL", [{"CPU\0x": 1}])
    refused("NUL", [CPU], name="a\0b")
    refused("Unicode", [CPU], name="\udcff")
    refused("128", [CPU], name="n" * 129)
    refused("STRICT_SPREAD", [CPU], strategy="TIGHT")
    refused("detached", [CPU], lifetime="forever")
    refused("priority", [CPU], priority=2**32)
    refused("each of the 2 bundles", [CPU] * 2, bundle_label_selector=[{"rack": "r1"}])
    refused("'='", [CPU], label_selector={"a=b": "c"})
    for no_time in (0, -1):
        with pytest.raises(gangway.InvalidError, match="None for no limit"):
            gangway.run(["true"], time_limit=no_time)
    assert gangway.placement_group_table() == {}
    with pytest.raises(gangway.InvalidError, match="get_placement_group"):
        gangway.remove_placement_group("train")
    with pytest.raises(gangway.InvalidError, match="seconds"):
        gangway.placement_group([CPU]).wait(float("nan"))


def test_what_only_the_coordinator_can_refuse_is_raised_by_each_later_call(gangway, cluster):
    cluster.add_node("n2", "--devices TPU=0,1")
    group = gangway.placement_group([{"TPU": 1.5}])
    for call in (
        group.wait,
        group.ready().result,
        group.explain,
        lambda: group.lease({}),
        lambda: gangway.run(["true"], group=group),
        lambda: gangway.placement_group_table(group),
        lambda: gangway.placement_group([{"TPU": 1.5}], name="waited for"),
    ):
        with pytest.raises(gangway.InvalidError, match="TPU"):
            call()
    assert gangway.remove_placement_group(group).result() is None


def test_a_bundle_is_read_as_it_is_at_each_call_and_takes_any_kind_of_number(gangway):
    bundle = {}
    for amount in (0.25, 0.5, fractions.Fraction(3, 4), decimal.Decimal("0.57"), 0.25):
        bundle["cpu"] = amount
        table = gangway.placement_group_table(gangway.placement_group([bundle]))
        assert table["bundles"] == {0: {"CPU": float(amount)}}


def test_unnamed_groups_are_made_and_removed_without_waiting_and_in_order(gangway, cluster):
    with frozen(cluster.coordinator_pid):
        groups = [gangway.placement_group([{"CPU": 0.001}]) for _ in range(1000)]
        removals = [gangway.remove_placement_group(group) for group in groups[::2]]
        assert not any(removal.done() for removal in removals)
        assert groups[1].wait(0) is False
    assert gangway.get(removals) == [None] * 500
    assert all(group.wait() for group in groups[1::2])
    assert {group["id"] for group in cluster.json("group list")} == {g.id for g in groups[1::2]}
    wait_until(lambda: gangway.available_resources()["CPU"] == 3.5, "the node to release them")


def test_a_loop_of_waits_shares_round_trips_but_uses_no_stale_answer(gangway, cluster, monkeypatch):
    first, shared, removed, resized = [gangway.placement_group([{"CPU": 0.1}]) for _ in range(4)]
    with monkeypatch.context() as patch:
        patch.setattr(gangway._lookahead, "FRESH_S", PATIENCE_S)
        assert first.wait()
    for group in shared, removed, resized:
        cluster.wait_for("group", group.id, "CREATED")
    gangway.status()
    with frozen(cluster.coordinator_pid):
        assert shared.wait(0)
    gangway.remove_placement_group(gangway.PlacementGroup(removed.id))
    with pytest.raises(gangway.GoneError):
        removed.wait()
    resized.resize(add=[{"CPU": 5}])
    assert not resized.wait(0)

    first, late = [gangway.placement_group([{"CPU": 0.1}]) for _ in range(2)]
    assert first.wait()
    cluster.run("group remove", late.id)
    time.sleep(gangway._lookahead.FRESH_S)
    with pytest.raises(gangway.GoneError):
        late.wait()


def test_groups_that_were_left_waiting_do_not_use_up_the_shared_round_trips(
    gangway, cluster, monkeypatch
):
    monkeypatch.setattr(gangway._lookahead, "FRESH_S", PATIENCE_S)
    for _ in range(2 * gangway._lookahead.MAX_ASKED_AT_ONCE):
        gangway.placement_group([{"CPU": 100}])
    first, second = [gangway.placement_group([{"CPU": 0.1}]) for _ in range(2)]
    assert first.wait()
    cluster.wait_for("group", second.id, "CREATED")
    gangway.status()
    with frozen(cluster.coordinator_pid):
        assert second.wait(0)


def test_wait_gives_the_futures_that_finish_first(gangway):
    blocker = gangway.placement_group([{"GPU": 2}])
    assert blocker.wait()
    never, later, now = (gangway.placement_group([b]).ready() for b in ({"x": 1}, {"GPU": 1}, CPU))
    futures = [never, later, now]
    assert gangway.wait(futures) == ([now], [never, later])
    assert gangway.wait(futures, num_returns=2, timeout=0.1) == ([now], [never, later])
    gangway.remove_placement_group(blocker)
    assert gangway.wait(futures, num_returns=2) == ([later, now], [never])
    assert gangway.wait(futures) == ([later], [never, now])
    assert gangway.wait([]) == ([], [])
    for bad, count in (([blocker], 1), ([never, never], 2), (futures, 4), (now, 1)):
        with pytest.raises(gangway.InvalidError):
            gangway.wait(bad, num_returns=count)


def test_a_group_is_resized(gangway):
    group = gangway.placement_group([CPU, {"CPU": 2}])
    assert group.wait()
    assert list(group.resize(add=[{"GPU": 1}] * 2, drop=[0])) == [2, 3]
    assert group.wait()
    assert group.bundle_specs == [{"CPU": 2}, {"GPU": 1}, {"GPU": 1}]
    nodes = gangway.placement_group_table(group)["bundles_to_node_name"]
    assert nodes == {1: "n1", 2: "n1", 3: "n1"}


@pytest.mark.usefixtures("patient")
def test_leases_take_from_one_bundle_and_wait_their_turn(gangway):
    group = gangway.placement_group([CPU, {"GPU": 1}])
    with group.lease({"GPU": 0.5}) as half, group.lease({"GPU": 0.5}, bundle_index=1):
        assert (half.node, half.bundle_index, half.devices) == ("n1", 1, {"GPU": ["0"]})
        assert gangway.status()["resources"]["GPU"]["used"] == 1
        with group.lease({}, bundle_index=1) as nothing:
            assert (nothing.bundle_index, nothing.devices) == (1, {})
        with pytest.raises(gangway.RefusedError, match="never fit"):
            group.lease({"CPU": 2})
        with pytest.raises(gangway.GetTimeoutError, match="room for 0"):
            group.lease({"GPU": 0.5}, timeout=0.2)
        whole = group.request_lease({"GPU": 1})
        with pytest.raises(gangway.GetTimeoutError, match="room for 0"):
            whole.ready().result(0.1)
    assert whole.ready().result() is whole
    assert half.lost().result()
    assert whole.release().result() is None
    wait_until(lambda: gangway.status()["resources"]["GPU"]["used"] == 0)


@pytest.mark.parametrize("cause", ["n1", "removed"])
def test_a_lease_is_told_of_its_loss(gangway, cluster, cause):
    group = gangway.placement_group([CPU])
    with group.lease(CPU) as lease:
        assert gangway.wait([lease.lost()], timeout=0.1)[0] == []
        if cause == "removed":
            cluster.run("group remove", group.id)
        else:
            kill(cluster.nodes["n1"].pid)
        assert cause in lease.lost().result(PATIENCE_S)


def test_nodes_and_resources(gangway, cluster):
    kill(cluster.add_node("n2").pid)
    cluster.wait_for("node", "n2", "DEAD")
    assert gangway.placement_group([{"CPU": 0.57, "GPU": 2}]).wait()
    total = {"CPU": 4, "GPU": 2, "memory": 16 * 2**30}
    available = {**total, "CPU": 3.43, "GPU": 0}
    assert (gangway.cluster_resources(), gangway.available_resources()) == (total, available)
    first, second = sorted(gangway.nodes(), key=lambda node: node["NodeName"])
    assert first == {
        "NodeID": cluster.node("n1")["id"],
        "NodeName": "n1",
        "NodeManagerAddress": "127.0.0.1",
        "Alive": True,
        "Resources": total,
        "Labels": {"gangway/node": "n1", "rack": "r1"},
        "State": "ALIVE",
        "Reason": None,
        "Available": available,
        "Devices": {"GPU": ["0", "1"]},
    }
    assert (second["Alive"], second["State"]) == (False, "DEAD")


def test_events_tell_of_a_rescheduling(gangway, cluster):
    group = gangway.placement_group([CPU])
    assert group.wait()
    everything, of_group = gangway.events(), gangway.events(group)
    with pytest.raises(gangway.GetTimeoutError):
        of_group.next(timeout=0.1)
    cluster.add_node("n2")
    kill(cluster.nodes["n1"].pid)
    lost = next(of_group)
    assert (lost["id"], lost["state"]) == (group.id, "RESCHEDULING")
    placed = next(event for event in of_group if event["state"] == "CREATED")
    assert placed["bundles"] == [{"index": 0, "node": "n2"}]
    assert next(everything)["name"] == "n2"
    assert next(gangway.events(after=lost["seq"] - 1)) == lost


def test_a_coordinator_restart_is_ridden_out(gangway, cluster):
    held = gangway.placement_group([{"GPU": 2}])
    lease = held.lease({"GPU": 1})
    loss, events = lease.lost(), gangway.events()
    waiting = gangway.placement_group([{"GPU": 1}]).ready()
    groups = [gangway.placement_group([{"CPU": 0.01}]) for _ in range(100)]
    cluster.kill_coordinator()
    groups += [gangway.placement_group([{"CPU": 0.01}]) for _ in range(100)]
    assert groups[-1].wait(0.1) is False
    wait_until(gangway.init(ignore_reinit_error=True).outage, "the outage to be noticed")
    with pytest.raises(gangway.GetTimeoutError, match=cluster.address):
        waiting.result(0.1)

    cluster.restart_head()
    assert gangway.get([group.ready() for group in groups], timeout=PATIENCE_S) == groups
    assert len(cluster.json("group list")) == 202
    assert not loss.done()
    gangway.remove_placement_group(held)
    freed = waiting.result(PATIENCE_S)
    assert any((event["id"], event["state"]) == (freed.id, "CREATED") for event in events)
    cluster.check_books()
