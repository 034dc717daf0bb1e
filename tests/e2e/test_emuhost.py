"""The emulated host: its daemon, with tests/emuhost/puppet.c as the monitor, and run.sh."""

import array
import errno
import fcntl
import os
import platform
import select
import signal
import socket
import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from processes import children, is_running

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="built only for x86-64")

ROOT = Path(__file__).resolve().parents[2]
LAUNCHER = ROOT / "build/lib/mayfly/mayfly-emuhost"
PUPPET = ROOT / "build/tests/emuhost-puppet"
RUN_SH = ROOT / "tools/emuhost/run.sh"

GREETING = b"mayfly\0\1"
PATIENCE = 90  # seconds; only a test that fails waits this long
MIB = 1 << 20

# A mock QEMU that sends FRAME_PONG, which tells the daemon that it has booted, and then hangs.
BOOT_AND_HANG = r"printf '\2\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0' >&3; exec /bin/sleep 300"


def launch(*arguments, **environment):
    return subprocess.run(
        [LAUNCHER, *arguments],
        env={"PATH": "/usr/local/bin:/usr/bin:/bin", **environment},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


class Connection(socket.socket):
    def __init__(self, directory):
        super().__init__(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.settimeout(PATIENCE)
        handle = os.open(directory, os.O_PATH)
        try:
            self.connect(f"/proc/self/fd/{handle}/emuhost.sock")
        except OSError:
            self.close()
            raise
        finally:
            os.close(handle)

    def tell(self, packet, *files):
        fds = array.array("i", [file.fileno() for file in files])
        self.sendmsg([packet], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, fds)] if fds else [])

    def hear(self):
        return self.recv(65536).decode().strip()

    def ask(self, order, *files):
        self.tell(order.encode(), *files)
        return self.hear()

    def has_ended(self):
        return self.recv(65536) == b""

    def stream(self, order, *files):
        """Gives the order with one end of a new stream, and returns the other."""
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE)
        with theirs:
            self.tell(order.encode(), theirs, *files)
        return ours


class Host:
    def __init__(self, directory):
        self.directory = directory

    def launch_with_mock(self, script, **environment):
        """A shell script stands in for QEMU, and is all that there is on PATH."""
        qemu = self.directory / "qemu-system-x86_64"
        qemu.write_text(f"#!/bin/sh\n{script}\n")
        qemu.chmod(0o755)
        return launch(self.directory, PATH=str(self.directory), **environment)

    def monitor(self, executable=PUPPET):
        connection = Connection(self.directory)
        with open(executable, "rb") as file:
            connection.tell(GREETING, file)
        return connection

    def processes(self):
        """The daemon, then its descendants. QEMU is last."""
        with Connection(self.directory) as connection:
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        found = [struct.unpack("iii", credentials)[0]]
        for pid in found:
            found += children(pid)
        return found


def read_to_end(stream):
    return b"".join(iter(lambda: stream.recv(MIB), b""))


@contextmanager
def hosted(directory):
    directory.mkdir(mode=0o700)
    try:
        yield Host(directory)
    finally:
        launch("--stop", directory)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """One daemon for most tests, raced for by 20 launchers, in a path too long for an address."""
    with hosted(tmp_path_factory.mktemp("emuhost") / ("long" * 40)) as host:
        with ThreadPoolExecutor(20) as pool:
            host.launches = list(pool.map(launch, [host.directory] * 20))
        assert [run.returncode for run in host.launches] == [0] * 20, host.launches
        yield host


@pytest.fixture
def unstarted(tmp_path):
    with hosted(tmp_path / "home") as host:
        yield host


@pytest.fixture
def monitor(host):
    with host.monitor() as connection:
        yield connection


# Monitors and their packets.


def test_a_monitor_starts_with_only_what_it_is_promised(monitor):
    assert monitor.ask("introduce") == (
        "mayfly-vmm 0=/dev/null 1=/dev/null 2=/dev/null 3=socket 4=/dev/kvm 5=pipe"
    )


def test_packets_keep_their_bytes_order_and_bounds(monitor):
    packets = [b"\xff" + os.urandom(size) for size in (0, 1, 4095, 8191) * 100]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: [monitor.send(packet) for packet in packets])
        assert [monitor.recv(65536) for _ in packets] == packets


def test_many_monitors_run_guests_at_once(host):
    with ExitStack() as stack:
        monitors = [stack.enter_context(host.monitor()) for _ in range(20)]
        for monitor in monitors:
            monitor.tell(b"run-guest")
        assert [monitor.hear().split()[0] for monitor in monitors] == ["42"] * 20


def test_closing_the_connection_kills_the_monitor(host, monitor):
    with host.monitor() as victim:
        pid = victim.ask("hang")
        assert monitor.ask(f"exists {pid}") == "yes"
    assert eventually(lambda: monitor.ask(f"exists {pid}") == "no")


def test_closing_is_noticed_behind_packets_that_nobody_reads(host, monitor):
    with host.monitor() as victim:
        pid = victim.ask("hang")
        while select.select([], [victim], [], 0.2)[1]:
            victim.send(bytes(8192))
    assert eventually(lambda: monitor.ask(f"exists {pid}") == "no")


def test_an_exit_delivers_what_is_left_and_then_closes(monitor):
    size = 384 * 1024  # more than our socket holds, and less than the whole path does
    with monitor.stream(f"leave {size}") as stream:
        assert [monitor.hear() for _ in range(3)] == ["0", "1", "2"]
        assert read_to_end(stream) == bytes(size)
    assert monitor.has_ended()


@pytest.mark.parametrize(
    ("packet", "fd_count"), [(GREETING, 0), (GREETING, 2), (b"mayfly\0\2", 1), (b"mayfly", 1)]
)
def test_a_wrong_greeting_ends_the_connection(host, packet, fd_count):
    with Connection(host.directory) as connection, open(PUPPET, "rb") as executable:
        connection.tell(packet, *[executable] * fd_count)
        assert connection.has_ended()


def test_a_monitor_that_is_no_program_ends_the_connection(host):
    with host.monitor(executable=__file__) as connection:
        assert connection.has_ended()


@pytest.mark.parametrize(
    ("length", "path", "fd_count"), [(8193, PUPPET, 0), (1, PUPPET, 9), (1, os.devnull, 1)]
)
def test_a_packet_that_cannot_cross_ends_only_its_connection(host, monitor, length, path, fd_count):
    with host.monitor() as offender, open(path, "rb") as file:
        offender.tell(bytes(length), *[file] * fd_count)
        assert offender.has_ended()
    assert monitor.ask("still here") == "still here"


# Streams.


def test_a_stream_carries_much_both_ways(monitor):
    data = os.urandom(32 * MIB)
    with monitor.stream("copy") as stream, ThreadPoolExecutor(1) as pool:
        echo = pool.submit(read_to_end, stream)
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
        intact = echo.result() == data
    assert intact


def test_a_stream_half_closed_inside_still_carries_inwards(monitor, tmp_path):
    with open(tmp_path / "sink", "wb") as sink, monitor.stream("half-close", sink) as stream:
        assert stream.recv(1) == b""
        stream.sendall(b"afterwards")
    assert monitor.hear() == "10"
    assert (tmp_path / "sink").read_bytes() == b"afterwards"


def test_a_full_close_outside_fails_writes_inside(monitor):
    with monitor.stream(f"fill {1 << 40}") as stream:
        assert stream.recv(1) == b"\0"
    assert monitor.hear() == f"errno {errno.EPIPE}"


def test_a_full_close_inside_fails_writes_outside(monitor):
    with monitor.stream("fill 0") as stream:
        assert stream.recv(1) == b""
        with pytest.raises(BrokenPipeError):
            stream.send(b"x")


def test_a_stalled_stream_holds_up_only_its_writer(monitor):
    with monitor.stream("hold") as stream:
        monitor.hear()
        accepted = 0
        while accepted < 4 * MIB and select.select([], [stream], [], 0.3)[1]:
            accepted += stream.send(bytes(65536))
        assert accepted < 4 * MIB
        assert monitor.ask("still here") == "still here"


def test_closing_the_connection_ends_its_streams(monitor):
    with monitor.stream("hold") as stream:
        monitor.hear()
        monitor.close()
        assert stream.recv(1) == b""


# Files.


def test_eight_descriptors_keep_their_order_access_and_size(monitor, tmp_path):
    modes = [os.O_RDONLY, os.O_WRONLY, os.O_RDWR] * 2 + [os.O_RDONLY]
    with ExitStack() as stack:
        files = []
        for index, mode in enumerate(modes):
            path = tmp_path / str(index)
            path.touch()
            os.truncate(path, index * 1_000_000_007)
            files.append(stack.enter_context(open(os.open(path, mode), "rb", buffering=0)))
        stack.enter_context(monitor.stream("describe", *files))
        assert monitor.hear().split() == [
            f"socket,{os.O_RDWR | os.O_NONBLOCK},0",
            *(f"file,{mode},{index * 1_000_000_007}" for index, mode in enumerate(modes)),
        ]


def test_a_file_is_copied_by_the_time_of_the_answer(monitor, tmp_path):
    data = os.urandom(3 * MIB + 1) + bytes(MIB) + b"between holes" + bytes(MIB)
    (tmp_path / "source").write_bytes(data)
    with open(tmp_path / "source", "rb") as source, open(tmp_path / "sink", "wb") as sink:
        assert monitor.ask("copy", source, sink) == str(len(data))
    intact = (tmp_path / "sink").read_bytes() == data
    assert intact


@pytest.mark.parametrize("mode", ["rb", "r+b"])
def test_a_private_mapping_changes_nothing_for_others(monitor, tmp_path, mode):
    offset = 5 << 30
    with open(tmp_path / "sparse", "wb") as file:
        os.pwrite(file.fileno(), b"original", offset)
    with open(tmp_path / "sparse", mode) as file:
        assert monitor.ask(f"scribble {offset}", file) == "original"
        assert monitor.ask(f"scribble {offset}", file) == "original"
        assert os.pread(file.fileno(), 64, offset) == b"original"


def test_a_file_stays_cached_until_its_time_changes(host, tmp_path):
    def read_inside(text, mtime):
        (tmp_path / "file").write_text(text)
        os.utime(tmp_path / "file", (mtime, mtime))
        with host.monitor() as monitor, open(tmp_path / "file", "rb") as file:
            return monitor.ask("scribble 0", file)

    assert read_inside("one", mtime=1) == "one"
    assert read_inside("two", mtime=1) == "one"
    assert read_inside("two", mtime=2) == "two"


def test_a_file_that_has_left_the_cache_is_read_again(monitor, tmp_path):
    for number in [*range(100), 0]:
        path = tmp_path / str(number)
        if not path.exists():
            path.write_text(path.name)
        with open(path, "rb") as file:
            assert monitor.ask("scribble 0", file) == path.name


def test_a_read_only_file_cannot_be_written(monitor, tmp_path):
    (tmp_path / "file").write_text("original")
    with open(tmp_path / "file", "rb") as file:
        assert monitor.ask("fill 4096", file) == f"errno {errno.EBADF}"
    assert (tmp_path / "file").read_text() == "original"


def test_a_writable_file_can_be_resized(monitor, tmp_path):
    with open(tmp_path / "file", "wb") as file:
        for size in (5 << 30, 1):
            assert monitor.ask(f"resize {size}", file) == ""
            assert os.fstat(file.fileno()).st_size == size


def test_a_confined_monitor_can_use_its_files(monitor, tmp_path):
    (tmp_path / "source").write_text("text")
    assert monitor.ask("confine") == ""
    with open(tmp_path / "source", "rb") as source, open(tmp_path / "sink", "wb") as sink:
        assert monitor.ask("copy", source, sink) == "4"
        assert monitor.ask("resize 3", sink) == ""
    assert (tmp_path / "sink").read_text() == "tex"


def test_a_full_disk_fails_the_write(monitor, tmp_path):
    script = 'mount -t tmpfs -o size=64k small "$0" && echo mounted && read _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mounter:
        if not mounter.stdout.readline():
            pytest.skip("cannot mount a small file system in a user namespace")
        with open(f"/proc/{mounter.pid}/root{tmp_path}/file", "wb") as file:
            assert monitor.ask(f"fill {MIB}", file) == f"errno {errno.ENOSPC}"


def test_files_are_let_go_when_the_connection_closes(host, tmp_path):
    def is_unlocked():
        return subprocess.run(["flock", "-n", path, "true"], timeout=PATIENCE).returncode == 0

    path = tmp_path / "file"
    with host.monitor() as monitor:
        with open(path, "wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            monitor.ask("hold", file)
        assert not is_unlocked()
    assert eventually(is_unlocked)


# The daemon's life.


def test_racing_launchers_start_one_daemon(host):
    daemons = subprocess.run(
        ["pgrep", "-f", str(host.directory)], capture_output=True, text=True, timeout=PATIENCE
    )
    assert daemons.stdout.split() == [str(host.processes()[0])]


def test_qemu_is_confined(host):
    if warning := "".join(run.stderr for run in host.launches):
        pytest.skip(warning)
    qemu = Path(f"/proc/{host.processes()[-1]}")
    status = (qemu / "status").read_text()
    assert "Name:\tqemu" in status
    assert "Seccomp:\t2" in status
    assert "CapEff:\t0000000000000000" in status
    for namespace in ("net", "pid", "mnt", "user"):
        assert os.readlink(qemu / "ns" / namespace) != os.readlink(f"/proc/self/ns/{namespace}")
    assert not (qemu / "root/etc/passwd").exists()
    assert not (qemu / "root" / host.directory.relative_to("/")).exists()


def test_without_bubblewrap_a_launch_warns(unstarted):
    run = unstarted.launch_with_mock(BOOT_AND_HANG)
    assert run.returncode == 0
    assert "install the package bubblewrap" in run.stderr


def test_an_idle_daemon_leaves_but_not_while_in_use(unstarted):
    assert unstarted.launch_with_mock(BOOT_AND_HANG, MAYFLY_EMUHOST_IDLE="2").returncode == 0
    with unstarted.monitor():
        time.sleep(2.5)
        processes = unstarted.processes()
        assert len(processes) == 2
    assert eventually(lambda: not any(map(is_running, processes)))
    assert not (unstarted.directory / "emuhost.sock").exists()


def test_a_hung_host_ends_its_connections(unstarted):
    assert unstarted.launch_with_mock(BOOT_AND_HANG, MAYFLY_EMUHOST_TIMEOUT="2").returncode == 0
    with unstarted.monitor() as monitor:
        assert monitor.has_ended()
    log = unstarted.directory / "emuhost.log"
    assert eventually(lambda: "did not answer" in log.read_text())


def test_a_killed_daemon_takes_qemu_along_and_can_be_replaced(unstarted):
    assert unstarted.launch_with_mock(BOOT_AND_HANG).returncode == 0
    killed = unstarted.processes()
    os.kill(killed[0], signal.SIGKILL)
    assert eventually(lambda: not any(map(is_running, killed)))
    assert unstarted.launch_with_mock(BOOT_AND_HANG).returncode == 0
    assert unstarted.processes()[0] != killed[0]


def test_another_boot_has_the_same_clock_rate_and_stops_when_told(monitor, unstarted):
    run = launch(unstarted.directory, MAYFLY_EMUHOST_CPUS="2", MAYFLY_EMUHOST_MEMORY="512")
    assert run.returncode == 0
    with unstarted.monitor() as other:
        assert other.ask("run-guest") == monitor.ask("run-guest")
        processes = unstarted.processes()
        assert launch("--stop", unstarted.directory).returncode == 0
        assert other.has_ended()
    assert not any(map(is_running, processes))


def assert_refused(run, reason):
    assert run.returncode == 1
    assert run.stderr.count("\n") == 1
    assert reason in run.stderr


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ({"MAYFLY_EMUHOST_CPUS": "0"}, "MAYFLY_EMUHOST_CPUS"),
        ({"MAYFLY_EMUHOST_IDLE": "soon"}, "MAYFLY_EMUHOST_IDLE"),
        ({"PATH": "/nonexistent"}, "install the package qemu-system-x86"),
    ],
)
def test_a_launch_that_cannot_work_says_why(unstarted, environment, reason):
    assert_refused(launch(unstarted.directory, **environment), reason)


def test_a_directory_that_others_can_write_is_refused(unstarted):
    unstarted.directory.chmod(0o777)
    assert_refused(launch(unstarted.directory), "others can write")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (r"printf 'out of \033luck\n'", "stopped (out of ?luck)"),
        ("exec /bin/sleep 60", "did not answer within 1 s"),
        ("printf %016d 0 >&3; exec /bin/sleep 60", "Protocol error"),
    ],
)
def test_a_qemu_that_fails_is_explained(unstarted, script, reason):
    assert_refused(unstarted.launch_with_mock(script, MAYFLY_EMUHOST_TIMEOUT="1"), reason)


def test_stopping_no_daemon_succeeds(tmp_path):
    assert launch("--stop", tmp_path / "missing").returncode == 0


# run.sh.


def run_sh(directory, *arguments):
    return subprocess.run(
        [RUN_SH, *arguments],
        cwd=directory,
        env={**os.environ, "MAYFLY_PASSED": "yes", "WITHHELD": "yes"},
        capture_output=True,
        text=True,
        timeout=PATIENCE + 10,
    )


def test_run_sh_runs_a_command_on_a_host_fit_for_monitors(tmp_path):
    script = """
        echo "$1|$MAYFLY_PASSED|$WITHHELD|$HOME"
        test -c /dev/kvm && echo /sys/module/kvm_amd*
        cat /sys/fs/cgroup/cgroup.subtree_control
        test -w /usr || echo read-only
        unshare --user --map-root-user --mount --net echo namespaces
        perl -e 'print syscall(444, 0, 0, 1) > 0 ? qq(landlock\\n) : $!'
        grep -o ^Seccomp: /proc/self/status
        echo written >file
        echo complaint >&2
        exit 7
    """
    run = run_sh(tmp_path, "--timeout", str(PATIENCE), "--", "sh", "-c", script, "sh", "a 'b'")
    assert run.stdout.splitlines() == [
        f"a 'b'|yes||{os.environ['HOME']}",
        "/sys/module/kvm_amd",
        "cpu memory pids",
        "read-only",
        "namespaces",
        "landlock",
        "Seccomp:",
    ]
    assert (run.returncode, run.stderr) == (7, "complaint\n")
    assert (tmp_path / "file").read_text() == "written\n"


def test_every_cpu_is_reminded_of_interrupts_that_qemu_has_lost(tmp_path):
    probe = ["/usr/bin/python3", ROOT / "tests/emuhost/feel_heartbeat.py"]
    run = run_sh(tmp_path, "--cpus", "2", "--timeout", str(PATIENCE), "--", *probe)
    assert run.stdout.split() == ["0", "1"], run.stderr


def test_run_sh_keeps_its_time_limit(tmp_path):
    assert run_sh(tmp_path, "--timeout", "1", "--", "sleep", "60").returncode == 124


@pytest.mark.parametrize("arguments", [[], ["--"], ["--cpus", "0", "--", "true"]])
def test_run_sh_refuses_wrong_arguments(tmp_path, arguments):
    assert run_sh(tmp_path, *arguments).returncode == 125


def test_run_sh_keeps_the_data_directory_in_sight_even_in_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as outer:
        Path(outer, "data").mkdir()
        Path(outer, "data/seen").touch()
        Path(outer, "hidden").touch()
        done = subprocess.run(
            [RUN_SH, "--timeout", str(PATIENCE), "--", "find", outer, "-type", "f"],
            env=os.environ | {"MAYFLY_DATA_DIR": f"{outer}/data"},
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
    assert done.stdout == f"{outer}/data/seen\n", done.stderr
