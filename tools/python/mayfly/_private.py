"""The server that a script gets if it names none. It ends when the script does."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

# The shell becomes the server, and leaves a watcher on a pipe that only the script can write to.
# The pipe closes however the script ends, and the watcher then ends its own process group.
# PR_SET_PDEATHSIG would not do: it fires when the starting thread ends, and removes no files.
LAUNCHER = """
directory=$1; shift
exec 3<&0 </dev/null
(read -r _ <&3; rm -rf -- "$directory"; kill -KILL 0) &
exec "$@" 3<&-
"""

# Its only client is its owner, so its ceilings are the library's limits.
FLAGS = (
    "--pool 0 --ttl 0 --max-ttl 0 --max-cpus 64 --max-memory 256G --max-disk 1T --max-ports 64 "
    "--max-output 1G"
).split()
NETWORKS = (
    "public 127.0.0.0/8 ::1 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7"
).split()

TIERS = ("microvm", "gvisor", "container", "wasm")

NEEDS_KVM = "`--accel emulated`"  # in the server's refusal, or its warning
LONGEST_DIRECTORY = 80  # that leaves room for a socket's name


@dataclass
class _Server:
    process: "subprocess.Popen[bytes]"
    lifeline: int
    socket: str
    lacks_kvm: bool


_lock = threading.Lock()
_server: _Server | None = None
_inherited: list[_Server] = []  # Popen would warn if it were dropped


def _program() -> str:
    if program := shutil.which("mayfly"):
        return program
    raise FileNotFoundError(
        "there is no `mayfly` in PATH to start a private server with; install it, or name a "
        "server in MAYFLY_SOCKET or MAYFLY_URL"
    )


def _launch(*flags: str) -> _Server:
    command = [_program(), "serve", *FLAGS, *flags]
    command += [word for network in NETWORKS for word in ("--allow", network)]
    tiers = (os.environ.get("MAYFLY_TIER") or TIERS[0], *TIERS)  # the first is the default
    command += [word for tier in tiers for word in ("--tier", tier)]
    is_short = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_DIRECTORY
    directory = Path(tempfile.mkdtemp(prefix="mayfly-", dir=None if is_short else "/tmp"))
    watched, lifeline = os.pipe()
    try:
        with open(watched, "rb") as stdin, open(directory / "log", "wb") as log:
            process = subprocess.Popen(
                ["/bin/sh", "-c", LAUNCHER, "sh", directory, *command, "--socket", directory / "s"],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,  # a Ctrl-C that the script survives must not end it
            )
        said = _await_listening(process, directory / "log")
    except BaseException:
        os.close(lifeline)
        raise
    return _Server(process, lifeline, str(directory / "s"), NEEDS_KVM in said)


def _await_listening(process: "subprocess.Popen[bytes]", log: Path) -> str:
    while "listening on" not in (said := log.read_text(errors="replace")):
        if process.poll() is not None:
            said = log.read_text(errors="replace").strip().removeprefix("mayfly: ")
            said = said.replace("--tier must", "MAYFLY_TIER must")
            raise OSError(said or f"`mayfly serve` ended with {process.returncode}")
        time.sleep(0.002)
    return said


def _launch_on_hardware() -> _Server | None:
    """Without KVM a server refuses to start, or starts with only its other tiers."""
    try:
        server = _launch()
    except OSError as error:
        if NEEDS_KVM in str(error):
            return None
        raise
    if not server.lacks_kvm:
        return server
    os.close(server.lifeline)
    server.process.wait()
    return None


def _start() -> _Server:
    accel = os.environ.get("MAYFLY_ACCEL", "").strip().lower()
    if accel not in ("auto", "emulated"):
        return _launch()
    if accel == "auto":
        if server := _launch_on_hardware():
            return server
        warnings.warn(
            "mayfly has no KVM, so its microVMs run on an emulated host: no security boundary. "
            'tier="gvisor" is one, and needs no KVM',
            stacklevel=1,
        )
    # Emulated sandboxes would count whole, and that host has a cap of its own.
    return _launch("--accel", "emulated", "--max-memory-in-use", "0")


@functools.cache
def _build_default_image() -> None:
    command = [_program(), "image", "build", "--if-missing", "default"]
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.__stderr__).returncode:
        raise OSError("cannot build the default image; `mayfly image build default` says why")


def private_socket(with_default_image: bool) -> str:
    """Starts the server if it is not running."""
    global _server
    with _lock:
        if _server and _server.process.poll() is not None:
            os.close(_server.lifeline)
            _server = None
        _server = _server or _start()
        if with_default_image:
            _build_default_image()
        return _server.socket


def _let_go() -> None:
    """A forked child must not keep its parent's server alive. If it needs one, it starts one."""
    global _lock, _server
    if _server:
        os.close(_server.lifeline)
        _inherited.append(_server)
    _lock, _server = threading.Lock(), None


os.register_at_fork(after_in_child=_let_go)
