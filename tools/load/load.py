#!/usr/bin/env python3
"""Holds a `mayfly serve` of its own under load, and checks every answer.

First it fills the server with live sandboxes and has each answer an exec. Then many clients run
jobs while monitors are killed at random. It talks only to the server that it starts, and kills only
that server's children, so it needs a host whose KVM runs Linux: real hardware, or
tools/emuhost/run.sh. Progress goes to stderr, and a report in JSON to stdout.
"""

import argparse
import collections
import contextlib
import http.client
import json
import os
import random
import resource
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

MAYFLY = Path(__file__).resolve().parents[2] / "build/bin/mayfly"
PATIENCE = 900  # seconds for any one answer
POOL = 2
ALLOWED_GROWTH_KIB = 4096  # glibc's cache of stacks and its arenas fill up slowly

Json = Any
T = TypeVar("T")
STARTED = time.monotonic()


class Failure(Exception):
    """The server did something that it must not."""


def progress(text: str) -> None:
    print(f"[{time.monotonic() - STARTED:7.1f} s] {text}", file=sys.stderr, flush=True)


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.1)


def status_of(pid: int) -> dict[str, str]:
    """Empty for a process that has gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def is_running(pid: int) -> bool:
    return status_of(pid).get("State", "Z")[0] not in "ZX"


class Server:
    def __init__(self, home: Path, sandboxes: int, *more_flags: str) -> None:
        self.socket, self.log = home / "socket", home / "log"
        flags = ["--tier", "microvm", "--accel", "kvm"]
        flags += ["--max-sandboxes", str(sandboxes), "--pool", str(POOL)]
        flags += ["--ttl", "24h", "--queue", "1024", "--queue-timeout", str(PATIENCE)]
        with self.log.open("wb") as log:
            command = [str(MAYFLY), "serve", "--socket", str(self.socket), *flags, *more_flags]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log)
        wait_until(self.has_started, "the server")

    def has_started(self) -> bool:
        if self.process.poll() is not None:
            raise Failure("the server did not start")
        with contextlib.suppress(OSError):
            return self.ask("GET", "/healthz")[0] == 200
        return False

    def ask(self, method: str, route: str, body: Json = None) -> tuple[int, Json]:
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self.socket))
            connection.sock.settimeout(PATIENCE)
            connection.request(method, route, None if body is None else json.dumps(body))
            response = connection.getresponse()
            text = response.read().decode()
        return response.status, json.loads(text) if text.startswith("{") else text

    def do(self, method: str, route: str, body: Json = None) -> Json:
        status, answer = self.ask(method, route, body)
        if status >= 300:
            raise Failure(f"{method} {route} gave {status}: {answer}")
        return answer

    def gauge(self, name: str) -> int:
        lines = self.do("GET", "/metrics").splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"mayfly_{name} "))

    def is_its_monitor(self, pid: int) -> bool:
        status = status_of(pid)
        return (status.get("PPid"), status.get("Name")) == (str(self.process.pid), "mayfly-vmm")

    def monitors(self) -> list[int]:
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return [pid for pid in pids if self.is_its_monitor(pid)]

    def kill_monitor(self, pid: int) -> bool:
        """Through a pidfd that is opened before the check, in case the id has been reused."""
        with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
            handle = os.pidfd_open(pid)
            stack.callback(os.close, handle)
            if self.is_its_monitor(pid):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
                return True
        return False

    def usage(self) -> dict[str, int]:
        status = status_of(self.process.pid)
        return {
            "resident_kib": int(status["VmRSS"].split()[0]),
            "descriptors": len(os.listdir(f"/proc/{self.process.pid}/fd")),
        }

    def usage_at_rest(self) -> dict[str, int]:
        """With a full pool, and only the threads that it always has: its own, the log's, HTTP's."""
        wait_until(lambda: self.gauge("pooled_sandboxes") == POOL, "the pool to fill")
        wait_until(lambda: status_of(self.process.pid)["Threads"] == "3", "threads to end")
        # A connection's socket is closed a moment after its thread has ended.
        time.sleep(0.5)
        return self.usage()


def each(work: Callable[[int], T], numbers: range, clients: int, what: str) -> Iterator[T]:
    pool = ThreadPoolExecutor(clients)
    try:
        for done, outcome in enumerate(pool.map(work, numbers), 1):
            if done % 100 == 0 or done == len(numbers):
                progress(f"{done} of {len(numbers)} {what}")
            yield outcome
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def job_for(number: int) -> tuple[Json, Json]:
    """A command whose input, output and exit code are its own, and what its result must hold."""
    word, code = f"{number}-{secrets.token_hex(8)}", number % 100
    script = f'read line; echo "$line"; echo "$0" >&2; exit {code}'
    request = {"cmd": ["sh", "-c", script, word], "stdin": f"in-{word}\n", "timeout": PATIENCE}
    result = {
        "status": "exited",
        "exit_code": code,
        "stdout": f"in-{word}\n",
        "stderr": f"{word}\n",
    }
    return request, result


def matches(answer: Json, wanted: Json) -> bool:
    return all(answer.get(key) == value for key, value in wanted.items())


def hold_sandboxes(server: Server, count: int, clients: int) -> Json:
    def create(_: int) -> str:
        return f"/v1/sandboxes/{server.do('POST', '/v1/sandboxes')['id']}"

    def question(number: int) -> None:
        request, wanted = job_for(number)
        answer = server.do("POST", routes[number] + "/exec", request)
        if not matches(answer, wanted):
            raise Failure(f"{routes[number]} answered {answer}, and not {wanted}")

    def delete(number: int) -> None:
        server.do("DELETE", routes[number])

    routes = list(each(create, range(count), clients, "sandboxes started"))
    answered = len(list(each(question, range(count), clients, "sandboxes answered")))
    listed = server.do("GET", "/v1/sandboxes")["sandboxes"]
    if len(listed) != count:
        raise Failure(f"{len(listed)} of {count} sandboxes are listed")
    report = {
        "live": len(listed),
        "answered": answered,
        "monitors": len(server.monitors()),
        "memory_in_use_bytes": server.gauge("memory_in_use_bytes"),
        "server": server.usage(),
    }
    list(each(delete, range(count), clients, "sandboxes deleted"))
    return report


class Jobs:
    def __init__(self, server: Server, kill_every: int, seed: int) -> None:
        self.server, self.kill_every = server, kill_every
        self.chance, self.lock = random.Random(seed), threading.Lock()
        self.right = self.killed = 0
        self.errors: collections.Counter[str] = collections.Counter()

    def kill_one(self) -> None:
        with self.lock:
            monitors = self.server.monitors()
            self.killed += bool(monitors) and self.server.kill_monitor(self.chance.choice(monitors))

    def run_one(self, number: int) -> None:
        if self.kill_every and number % self.kill_every == self.kill_every - 1:
            self.kill_one()
        request, wanted = job_for(number)
        status, answer = self.server.ask("POST", "/v1/run", request)
        cut_short = (
            answer.get("status") == "error"
            and wanted["stdout"].startswith(answer["stdout"])
            and wanted["stderr"].startswith(answer["stderr"])
        )
        with self.lock:
            if status == 200 and matches(answer, wanted):
                self.right += 1
            elif status == 200 and cut_short and answer["message"]:
                self.errors[f"result: {answer['message']}"] += 1
            elif status in (410, 500) and answer["error"]["message"]:
                self.errors[f"{status}: {answer['error']['message']}"] += 1
            else:
                raise Failure(f"job {number} got {status} {answer}, and not {wanted}")


def run_jobs(server: Server, options: argparse.Namespace) -> Json:
    """In rounds. The first warms the server up, and it must be no larger after any other."""
    jobs, rests = Jobs(server, options.kill_every, options.seed), []
    for lap in range(options.rounds):
        first, last = (options.jobs * n // options.rounds for n in (lap, lap + 1))
        list(each(jobs.run_one, range(first, last), options.clients, f"jobs of round {lap + 1}"))
        rests.append(server.usage_at_rest())
        progress(
            f"{jobs.right} right, {jobs.killed} killed, errors {dict(jobs.errors)}, {rests[-1]}"
        )

    if jobs.errors.total() > jobs.killed:
        raise Failure(f"{jobs.killed} monitors were killed, and more jobs failed: {jobs.errors}")
    if any(rest["descriptors"] != rests[0]["descriptors"] for rest in rests):
        raise Failure(f"the server's descriptors are not flat: {rests}")
    if rests[-1]["resident_kib"] > rests[0]["resident_kib"] + ALLOWED_GROWTH_KIB:
        raise Failure(f"the server's memory is not flat: {rests}")
    return {"right": jobs.right, "killed": jobs.killed, "errors": jobs.errors, "at_rest": rests}


def kill_server(server: Server) -> Json:
    monitors = server.monitors()
    server.process.kill()
    server.process.wait()
    wait_until(lambda: not any(map(is_running, monitors)), "the monitors to die with the server")
    return {"monitors_that_died_with_it": len(monitors)}


def between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, least, usual, most, meaning in [
        ("--sandboxes", 0, 1000, 10_000, "live at once"),
        ("--jobs", 0, 10_000, 1_000_000, "in all"),
        ("--clients", 1, 32, 256, "at once"),
        ("--rounds", 2, 10, 100, "after each of which the server is measured"),
        ("--kill-every", 0, 50, 1_000_000, "jobs, a monitor; 0 is never"),
        ("--seed", 0, 1, 2**32, "for the choice of monitors"),
    ]:
        parser.add_argument(
            name, type=between(least, most), default=usual, help=f"{meaning} ({usual})"
        )
    return parser.parse_args()


def main() -> int:
    options = read_options()
    needed = 20 * max(options.sandboxes, 4 * options.clients) + 1024
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < needed:
        with contextlib.suppress(ValueError):  # the server says whether it has enough
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, needed))
    try:
        with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
            server = Server(Path(home), max(options.sandboxes, options.clients + POOL))
            stack.callback(server.process.kill)
            report = {
                "sandboxes": hold_sandboxes(server, options.sandboxes, options.clients),
                "jobs": run_jobs(server, options),
                "log_lines": server.log.read_bytes().count(b"\n"),
                "sigkill": kill_server(server),
            }
    except (Failure, OSError, http.client.HTTPException) as failure:
        progress(f"FAILED: {failure}")
        return 1
    print(json.dumps(report, indent=2))
    return 0


if __name__ == "__main__":
    sys.exit(main())
