"""The work that is compared. `api` is the module `ray` or `gangway`: the code is the same."""

import time
from statistics import median

import psutil

from systems import NODES, seconds_of, wait_until

SLOT = {"slot": 1}
BATCH = 100
RELEASES = 9
PATIENCE_S = 300
SETTLE_S = 5  # Ray's helper processes go on loading after a start or a new client


def samples(measure, seconds, least=5):
    """Repeats for so long, after one run to warm up."""
    measure()
    deadline = time.monotonic() + seconds
    results = []
    while len(results) < least or time.monotonic() < deadline:
        results.append(measure())
    return results


def await_groups(groups):
    for group in groups:
        assert group.wait(PATIENCE_S)
    return groups


def reserve(api, bundles, strategy="PACK"):
    return await_groups([api.util.placement_group(bundles, strategy)])[0]


def reserve_batch(api, count=BATCH):
    return await_groups([api.util.placement_group([SLOT]) for _ in range(count)])


def remove(api, groups):
    """Ray's removal returns when it is confirmed, and Gangway's gives a future for that."""
    for removal in [api.util.remove_placement_group(group) for group in groups]:
        if removal is not None:
            removal.result()


def creation_ms(api, bundles, strategy):
    def once():
        began = time.perf_counter()
        group = reserve(api, bundles, strategy)
        took = time.perf_counter() - began
        remove(api, [group])
        return took

    return 1000 * median(samples(once, 2))


def groups_per_second(api, count=BATCH):
    times = samples(lambda: seconds_of(lambda: remove(api, reserve_batch(api, count))), 5, least=2)
    return count * len(times) / sum(times)


def one_bundle(system, api):
    return creation_ms(api, [SLOT], "PACK")


def four_bundles(system, api):
    return creation_ms(api, [SLOT] * NODES, "STRICT_SPREAD")


def batch(system, api):
    return groups_per_second(api)


def fill(system, api):
    """Those that wait want a slot too, so each slot that is freed is news to them."""
    groups = [reserve(api, [{"gate": 1}])]
    while len(groups) < system.held:
        groups += reserve_batch(api, min(1000, system.held - len(groups)))
    groups += [api.util.placement_group([{"gate": 1, **SLOT}]) for _ in range(system.waiting)]
    remove(api, reserve_batch(api, 1))
    return groups


def held(system, api):
    empty = groups_per_second(api)
    fill(system, api)
    return [empty, groups_per_second(api)]


def release(system, api):
    """The waits before a release are spread over a second, the period of Ray's retries."""
    holder = reserve(api, [{"gate": 1}])
    times = []
    for i in range(RELEASES):
        waiter = api.util.placement_group([{"gate": 1}])
        time.sleep(2 + i / RELEASES)
        began = time.perf_counter()
        api.util.remove_placement_group(holder)
        [holder] = await_groups([waiter])
        times.append(time.perf_counter() - began)
    remove(api, [holder])
    return 1000 * median(times)


def recover_once(system, api):
    group = reserve(api, [{"spare": 1}] * 2, "STRICT_SPREAD")
    victim = api.util.placement_group_table(group)["bundles_to_node_id"][0]
    [name] = [node["NodeName"] for node in api.nodes() if node["NodeID"] == victim]

    def is_whole():
        table = api.util.placement_group_table(group)
        return table["state"] == "CREATED" and victim not in table["bundles_to_node_id"].values()

    began = time.perf_counter()
    system.agents[name].kill()
    wait_until(is_whole, "the group to be whole again")
    took = time.perf_counter() - began
    remove(api, [group])
    system.add_node(name + "x")
    return took


def recovery(system, api):
    return 1000 * median(recover_once(system, api) for _ in range(3))


def status(system):
    return 1000 * median(samples(lambda: seconds_of(system.status), 1))


def run_one(system):
    return 1000 * median(samples(lambda: seconds_of(system.run_true, 1), 2))


def run_eight(system):
    return 1000 * median(samples(lambda: seconds_of(system.run_true, 8), 2))


def idle_megabytes():
    """Of every process in this namespace but the session and its parent."""
    time.sleep(SETTLE_S)
    own = psutil.Process()
    others = set(psutil.process_iter()) - {own, own.parent()}
    return sum(process.memory_full_info().pss for process in others) / 1e6


COMMANDS = {"status": status, "run-one": run_one, "run-eight": run_eight}

# In the order in which they can share a cluster: the last leaves it full.
CALLS = {
    "one-bundle": one_bundle,
    "four-bundles": four_bundles,
    "batch": batch,
    "release": release,
    "recovery": recovery,
    "held": held,
}
