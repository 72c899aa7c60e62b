"""Peers that die, stall or do not belong: no good client fails, and nothing is left behind."""

import contextlib
import random
import socketserver
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import alive, kill, wait_until
from harness.wire import PROTOCOL_VERSION, LocalWire, Wire, credentials, member, without_certificate

MIB = 1 << 20
STATUS = {"status": {}}


class Coordinator:
    """A head with one node, and what its process holds when it is left alone."""

    def __init__(self, cluster):
        self.cluster = cluster
        cluster.start_head()
        self.process = psutil.Process(cluster.coordinator_pid)
        with LocalWire(cluster) as wire:  # once it answers, it has opened all that it keeps
            wire.challenge().prove().call(STATUS)
            idle = self.process.num_fds() - 1
        cluster.add_node("n1")
        self.node_id = cluster.node("n1")["id"]
        self.descriptors = idle + 2  # the agent's requests and its beacon
        self.check_reclaimed()

    def memory(self):
        return self.process.memory_info().rss

    def check_reclaimed(self):
        def back():
            assert self.process.num_fds() == self.descriptors
            return True

        wait_until(back, "the coordinator's descriptors to be as before")

    def serve_good_client(self):
        group = self.cluster.reserve("CPU=1")
        assert group["bundles"][0]["node_id"] == self.node_id
        self.cluster.run("group remove", group["id"])

    @contextlib.contextmanager
    def good_clients(self):
        done = threading.Event()

        def keep_going():
            self.serve_good_client()
            while not done.wait(0.3):
                self.serve_good_client()

        with ThreadPoolExecutor(1) as pool:
            clients = pool.submit(keep_going)
            try:
                yield
            finally:
                done.set()
            clients.result()


@pytest.fixture
def coordinator(cluster):
    return Coordinator(cluster)


def by_the_port(cluster):
    """Only the resolver reads 127.1 as 127.0.0.1, so the local socket is not tried."""
    return {"GANGWAY_ADDRESS": cluster.address.replace("127.0.0.1", "127.1")}


def client_hello(context):
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    return outgoing.read()


def die_somewhere(cluster, context, seed):
    chance = random.Random(seed)
    wire = Wire(cluster)
    hello = client_hello(context)

    def poll_without_reading():
        wire.secure(context).upgrade()
        for _ in range(chance.randrange(1, 30)):
            wire.poll(STATUS)

    last_acts = [
        lambda: None,
        lambda: wire.socket.sendall(hello[: chance.randrange(1, 100)]),
        lambda: wire.socket.sendall(hello),
        lambda: wire.secure(context),
        lambda: wire.secure(context).ask_upgrade(),
        lambda: wire.secure(context).upgrade(chance.choice(["beacon", "events"])),
        lambda: wire.secure(context).upgrade().socket.sendall(wire.poll_frame(STATUS)[:-5]),
        poll_without_reading,
    ]
    chance.choice(last_acts)()
    wire.close(reset=chance.random() < 0.5)


def die_locally(cluster, seed):
    chance = random.Random(seed)
    with LocalWire(cluster) as wire:
        polls = b"".join(wire.poll_frame(STATUS, n + 1) for n in range(chance.randrange(1, 30)))
        last_acts = [
            lambda: None,
            lambda: wire.socket.sendall(wire.frame(bytes(48))[: chance.randrange(1, 53)]),
            wire.challenge,
            lambda: wire.challenge().prove(),
            lambda: wire.challenge().prove().socket.sendall(polls[:-5]),
            lambda: wire.challenge().prove().socket.sendall(polls),
        ]
        chance.choice(last_acts)()


def kill_clients(cluster, seeds):
    context = member(cluster)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: die_somewhere(cluster, context, seed), seeds))
        list(pool.map(lambda seed: die_locally(cluster, seed), seeds))


@pytest.mark.heavy
def test_ten_thousand_clients_killed_mid_dial_and_mid_request(cluster, coordinator):
    coordinator.serve_good_client()
    before = coordinator.memory()
    with coordinator.good_clients():
        kill_clients(cluster, range(10_000))
    coordinator.check_reclaimed()
    # A connection takes about 50 kB, so this is what one in a hundred would leave.
    wait_until(lambda: coordinator.memory() - before < 4 * MIB, "memory to be given back")
    cluster.wait_for("node", coordinator.node_id, "ALIVE")


@pytest.mark.sanitized
def test_commands_killed_at_any_moment_leave_nothing(cluster, coordinator):
    chance = random.Random(1)
    with coordinator.good_clients():
        kill_clients(cluster, range(40))
        for _ in range(30):
            words = chance.choice(["status", "events", "node show n1"])
            command = cluster.background(words, env=chance.choice([{}, by_the_port(cluster)]))
            time.sleep(chance.uniform(0, 0.08))
            kill(command.pid)
    coordinator.check_reclaimed()


def test_connections_that_never_finish_a_handshake_are_closed(cluster, coordinator):
    context = member(cluster)
    with contextlib.ExitStack() as held:
        wires = [held.enter_context(Wire(cluster)) for _ in range(300)]
        for wire in wires[:10]:
            wire.socket.sendall(client_hello(context)[:20])
        for wire in wires[10:15]:
            wire.secure(context)
        held.enter_context(LocalWire(cluster))
        held.enter_context(LocalWire(cluster)).challenge()
        coordinator.serve_good_client()
        coordinator.check_reclaimed()
    assert cluster.node("n1")["id"] == coordinator.node_id


def test_a_reader_that_has_stopped_holds_up_nobody_and_costs_bounded_memory(cluster, coordinator):
    wide = cluster.create("2000:CPU=1")
    before = coordinator.memory()
    with Wire(cluster) as wire:
        wire.secure(member(cluster)).upgrade()
        # The coordinator may hang up on it, but must not keep the 200 MB that it asks for.
        with contextlib.suppress(OSError):
            for _ in range(3000):
                wire.poll({"group_show": {"reference": wide["id"]}})
        coordinator.serve_good_client()
        assert coordinator.memory() - before < 100 * MIB
    coordinator.check_reclaimed()


@pytest.mark.sanitized
def test_a_peer_without_the_clusters_certificate_gets_no_further_than_tls(cluster, coordinator):
    with Wire(cluster) as wire:
        [result] = wire.secure(member(cluster)).upgrade().call(STATUS)
        assert "status" in result["payload"]
        assert wire.socket.version() == "TLSv1.3"
    for context in without_certificate(), credentials("another cluster's token", cluster.folder):
        for path in "requests", "beacon", "events":
            with Wire(cluster) as wire, pytest.raises((ssl.SSLError, ConnectionError)):
                wire.secure(context).upgrade(path)
    with Wire(cluster) as wire, pytest.raises(ConnectionError):
        wire.upgrade()
    coordinator.serve_good_client()
    coordinator.check_reclaimed()


def test_a_local_reader_that_has_stopped_is_not_listened_to_and_holds_up_nobody(
    cluster, coordinator
):
    before = coordinator.memory()
    with LocalWire(cluster) as wire:
        wire.challenge().prove().socket.settimeout(1)
        with pytest.raises(TimeoutError):
            for number in range(1, 100_000):
                wire.socket.sendall(wire.poll_frame(STATUS, number))
        coordinator.serve_good_client()
        assert coordinator.memory() - before < 100 * MIB
    coordinator.check_reclaimed()


@pytest.mark.sanitized
def test_the_local_socket_serves_nobody_without_a_fresh_proof(cluster, coordinator):
    with LocalWire(cluster) as first:
        assert "status" in first.challenge().prove().call(STATUS)["payload"]
    with LocalWire(cluster) as replay:
        replay.ours = first.ours
        assert replay.challenge().prove(first.proof()).receive() == b""
    with LocalWire(cluster) as hasty:
        hasty.socket.sendall(hasty.poll_frame(STATUS))
        assert hasty.receive() == b""
    coordinator.check_reclaimed()


@pytest.mark.parametrize("is_local", [True, False])
def test_a_command_on_the_head_needs_no_tcp_connection(cluster, coordinator, is_local):
    group = cluster.create("GPU=100")
    waiter = cluster.background(
        "group wait", group["id"], env={} if is_local else by_the_port(cluster)
    )
    wait_until(lambda: coordinator.process.num_fds() > coordinator.descriptors, "a connection")
    process = psutil.Process(waiter.pid)
    wait_until(lambda: process.connections("unix" if is_local else "tcp"), "the command's socket")
    assert not process.connections("tcp" if is_local else "unix")


def test_a_command_with_a_wrong_token_is_told_so(cluster, coordinator):
    refused = cluster.run("status", env={"GANGWAY_TOKEN": "f" * 64}, code=3)
    assert "wrong token" in refused.stderr
    assert "f" * 64 not in refused.stderr
    coordinator.check_reclaimed()


@pytest.mark.sanitized
@pytest.mark.parametrize("words", ["status", "start --node-name n1"])
def test_a_member_tells_nothing_to_a_server_without_the_clusters_certificate(cluster, words):
    impostor = credentials("another cluster's token", cluster.folder, ssl.PROTOCOL_TLS_SERVER)
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), impostor.wrap_socket(self.request, True) as secured:
                heard.append(secured.recv(100))

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"--address=127.0.0.1:{server.server_address[1]}"
        refused = cluster.run(words, address, env={"GANGWAY_TOKEN": "f" * 64}, code=3)
        server.shutdown()
    assert "wrong token" in refused.stderr
    assert not heard


@pytest.mark.sanitized
def test_another_protocol_version_is_told_ours_and_served_nothing(cluster, coordinator):
    with Wire(cluster) as wire:
        wire.secure(member(cluster)).upgrade()
        wire.poll({"shut_down": {"force": True}}, version=PROTOCOL_VERSION + 1)
        version, _, body = wire.answer()
        assert (version, body) == (PROTOCOL_VERSION, {})
    coordinator.serve_good_client()
    coordinator.check_reclaimed()


@pytest.mark.sanitized
@pytest.mark.parametrize("payload", [b"", b"\xc4", b"\xdd\xff\xff\xff\xff", b"\x91" * 40])
def test_a_request_that_is_no_message_ends_only_its_connection(cluster, coordinator, payload):
    with Wire(cluster) as wire:
        wire.secure(member(cluster)).upgrade().socket.sendall(wire.frame(payload))
        with pytest.raises(ConnectionError):
            wire.answer()
    assert alive(cluster.coordinator_pid)
    coordinator.serve_good_client()
