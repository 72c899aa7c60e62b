"""A client of our own coordinator written from the wire up, for what libgangway would never do.

It can stop at any step, leave answers unread, or present the wrong certificate. Its key is derived
here as docs/protocol.md says, by another TLS library than the product's.
"""

import base64
import contextlib
import hmac
import itertools
import os
import socket
import ssl
import struct
import subprocess

import msgpack

from .waiting import PATIENCE_S

PROTOCOL_VERSION = 2
REQUEST_ID_MARK = 1 << 31


def token_of(cluster):
    return (cluster.home / "token").read_text().strip()


def without_certificate(end=ssl.PROTOCOL_TLS_CLIENT):
    """It trusts any peer, so that a refusal is the peer's."""
    context = ssl.SSLContext(end)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def credentials(token, folder, end=ssl.PROTOCOL_TLS_CLIENT):
    secret = bytearray(hmac.digest(token.encode(), b"gangway cluster key 1", "sha256"))
    secret[0] &= 0x7F
    der = bytes.fromhex("30310201010420") + secret + bytes.fromhex("a00a06082a8648ce3d030107")
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subprocess.run(
        ["openssl", "ec", "-inform", "DER", "-out", key], input=der, check=True, capture_output=True
    )
    subprocess.run(
        ["openssl", "req", "-x509", "-key", key, "-subj", "/CN=gangway", "-out", certificate],
        check=True,
    )
    context = without_certificate(end)
    context.load_cert_chain(certificate, key)
    return context


class LocalWire:
    """Connected to the coordinator's local socket. challenge() and prove() are the next steps."""

    def __init__(self, cluster):
        host, _, port = cluster.address.rpartition(":")
        secret = hmac.digest(token_of(cluster).encode(), b"gangway local key 1", "sha256")
        self.key = hmac.digest(secret, f"{host} {port}".encode(), "sha256")
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect("\0gangway-" + hmac.digest(self.key, b"name", "sha256")[:16].hex())
        self.ours = os.urandom(16)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    @staticmethod
    def frame(payload):
        return struct.pack("=I", len(payload)) + payload

    def receive(self):
        """The next message, or nothing once the coordinator has hung up."""
        with contextlib.suppress(ConnectionError):
            if size := self.socket.recv(4, socket.MSG_WAITALL):
                return self.socket.recv(*struct.unpack("=I", size), socket.MSG_WAITALL)
        return b""

    def challenge(self):
        self.socket.sendall(self.frame(self.ours + bytes(32)))
        self.theirs = self.receive()[:16]
        return self

    def proof(self):
        return hmac.digest(self.key, self.ours + self.theirs + bytes(16), "sha256")

    def prove(self, proof=None):
        self.socket.sendall(self.frame(self.ours + (proof or self.proof())))
        return self

    def poll_frame(self, operation, number=1):
        calls = [{"number": number, "operation": operation}] if operation else []
        poll = {"number": number, "calls": calls}
        return self.frame(msgpack.packb([PROTOCOL_VERSION, self.ours, {"client_poll": poll}]))

    def call(self, operation):
        """Polls until it has its result, which may wait for the store."""
        polls = itertools.count(2)
        self.socket.sendall(self.poll_frame(operation))
        while not (items := msgpack.unpackb(self.receive())[2]["results"].get("items")):
            self.socket.sendall(self.poll_frame(None, next(polls)))
        return items[0]


class Wire:
    """Connected over TCP. secure() and upgrade() are the next two steps."""

    def __init__(self, cluster):
        self.address = cluster.address
        host, _, port = cluster.address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout=PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sender = os.urandom(16)
        self.polls = itertools.count(1)
        self.calls = itertools.count(1)
        self.revision = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self, reset=False):
        """Without a word of TLS, as when a process is killed. With data unread, that is a reset."""
        if reset:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def secure(self, context):
        self.socket = context.wrap_socket(self.socket)
        return self

    def ask_upgrade(self, path="requests"):
        protocol = "rep" if path == "requests" else "pub"
        self.socket.sendall(
            f"GET /{path} HTTP/1.1\r\nHost: {self.address}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(self.sender).decode()}\r\n"
            f"Sec-WebSocket-Protocol: {protocol}.sp.nanomsg.org\r\n\r\n".encode()
        )

    def upgrade(self, path="requests"):
        self.ask_upgrade(path)
        response = b""
        while not response.endswith(b"\r\n\r\n"):
            response += self.read(1)
        assert response.startswith(b"HTTP/1.1 101"), response
        return self

    def read(self, size):
        data = bytearray()
        while len(data) < size:
            if not (piece := self.socket.recv(size - len(data))):
                raise ConnectionError("the coordinator closed the connection")
            data += piece
        return bytes(data)

    def frame(self, payload, number=1):
        """A WebSocket frame with one request. Its mask is zero, which changes nothing."""
        body = struct.pack(">I", REQUEST_ID_MARK | number) + payload
        if len(body) < 126:
            return struct.pack(">BBI", 0x82, 0x80 | len(body), 0) + body
        if len(body) < 1 << 16:
            return struct.pack(">BBHI", 0x82, 0x80 | 126, len(body), 0) + body
        return struct.pack(">BBQI", 0x82, 0x80 | 127, len(body), 0) + body

    def poll_frame(self, *operations, version=PROTOCOL_VERSION):
        number = next(self.polls)
        calls = [
            {"number": next(self.calls), "since": self.revision, "operation": operation}
            for operation in operations
        ]
        body = {"client_poll": {"number": number, "calls": calls}}
        return self.frame(msgpack.packb([version, self.sender, body]), number)

    def poll(self, *operations, **options):
        self.socket.sendall(self.poll_frame(*operations, **options))

    def answer(self):
        """The next reply, as [version, sender, body]."""
        message, final = b"", False
        while not final:
            flags, size = self.read(2)
            if flags & 0x0F == 0x08:
                raise ConnectionError("the coordinator closed the connection")
            if size >= 126:
                size = int.from_bytes(self.read(2 if size == 126 else 8), "big")
            message += self.read(size)
            final = flags & 0x80
        return msgpack.unpackb(message[8:])  # past the request's id and the spread of redials

    def call(self, *operations):
        """Polls until each operation has its result, and yields the results as they come."""
        self.poll(*operations)
        waiting = len(operations)
        while True:
            results = self.answer()[2]["results"]
            self.revision = results.get("revision", 0)
            items = results.get("items", [])
            yield from items
            waiting -= len(items)
            if waiting == 0:
                return
            self.poll()


def member(cluster):
    """The TLS context of one who holds the cluster's token."""
    return credentials(token_of(cluster), cluster.folder)
