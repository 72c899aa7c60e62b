"""The Python package among asyncio, threads, signals, fork and the end of the interpreter."""

import asyncio
import concurrent.futures
import gc
import signal
import subprocess
import threading

import psutil
import pytest

from harness import frozen, kill, wait_until
from harness.python import start_python
from harness.waiting import PATIENCE_S

CPU = {"CPU": 1}


@pytest.fixture
def node(cluster):
    cluster.start_head("--node-name n1 --num-cpus 4")


def live_names(cluster):
    return sorted(group["name"] for group in cluster.json("group list"))


def wait_for_line(script, line):
    wait_until(lambda: line in script.lines or script.code is not None, line)
    assert line in script.lines, script


def test_tasks_share_one_loop_and_no_thread_is_started(gangway, cluster):
    async def trial(number):
        async with gangway.placement_group([CPU], name=f"t{number}" * (number % 2)) as group:
            assert await group.ready() is group
            async with group.request_lease(CPU) as lease:
                assert lease.node == "n1"
            async with gangway.run(["echo", str(number)], group=group) as job:
                lines = [line.text async for line in job.lines(follow=True)]
                return await job.ended(), lines

    async def count_removals(events):
        count = 0
        async for event in events:
            count += (event["kind"], event["state"]) == ("group", "REMOVED")
            if count == 12:
                return threading.active_count()
        return None

    async def main():
        return await asyncio.gather(count_removals(gangway.events()), *map(trial, range(12)))

    threads, *results = asyncio.run(main(), debug=True)
    assert results == [(0, [f"{number}\n"]) for number in range(12)]
    assert threads == threading.active_count()
    cluster.check_all_free()


def test_a_cancelled_task_gives_up_its_lease_but_not_a_shared_future(gangway):
    async def main():
        group = gangway.placement_group([{"CPU": 4}])
        waiting = gangway.placement_group([CPU]).ready()
        patient = asyncio.ensure_future(waiting)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(waiting, 0.05)

        async with group.request_lease({"CPU": 4}):
            second = group.request_lease({"CPU": 4})
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(second.__aenter__(), 0.05)
        async with group.request_lease({"CPU": 4}) as third:
            await gangway.remove_placement_group(group)
            assert "removed" in await third.lost()
        with pytest.raises(gangway.GoneError):
            await group.ready()
        assert await patient is await waiting

    asyncio.run(main())


def test_threads_that_block_wait_and_await_compete_for_one_node(gangway, cluster):
    async def awaited(future):
        return await future

    ways = [
        lambda group: group.wait(None),
        lambda group: gangway.get(group.ready()),
        lambda group: gangway.wait([group.ready(), never])[0],
        lambda group: asyncio.run(awaited(group.ready())),
    ]

    def work(number):
        for _ in range(10):
            with gangway.placement_group([{"GPU": 1}]) as group:
                assert ways[number % len(ways)](group)
                with group.lease({"GPU": 1}) as lease:
                    lock = devices[lease.devices["GPU"][0]]
                    assert lock.acquire(blocking=False)
                    gangway.status()
                    lock.release()

    never = gangway.placement_group([{"absent": 1}]).ready()
    devices = {"0": threading.Lock(), "1": threading.Lock()}
    pool = concurrent.futures.ThreadPoolExecutor(16)
    list(pool.map(work, range(16), timeout=3 * PATIENCE_S))
    pool.shutdown()
    cluster.check_all_free()


def test_a_blocked_call_frees_the_gil(gangway):
    group = gangway.placement_group([{"absent": 1}])
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        blocked = pool.submit(group.wait, None)
        # Were the GIL held through each slice of the wait, these would take 200 s.
        for _ in range(2000):
            threading.Event().wait(0.0001)
        gangway.remove_placement_group(group)
        assert isinstance(blocked.exception(PATIENCE_S), gangway.GoneError)


# Only the address as the coordinator has it leads to the local socket; another spelling gets TLS.
@pytest.mark.parametrize("host", ["127.0.0.1", "127.1"])
def test_connections_leave_no_thread_or_descriptor_behind(gangway, cluster, host):
    def use_a_connection():
        gangway.shutdown()
        gangway.init(cluster.address.replace("127.0.0.1", host), token_file=cluster.home / "token")
        assert gangway.wait([gangway.placement_group([CPU]).ready()])[0]
        gc.collect()

    process = psutil.Process()
    use_a_connection()
    descriptors, threads = process.num_fds(), process.num_threads()

    def back_to_the_first_count():
        assert process.num_fds() <= descriptors
        assert process.num_threads() <= threads
        return True

    for _ in range(10):
        use_a_connection()
    wait_until(back_to_the_first_count)


def test_ctrl_c_interrupts_every_kind_of_wait_and_leaves_the_connection_usable(cluster, node):
    source = """
        import gangway, os
        stuck = gangway.placement_group([{"absent": 1}])
        full = gangway.placement_group([{"CPU": 1}])
        held = full.lease({"CPU": 1})
        job = gangway.run(["sleep", "600"])
        waits = [
            lambda: stuck.wait(600),
            lambda: gangway.get(stuck.ready()),
            lambda: gangway.wait([stuck.ready()]),
            lambda: full.lease({"CPU": 1}),
            lambda: job.wait(),
            lambda: list(job.lines(follow=True)),
            lambda: list(gangway.events()),
        ]
        for number, wait in enumerate(waits):
            try:
                os.write(1, b"%d\\n" % number)  # print() could be interrupted before its newline
                wait()
            except KeyboardInterrupt:
                pass
            else:
                raise AssertionError(number)
        held.release()
        full.lease({"CPU": 1}, timeout=30)
        print("last")
        stuck.wait(600)
    """
    script = start_python(cluster, source)
    for line in [*map(str, range(7)), "last"]:
        wait_for_line(script, line)
        wait_until(lambda: psutil.Process(script.pid).status() == psutil.STATUS_SLEEPING)
        script.signal(signal.SIGINT)
    assert script.wait(-signal.SIGINT).stderr.endswith("KeyboardInterrupt\n")
    assert cluster.json("group list --state PENDING") == []
    cluster.check_all_free()


def test_ctrl_c_takes_back_a_detached_group_whose_handle_was_never_given(cluster, node):
    source = """
        import gangway, os
        gangway.init()
        input("connected\\n")
        try:
            os.write(1, b"creating\\n")
            gangway.placement_group([{"CPU": 1}], name="orphan", lifetime="detached")
        except KeyboardInterrupt:
            input("interrupted\\n")
    """
    script = start_python(cluster, source, stdin=subprocess.PIPE, bufsize=0)
    wait_for_line(script, "connected")
    with frozen(cluster.coordinator_pid):
        script.process.stdin.write(b"\n")
        wait_for_line(script, "creating")
        wait_until(lambda: psutil.Process(script.pid).status() == psutil.STATUS_SLEEPING)
        script.signal(signal.SIGINT)
        wait_for_line(script, "interrupted")
    script.process.stdin.write(b"\n")
    script.wait()
    assert live_names(cluster) == []


def test_a_forked_child_gets_a_clear_error_and_leaves_its_parents_things_alone(cluster, node):
    source = """
        import asyncio, gangway, os, sys

        async def awaited(future):
            await future

        with gangway.init(), gangway.placement_group([{"CPU": 2}], name="kept") as group:
            with group.lease({"CPU": 1}) as lease, gangway.run(["sleep", "600"]) as job:
                lost, events = lease.lost(), gangway.events()
                if os.fork() == 0:
                    for call in (
                        gangway.init, gangway.nodes, group.wait, job.cancel, lost.result,
                        events.next, lambda: gangway.remove_placement_group(group),
                        lambda: gangway.placement_group([{"CPU": 1}]),
                        lambda: gangway.get(gangway.wait([lost])[0]),
                        lambda: asyncio.run(awaited(lost)),
                    ):
                        try:
                            call()
                        except gangway.ClosedError as error:
                            print("forked" in error.reason and "spawn" in error.reason)
                    gangway.shutdown()
                    sys.exit(0)  # through every `with`, and atexit
                assert os.wait()[1] == 0
                assert group.wait() and not lost.done()
                print(job.info()["state"] in ("PENDING", "RUNNING"))
    """
    # From 3.12, Python warns of any fork beside threads.
    script = start_python(cluster, source, env={"PYTHONWARNINGS": "ignore:This process"}).wait()
    assert (script.lines, script.stderr) == (["True"] * 11, "")


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_multiprocessing_worker_owns_its_groups_until_it_ends(cluster, node, method):
    source = """
        import gangway, multiprocessing, sys

        def reserve():
            assert gangway.placement_group([{"CPU": 1}]).wait()

        def lease_node(group):
            try:
                return group.lease({"CPU": 1}).node
            except gangway.ClosedError:
                return "closed"

        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            worker = context.Process(target=reserve)
            worker.start()
            worker.join()
            print(*[group["state"] for group in gangway.placement_group_table().values()])
            group = gangway.placement_group([{"CPU": 1}], name="shared")
            with context.Pool(1) as pool:
                print(pool.apply(lease_node, [group]), group.wait())
    """
    script = start_python(cluster, source, method).wait()
    answer = "closed" if method == "fork" else "n1"
    assert (script.lines, script.stderr) == (["REMOVED", f"{answer} True"], "")


@pytest.mark.parametrize(("ending", "code"), [("pass", 0), ("sys.exit(5)", 5), ("1 / 0", 1)])
def test_the_end_of_the_interpreter_releases_what_it_owns(cluster, node, ending, code):
    source = f"""
        import atexit, gangway, sys, threading
        atexit.register(lambda: print(len(gangway.nodes())))
        gangway.placement_group([{{"CPU": 1}}], name="detached", lifetime="detached")
        gangway.placement_group([{{"CPU": 1}}], name="owned").lease({{"CPU": 1}})
        threading.Thread(target=list, args=[gangway.events()], daemon=True).start()
        unsent = [gangway.placement_group([{{"CPU": 1}}]) for _ in range(100)]
        {ending}
    """
    script = start_python(cluster, source).wait(code)
    assert live_names(cluster) == ["detached"]
    assert script.stdout == "1\n"
    assert script.stderr.count("Traceback") == (code == 1)


def test_an_idle_owner_keeps_its_group_and_a_killed_one_loses_it(cluster):
    cluster.start_head("--node-name n1 --num-cpus 4 --owner-timeout 6s")
    source = """
        import ctypes, gangway
        gangway.placement_group([{"CPU": 1}], name="owned")
        ctypes.PyDLL(None).sleep(9)  # with the GIL held
        print("awake")
        input()
    """
    script = start_python(cluster, source, stdin=subprocess.PIPE)
    wait_for_line(script, "awake")
    assert live_names(cluster) == ["owned"]
    kill(script.pid)
    cluster.wait_for("group", "owned", "REMOVED")
