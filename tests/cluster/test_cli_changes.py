"""What a command says when its change was made, but the coordinator then cannot show the result."""

import contextlib
import hmac
import socket

import msgpack
import pytest

from harness.waiting import PATIENCE_S
from harness.wire import PROTOCOL_VERSION, LocalWire

TOKEN = "0" * 32
ID = bytes(range(16))


class FailingCoordinator(LocalWire):
    """The other end of the local socket. It serves calls up to the first change, and none after."""

    def __init__(self, port):
        secret = hmac.digest(TOKEN.encode(), b"gangway local key 1", "sha256")
        self.key = hmac.digest(secret, f"127.0.0.1 {port}".encode(), "sha256")
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind("\0gangway-" + hmac.digest(self.key, b"name", "sha256")[:16].hex())
        self.listener.listen()
        self.listener.settimeout(PATIENCE_S)
        self.changes = []

    def result(self, call):
        ((name, terms),) = call["operation"].items()
        kind, _, verb = name.partition("_")
        if self.changes:
            return {"refusal": {"code": "UNAVAILABLE", "message": "the disk is full"}}
        if verb == "show":
            return {"payload": {kind: {"id": ID, "name": terms["reference"]}}}
        self.changes.append(name)
        return {}

    def serve(self):
        with self.listener:
            self.socket, _ = self.listener.accept()
        with self:
            signed = ID + self.receive()[:16] + bytes([1]).ljust(16, b"\0")
            self.socket.sendall(self.frame(ID + hmac.digest(self.key, signed, "sha256")))
            self.receive()
            while message := self.receive():
                poll = msgpack.unpackb(message)[2]["client_poll"]
                items = [{"number": c["number"], **self.result(c)} for c in poll.get("calls", [])]
                body = {"results": {"poll": poll["number"], "items": items}}
                self.socket.sendall(self.frame(msgpack.packb([PROTOCOL_VERSION, ID, body])))


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "line",
    [
        "node drain n1",
        "node resume n1 --json",
        "group create CPU=1 --json",
        "group resize g --add CPU=1",
        "group remove g --json",
        "run --detach --json -- true",
    ],
)
def test_a_change_that_cannot_be_shown_has_still_succeeded(cluster, line):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        coordinator = FailingCoordinator(port)
        env = {"GANGWAY_ADDRESS": f"127.0.0.1:{port}", "GANGWAY_TOKEN": TOKEN}
        command = cluster.background(line, env=env)
        with contextlib.suppress(ConnectionError):
            coordinator.serve()
        command.wait()
    assert len(coordinator.changes) == 1
    assert "that was done, but the result cannot be shown: the disk is full" in command.stderr
    if "--json" in line:
        assert list(command.json()) == ["id"]
    else:
        assert ID.hex() in command.stdout
