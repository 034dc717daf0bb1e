"""The egress process alone, with the test as its monitor and as a guest that keeps to no protocol.

The only connections asked for are to the test's own sockets on loopback.
"""

import contextlib
import os
import random
import select
import socket
import struct
import subprocess

import pytest
from harness import LIBEXEC, MIB, PATIENCE

DIAL, REFUSED, DELIVERED = 19, 20, 21
LINK, OUTBOUND = 1, 2
MAX_TUNNELS = 200
NO_HOST = b"not a host"


def frame(kind, body, version=1):
    return struct.pack("<IHH", len(body), kind, version) + body


def dial(number, port, host):
    return frame(DIAL, struct.pack("<III", number, port, len(host) + 1) + host + b"\0")


def told(kind, number):
    return frame(kind, struct.pack("<I", number))


def receive(peer, size):
    data = b""
    while len(data) < size and (more := peer.recv(size - len(data))):
        data += more
    return data


class Egress:
    """Its rules allow `server`, and `closed`, a port that is bound and does not listen."""

    def __init__(self, keep):
        self.keep = keep
        self.server = keep(socket.create_server(("127.0.0.1", 0), backlog=MAX_TUNNELS))
        self.server.settimeout(PATIENCE)
        self.closed = keep(socket.socket())
        self.closed.bind(("127.0.0.1", 0))
        rules = [f"127.0.0.1:{each.getsockname()[1]}" for each in (self.server, self.closed)]

        self.owner, owner = map(keep, socket.socketpair(type=socket.SOCK_SEQPACKET))
        self.monitor, monitor = map(keep, socket.socketpair(type=socket.SOCK_SEQPACKET))
        self.monitor.settimeout(PATIENCE)
        log = keep(os.fdopen(os.memfd_create("log"), "wb"))
        log.truncate(MIB)
        lifeline, held = os.pipe()
        keep(os.fdopen(held, "wb"))
        fds = [owner.fileno(), monitor.fileno(), log.fileno(), keep(os.fdopen(lifeline)).fileno()]
        spare = max(fds) + 10
        moves = [f"{spare + i}<&{fd}" for i, fd in enumerate(fds)]
        moves += [f"{3 + i}<&{spare + i}" for i in range(len(fds))]
        argv = ["bash", "-c", f'exec "$0" "$@" {" ".join(moves)}', LIBEXEC / "mayfly-egress"]
        self.process = keep(subprocess.Popen([*argv, *rules], pass_fds=fds))
        keep(cleanup := contextlib.ExitStack())
        cleanup.callback(self.process.kill)
        owner.close()
        monitor.close()
        assert self.owner.recv(200) == b"+"
        self.link = self.take_stream(LINK, 0)

    def take_stream(self, kind, value):
        [fd] = socket.recv_fds(self.monitor, 1024, 1)[1]
        stream = self.keep(socket.socket(fileno=fd))
        stream.settimeout(PATIENCE)
        assert receive(stream, 8) == struct.pack("<II", kind, value)
        return stream

    def ask(self, number, target):
        self.link.sendall(dial(number, target.getsockname()[1], b"127.0.0.1"))

    def connect(self, number):
        self.ask(number, self.server)
        return self.take_stream(OUTBOUND, number), self.keep(self.server.accept()[0])

    def expect(self, kind, number):
        assert receive(self.link, 12) == told(kind, number)


@pytest.fixture
def egress(keep):
    return Egress(keep)


GARBAGE = {
    "noise": random.Random(5).randbytes(4096),
    "a frame that is too long": dial(1, 80, NO_HOST * 100),
    "another version": frame(DIAL, dial(1, 80, NO_HOST)[8:], version=2),
    "an answer": told(REFUSED, 1),
    "no body": frame(DIAL, b""),
    "a port that is too large": dial(1, 1 << 16, NO_HOST),
    "a NUL in the name": dial(1, 80, NO_HOST + b"\0.test"),
    "a name with no end": frame(DIAL, struct.pack("<III", 1, 80, 0xFFFFFFFF) + NO_HOST),
}


@pytest.mark.parametrize("kind", GARBAGE)
def test_garbage_costs_the_link_and_nothing_else(egress, kind):
    stream, peer = egress.connect(0)
    egress.link.sendall(GARBAGE[kind])
    with contextlib.suppress(ConnectionResetError):
        assert egress.link.recv(1) == b""
    stream.sendall(b"still")
    stream.close()
    assert receive(peer, 6) == b"still"


def test_a_guest_that_floods_and_does_not_read_is_made_to_wait(egress):
    stream, peer = egress.connect(0)
    question = dial(7, 80, NO_HOST)
    flood, sent = memoryview(question * 500_000), 0
    while select.select([], [egress.link], [], 0.5)[1]:
        sent += egress.link.send(flood[sent:])
        assert sent < len(flood)
    peer.sendall(b"still")
    assert receive(stream, 5) == b"still"
    answers = told(REFUSED, 7) * (sent // len(question))
    assert receive(egress.link, len(answers)) == answers


def test_a_place_is_given_back_however_its_connection_ends(egress):
    for number in range(3):
        egress.ask(number, egress.closed)
        egress.expect(REFUSED, number)

        stream, peer = egress.connect(number)  # the guest goes, and the server stays silent
        stream.close()
        egress.expect(DELIVERED, number)

        stream, peer = egress.connect(number)  # the server resets, and the guest stays silent
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.close()
        egress.expect(DELIVERED, number)

    for number in range(MAX_TUNNELS):
        egress.connect(number)
    egress.ask(MAX_TUNNELS, egress.server)
    egress.expect(REFUSED, MAX_TUNNELS)


def test_it_ends_with_its_monitor(egress):
    egress.monitor.close()
    assert egress.process.wait(PATIENCE) == 0
