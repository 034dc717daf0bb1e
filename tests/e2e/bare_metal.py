"""Runs the tiny guests of tests/guests on the real monitor, speaking vmm/proto/control.h to it.

with boot(EMULATED, "honest", "hello") as monitor:
    monitor.await_console("passed")
"""

import array
import enum
import fcntl
import functools
import itertools
import os
import platform
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
from typing import NamedTuple

import pytest
from harness import BUILD, LIBEXEC, MIB, PATIENCE, ROOT, on_a_real_host

MONITOR = LIBEXEC / "mayfly-vmm"
GUESTS = BUILD / "tests/guests"

# Even a /dev/kvm that cannot run Linux may run these guests. Only there has a monitor a `pid`.
LOCAL, EMULATED = "local", "emulated"

CONTROL_VERSION = 1
REQUEST = struct.Struct("<6IQ512s")
REPORT = struct.Struct("<3I244s")
CONSOLE_SIZE = 4096
SECTOR_SIZE = 512

Ask = enum.IntEnum(
    "Ask", "BOOT RESTORE CONNECT ACCEPT SAVE SAVE_CHANGES RESUME CONSOLE COPY_CONSOLE LIST_WRITTEN"
)
Told = enum.IntEnum("Told", "RUNNING SAVED CONSOLE FAILED GUEST_HALTED VIOLATION")


class Report(NamedTuple):
    type: Told
    code: int
    message: str
    console: str


def scenarios(guest):
    source = (ROOT / f"tests/guests/{guest}.c").read_text()
    return re.findall(r"^SCENARIO\((\w+)\)", source, re.MULTILINE)


def disk_contents(sectors=64):
    """As tests/guests/driver/disk.h expects."""
    return b"".join(bytes([sector + 1]) * SECTOR_SIZE for sector in range(sectors))


def nameless_file(contents=b""):
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    file.write(contents)
    return file


def read_only(file):
    return open(f"/proc/self/fd/{file.fileno()}", "rb", buffering=0)  # noqa: SIM115


def make_disks():
    """A read-only disk, and a writable one."""
    with nameless_file(disk_contents()) as image:
        return [read_only(image), nameless_file(disk_contents())]


def contents_of(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def read_to_end(stream):
    """A stream that is closed with bytes unread ends in a reset."""
    received = bytearray()
    try:
        while piece := stream.recv(MIB):
            received += piece
    except ConnectionResetError:
        pass
    return bytes(received)


class Monitor:
    """One monitor process, which ends with the `with` block. Files sent to it are borrowed."""

    def __init__(self, host, executable=MONITOR):
        self.pid = self.lifeline = None
        if host == LOCAL:
            self._start_here(executable)
        else:
            self._start_emulated(executable)
        self.control.settimeout(PATIENCE)

    def _start_here(self, executable):
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        lifeline, self.lifeline = os.pipe()
        with theirs, open("/dev/kvm", "r+b", buffering=0) as kvm, open(lifeline) as line:
            # Out of the way first, since one's number may be another's place.
            moved = [fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 6) for file in (theirs, kvm, line)]
        placing = [(os.POSIX_SPAWN_DUP2, fd, 3 + index) for index, fd in enumerate(moved)]
        self.pid = os.posix_spawn(executable, ["mayfly-vmm"], {}, file_actions=placing)
        for fd in moved:
            os.close(fd)

    def _start_emulated(self, executable):
        runtime = os.environ["MAYFLY_RUNTIME_DIR"]
        self.control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        directory = os.open(runtime, os.O_PATH)
        address = f"/proc/self/fd/{directory}/emuhost.sock"
        if self.control.connect_ex(address) != 0:
            subprocess.run([LIBEXEC / "mayfly-emuhost", runtime], check=True, timeout=2 * PATIENCE)
            self.control.connect(address)
        os.close(directory)
        with open(executable, "rb") as file:
            self.send_packet(b"mayfly\0\1", file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.control.close()
        if self.lifeline is not None:
            os.close(self.lifeline)
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.wait()

    def wait(self):
        """The exit status of a local monitor, or minus the signal that ended it."""
        _, status = os.waitpid(self.pid, 0)
        self.pid = None
        return os.waitstatus_to_exitcode(status)

    def spread_threads(self):
        """Deals a local monitor's threads out to the processors, so that some run at once."""
        threads = sorted(map(int, os.listdir(f"/proc/{self.pid}/task")))
        for thread, processor in zip(threads, itertools.cycle(os.sched_getaffinity(0))):
            os.sched_setaffinity(thread, [processor])

    def send_packet(self, packet, *files):
        fds = array.array("i", [file.fileno() for file in files])
        self.control.sendmsg([packet], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, fds)] if fds else [])

    def send(self, ask, *files, port=0, sources=0, cpus=0, memory=0, command_line=""):
        """If the monitor has gone, the next report says why."""
        fields = CONTROL_VERSION, ask, port, sources, cpus, 0, memory, command_line.encode()
        try:  # noqa: SIM105
            self.send_packet(REQUEST.pack(*fields), *files)
        except (BrokenPipeError, ConnectionResetError):
            pass

    def receive(self):
        """The next report, or None once the monitor has gone."""
        try:
            packet = self.control.recv(REPORT.size + CONSOLE_SIZE)
        except ConnectionResetError:  # it left a request unread; its last words are still to come
            return self.receive()
        if not packet:
            return None
        version, told, code, message = REPORT.unpack_from(packet)
        assert version == CONTROL_VERSION
        console = packet[REPORT.size :].decode("latin-1")
        return Report(Told(told), code, message.split(b"\0")[0].decode(), console)

    def expect(self, told):
        report = self.receive()
        assert report and report.type == told, f"expected {told.name}, and got {report}"
        return report

    def start(self, ask, sources, disks=(), cpus=1, memory=32 * MIB, command_line=""):
        """Asks for a boot or a restore. The guest runs once it is resumed."""
        shape = {"cpus": cpus, "memory": memory, "command_line": command_line}
        self.send(ask, *sources, *disks, sources=len(sources), **shape)

    def resume(self):
        self.send(Ask.RESUME)

    def save(self, ask=Ask.SAVE):
        """Returns the snapshot, open for reading, and leaves the guest paused."""
        with nameless_file() as file:
            self.send(ask, file)
            report = self.expect(Told.SAVED)
            assert report.code == 0, report
            return read_only(file)

    def open_stream(self, ask=Ask.CONNECT, port=1):
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE)
        with theirs:
            theirs.setblocking(False)
            self.send(ask, theirs, port=port)
        return ours

    def console(self):
        self.send(Ask.CONSOLE)
        return self.expect(Told.CONSOLE).console

    def await_console(self, pattern):
        """Returns the match. A guest whose own check fails stops, and this raises its words."""
        began = time.monotonic()
        while not (match := re.search(pattern, console := self.console())):
            waited = time.monotonic() - began
            assert waited < PATIENCE, f"the guest never printed {pattern!r}, only {console!r}"
            time.sleep(min(0.002 + waited / 8, 0.1))
        return match


def started(host, ask, sources, paused=False, executable=MONITOR, **shape):
    monitor = Monitor(host, executable)
    try:
        monitor.start(ask, sources, **shape)
        monitor.expect(Told.RUNNING)
    except BaseException:
        monitor.__exit__()
        raise
    if not paused:
        monitor.resume()
    return monitor


def boot(host, guest, scenario, **options):
    """Options: `paused`, `executable`, and the shape that Monitor.start() takes."""
    with open(GUESTS / f"{guest}.elf", "rb") as kernel:
        return started(host, Ask.BOOT, [kernel], command_line=scenario, **options)


def restore(host, *snapshots, **options):
    """Takes a whole snapshot, and perhaps one of the changes since. Options are as for boot()."""
    return started(host, Ask.RESTORE, snapshots, **options)


def echoes(monitor, message=b"ping"):
    """Whether a guest that runs `echo` does so, on a new stream."""
    with monitor.open_stream() as stream:
        stream.sendall(message)
        stream.shutdown(socket.SHUT_WR)
        return read_to_end(stream) == message


def local_kvm_will_do():
    """Only KVM's own refusal counts against it. Any other failure is for a test to show."""
    if platform.machine() != "x86_64" or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    try:
        with (
            boot(LOCAL, "honest", "hello", cpus=4, paused=True) as monitor,
            monitor.save() as snapshot,
            restore(LOCAL, snapshot, cpus=4) as clone,
        ):
            clone.await_console("passed")
    except (AssertionError, OSError) as failure:
        return not re.search("KVM|this host", str(failure))
    return True


HOSTS = [LOCAL, EMULATED] if local_kvm_will_do() else [EMULATED]

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the tiny guests are x86-64's")
on_each_host = pytest.mark.parametrize("host", HOSTS)


def needs_local_monitor(test):
    """Where LOCAL will not do, runs a test that has no arguments inside an emulated host."""

    @functools.wraps(test)
    def run_inside():
        call = f"import {test.__module__} as m; m.{test.__name__}()"
        python = ["env", f"PYTHONPATH={ROOT}/tests/e2e", "INSIDE=1", "/usr/bin/python3", "-B"]
        done = on_a_real_host(*python, "-c", call, cwd=ROOT)
        assert done.returncode == 0, done.stdout + done.stderr

    return test if LOCAL in HOSTS or "INSIDE" in os.environ else run_inside
