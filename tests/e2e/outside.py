"""The servers of the tests' Internet, which is a network namespace with no route to anywhere.

./www is served on ports 80 and 443. Port 7 answers with a digest once it has read
everything, port 9 keeps what it reads, and port 11 holds connections open. Port 53 is DNS, on UDP
and TCP, and notes each name that it is asked in ./lookups.
"""

import functools
import hashlib
import http.server
import ipaddress
import socket
import socketserver
import ssl
import struct
import sys
import threading
from pathlib import Path

HOST, SERVER = "11.22.33.1", "11.22.33.2"
HOST_6, SERVER_6, PRIVATE = "2a00:1122::1", "2a00:1122::2", "10.11.0.2"

# Each lookup takes the next answer, until only the last is left.
ANSWERS = {
    "files.test": [[SERVER]],
    "deep.sub.files.test": [[SERVER]],
    "secret.test": [[SERVER]],
    "six.test": [[SERVER_6]],
    "private.test": [[PRIVATE]],
    "host.test": [[HOST, HOST_6]],
    "mapped.test": [["::ffff:127.0.0.1"]],
    "mixed.test": [["127.0.0.1", PRIVATE, SERVER]],
    "rebind.test": [[SERVER], ["127.0.0.1"]],
    "long.test": [[SERVER] * 2000],
    "slow.test": [[SERVER]],
}
IGNORED_ONCE = {"slow.test"}


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    daemon_threads = True
    request_queue_size = 512

    def handle_error(self, *_):
        pass


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Digest(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(hashlib.sha256(self.rfile.read()).hexdigest().encode())


class Sink(socketserver.StreamRequestHandler):
    def handle(self):
        Path("sunk.part").write_bytes(self.rfile.read())
        Path("sunk.part").rename("sunk")


class Hold(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(line)


def answer(query):
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode().lower())
        at += 1 + query[at]
    name, kind = ".".join(labels), query[at + 2]
    with open("lookups", "a") as log:
        print(name, file=log)
    if name in IGNORED_ONCE:
        IGNORED_ONCE.remove(name)
        return None

    answers = ANSWERS.get(name, [[]])
    current = answers.pop(0) if kind == 1 and len(answers) > 1 else answers[0]
    packed = [ipaddress.ip_address(text).packed for text in current]
    fitting = [each for each in packed if len(each) == {1: 4, 28: 16}.get(kind)]
    records = [bytes([0xC0, 12, 0, kind, 0, 1, 0, 0, 0, 0, 0, len(a)]) + a for a in fitting]
    code = 0 if name in ANSWERS else 3
    header = query[:2] + struct.pack(">5H", 0x8180 | code, 1, len(records), 0, 0)
    return header + query[12 : at + 5] + b"".join(records)


class Dns(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        reply = answer(query)
        if reply and len(reply) > 512:
            reply = query[:2] + b"\x83\x80" + query[4:]  # "truncated"
        if reply:
            channel.sendto(reply, self.client_address)


class DnsOnTcp(socketserver.StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(2):
            reply = answer(self.rfile.read(int.from_bytes(size, "big")))
            self.wfile.write(len(reply).to_bytes(2, "big") + reply)


def main():
    files = functools.partial(Files, directory="www")
    handlers = {80: files, 443: files, 7: Digest, 9: Sink, 11: Hold, 53: DnsOnTcp}
    servers = {port: Server(("::", port), handler) for port, handler in handlers.items()}
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate.pem", "key.pem")
    servers[443].socket = tls.wrap_socket(
        servers[443].socket, server_side=True, do_handshake_on_connect=False
    )
    for server in [*servers.values(), socketserver.UDPServer(("", 53), Dns)]:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
