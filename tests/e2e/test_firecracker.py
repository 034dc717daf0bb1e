"""`mayfly firecracker`, driven as a Firecracker controller would, with an init of the test's."""

import contextlib
import fcntl
import os
import random
import re
import shutil
import socket
import struct
import subprocess
import termios
import threading
import time
from urllib.parse import quote

import pytest
import requests_unixsocket
from bare_metal import Ask, boot, on_each_host
from harness import (
    BUILD,
    LIBEXEC,
    MAYFLY,
    MIB,
    PATIENCE,
    ROOT,
    environment_with,
    mayfly,
    refusal,
    start,
    wait_until,
)

KERNEL = str(LIBEXEC / "vmlinux")
BOOT_ARGS = "console=ttyS0 reboot=k panic=1 pci=off nomodules rw"
QUIET = "console=ttyS0 quiet reboot=k panic=1"
TOO_LATE = "The requested operation is not supported after starting the microVM."
ECHO_PORT, ORDER_PORT = 52, 53


def connected(path):
    stream = socket.socket(socket.AF_UNIX)
    stream.settimeout(PATIENCE)
    if stream.connect_ex(str(path)) == 0:
        return stream
    return stream.close()


def read_all(stream):
    with stream, stream.makefile("rb") as file, contextlib.suppress(ConnectionResetError):
        return file.read()
    return b""


class Firecracker:
    def __init__(self, directory, *flags):
        self.directory = directory
        self.url = "http+unix://" + quote(str(directory / "api"), safe="")
        self.session = requests_unixsocket.Session()
        self.session.trust_env = False
        self.process = start("firecracker", "--api-sock", "api", *flags, cwd=directory)
        wait_until(lambda: connected(directory / "api")).close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session.close()
        with self.process:
            self.process.kill()

    def request(self, method, path, **options):
        return self.session.request(method, self.url + path, timeout=PATIENCE, **options)

    def get(self, path):
        answer = self.request("GET", path)
        assert (answer.status_code, answer.headers["Content-Type"]) == (200, "application/json")
        return answer.json()

    def put(self, path, **fields):
        answer = self.request("PUT", path, json=fields)
        assert (answer.status_code, answer.text) == (204, "")

    def fault(self, path, body, method="PUT"):
        answer = self.request(method, path, **{"data" if type(body) is bytes else "json": body})
        assert (answer.status_code, list(answer.json())) == (400, ["fault_message"])
        return answer.json()["fault_message"]

    def boot(self, boot_args, **root):
        self.put("/boot-source", kernel_image_path=KERNEL, boot_args=boot_args)
        self.put("/drives/root", **drive("root", make_root(self.directory), True, **root))
        self.put("/actions", action_type="InstanceStart")

    def console_at_exit(self):
        stdout, stderr = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0, stderr
        return stdout.decode().replace("\r\n", "\n")


def drive(name, path, is_root=False, **more):
    return {"drive_id": name, "path_on_host": str(path), "is_root_device": is_root} | more


def make_root(directory):
    tree, image = directory / "tree", directory / "rootfs.ext4"
    for name in "sbin", "dev", "proc":
        (tree / name).mkdir(parents=True)
    shutil.copy(BUILD / "tests/firecracker-init", tree / "sbin/init")
    subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-d", tree, image, "8M"], check=True)
    return image


def report_in(image):
    command = ["/sbin/debugfs", "-R", "cat /report", image]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


@pytest.fixture
def vm(tmp_path_factory):
    """In a directory whose path is short enough for a socket."""
    with Firecracker(tmp_path_factory.mktemp("fc")) as firecracker:
        yield firecracker


# --- Booting ---


def test_a_controllers_requests_boot_a_guest_whose_write_is_in_the_file(vm):
    root = make_root(vm.directory)
    assert vm.get("/")["state"] == "Not started"
    vm.put("/boot-source", kernel_image_path=KERNEL, boot_args=BOOT_ARGS)
    vm.put("/drives/rootfs", **drive("rootfs", root, True, is_read_only=False))
    vm.put("/machine-config", vcpu_count=2, mem_size_mib=256)
    vm.put("/actions", action_type="InstanceStart")

    console = vm.console_at_exit()
    assert re.search(r"^Linux version .*^the root is writable$.*Restarting", console, re.S | re.M)
    cpus, memory_mib, command_line = report_in(root)
    assert (cpus, command_line) == ("2", BOOT_ARGS + " root=/dev/vda rw reboot=t")
    assert 200 < int(memory_mib) <= 256


def test_the_root_is_vda_drives_can_be_read_only_and_a_slow_reader_loses_nothing(vm):
    data = vm.directory / "data"
    data.write_bytes(b"second".ljust(4096, b"\0"))
    vm.put("/drives/data", **drive("data", KERNEL, is_read_only=True))
    vm.put("/drives/data", **drive("data", data, is_read_only=True))
    pipe = vm.process.stdout
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    vm.boot(QUIET + " -- count", is_read_only=True)

    wait_until(lambda: struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, b"    "))[0] > 3900)
    assert vm.get("/")["state"] == "Running"
    expected = "the root is read-only\nvdb holds 'second', and is not writable\n"
    assert expected + "".join(f"{line}\n" for line in range(1200)) in vm.console_at_exit()


def test_a_failed_start_can_be_mended_and_a_panic_ends_the_process(vm):
    vm.put("/boot-source", kernel_image_path=KERNEL, boot_args=QUIET, initrd_path=None)
    vm.put("/machine-config", vcpu_count=1, mem_size_mib=2)
    assert "too little memory" in vm.fault("/actions", {"action_type": "InstanceStart"})
    assert vm.get("/")["state"] == "Not started"
    vm.put("/machine-config", vcpu_count=1, mem_size_mib=128)
    vm.put("/actions", action_type="InstanceStart")
    assert "Unable to mount root fs" in vm.console_at_exit()


def test_the_example_in_the_manual(tmp_path):
    example = re.search(r"```sh\n(.*?)```", (ROOT / "docs/firecracker.md").read_text(), re.S)[1]
    (tmp_path / "vmlinux").symlink_to(KERNEL)
    root = make_root(tmp_path)
    env = environment_with({"PATH": f"{MAYFLY.parent}:{os.environ['PATH']}", "no_proxy": "*"})
    command = ["timeout", str(PATIENCE), "sh", "-ec", example]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True)
    assert (done.returncode, b"the root is writable" in done.stdout) == (0, True), done
    assert report_in(root)[0] == "1"


@on_each_host
def test_a_guest_that_floods_an_unread_console_waits_and_its_monitor_still_answers(host):
    with boot(host, "floods", "print_without_end", paused=True) as monitor:
        with monitor.open_stream(Ask.COPY_CONSOLE) as stream, stream.makefile() as lines:
            monitor.resume()
            monitor.await_console(r"\n\d+ ")
            wait_until(lambda: monitor.console() == (time.sleep(0.2) or monitor.console()))
            beyond = range(int(re.findall(r"\n(\d+) ", monitor.console())[-1]) + 20)
            assert [next(lines) for _ in beyond] == [f"{line} {'-' * 60}\n" for line in beyond]
        before = monitor.console()
        wait_until(lambda: monitor.console() != before)


# --- A running guest ---


class Served(Firecracker):
    def call(self, line):
        """The stream and the handshake's answer, which is empty if the stream was closed."""
        stream = connected(self.directory / "v")
        stream.sendall(line)
        answer = b""
        with contextlib.suppress(ConnectionResetError):
            while not answer.endswith(b"\n") and (letter := stream.recv(1)):
                answer += letter
        return stream, answer

    def answers(self, line):
        stream, answer = self.call(line)
        stream.close()
        return answer

    def listen(self, port):
        listener = socket.create_server(str(self.directory / f"v_{port}"), family=socket.AF_UNIX)
        listener.settimeout(PATIENCE)
        return listener

    def order_call_to(self, port):
        stream, answer = self.call(b"CONNECT %d\n" % ORDER_PORT + struct.pack("I", port))
        return stream, answer.split()[-1:]

    def serve(self):
        self.put("/vsock", guest_cid=3, uds_path="v")
        self.boot(QUIET + " -- serve")
        wait_until(lambda: self.answers(b"CONNECT %d\n" % ORDER_PORT))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("fc"), "--id", "one") as vm, vm.listen(100) as vm.early:
        vm.serve()
        yield vm


def test_a_running_machine_is_described_and_cannot_be_changed(served):
    version = mayfly("--version").stdout.split()[1].decode()
    expected = {"id": "one", "state": "Running", "vmm_version": version, "app_name": "mayfly"}
    assert served.get("/") == expected
    for path in "/boot-source", "/drives/root", "/machine-config", "/vsock":
        assert served.fault(path, {}) == TOO_LATE
    assert served.fault("/actions", {"action_type": "InstanceStart"}) == TOO_LATE


@pytest.mark.parametrize("line", [b"CONNECT 52\n", b"connect  52\r\n"])
def test_connect_reaches_the_guest_with_data_behind_the_line_and_a_half_close(served, line):
    data = random.Random(1).randbytes(MIB)
    stream, answer = served.call(line + b"early")
    assert re.fullmatch(rb"OK \d+\n", answer)
    sender = threading.Thread(target=lambda: (stream.sendall(data), stream.shutdown(1)))
    sender.start()
    assert read_all(stream) == b"early" + data
    sender.join()


def test_a_call_that_nobody_takes_or_that_is_malformed_is_closed(served):
    lines = [b"CONNECT 54\n", b"CONNECT\n", b"CONNECT -1\n", b"CONNECT 4294967348\n", b"x" * 99]
    lines += [b"CONNECT 52\0\n", b"CONNECT 52 53\n", b"\n"]
    generator = random.Random(2)
    lines += [b"CONNECT " + generator.randbytes(size) + b"!\n" for size in range(40)]
    assert [line for line in lines if served.answers(line)] == []
    assert served.answers(b"CONNECT %d\n" % ECHO_PORT).startswith(b"OK ")


def test_the_guest_calls_sockets_made_before_and_after_it_started(served):
    with served.listen(102) as late:
        for port, listener in [(100, served.early)] + [(102, late)] * 10:
            order, host_port = served.order_call_to(port)
            stream, _ = listener.accept()
            stream.sendall(b" again")
            stream.shutdown(socket.SHUT_WR)
            assert read_all(stream) == b"hello again"
            assert read_all(order).split() == [b"called", *host_port]


def test_a_guests_call_with_no_data_arrives_and_one_with_no_socket_is_refused(served):
    with served.listen(101) as listener:
        assert read_all(served.order_call_to(101)[0]).startswith(b"called")
        assert read_all(listener.accept()[0]) == b""
    assert read_all(served.order_call_to(104)[0]).startswith(b"refused")


def test_the_end_of_a_guest_is_not_taken_for_a_call(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("fc")) as vm, vm.listen(100) as listener:
        vm.serve()
        vm.order_call_to(0)[0].close()
        vm.console_at_exit()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


# --- Refusals ---

SHAPE = {"vcpu_count": 1, "mem_size_mib": 128}
DISK = drive("a", KERNEL, is_read_only=True)
FAULTS = [
    ("/network-interfaces/eth0", {"iface_id": "eth0", "host_dev_name": "tap0"}, "no network dev"),
    ("/balloon", {}, "Invalid request method and/or path: PUT /balloon."),
    ("/drives/", DISK, "Invalid request method"),
    ("/actions", {"action_type": "InstanceStart"}, "without kernel configuration."),
    ("/actions", {"action_type": "SendCtrlAltDel"}, "no keyboard"),
    ("/actions", {"action_type": "Dance"}, "not Dance"),
    ("/actions", b"", "not valid JSON"),
    ("/actions", b'{"\xff', "not valid JSON"),
    ("/actions", b" " * MIB, "limit of 51200 bytes"),
    ("/actions", [], "Expected object"),
    ("/boot-source", {}, "kernel_image_path"),
    ("/boot-source", {"kernel_image_path": KERNEL, "colour": 1}, "colour"),
    ("/boot-source", {"kernel_image_path": "absent"}, "kernel file cannot be opened"),
    ("/boot-source", {"kernel_image_path": "fifo"}, "not a regular file"),
    ("/boot-source", {"kernel_image_path": "empty"}, "not an uncompressed "),
    ("/boot-source", {"kernel_image_path": __file__}, "not an uncompressed "),
    ("/boot-source", {"kernel_image_path": "treeless"}, "cannot boot from a device tree"),
    ("/boot-source", {"kernel_image_path": KERNEL, "initrd_path": "absent"}, "initrd file"),
    ("/boot-source", {"kernel_image_path": KERNEL, "boot_args": "x" * 512}, "512 bytes"),
    ("/drives/b", DISK, "The id from the path does not match the id from the body!"),
    ("/drives/a", DISK | {"path_on_host": "absent"}, "No such file"),
    ("/drives/a", DISK | {"partuuid": "1 init=/x"}, "partuuid"),
    ("/drives/a", DISK | {"cache_type": "Writeback"}, "no flush"),
    ("/drives/a", DISK | {"rate_limiter": {"ops": {"size": 1}}}, "rate_limiter"),
    ("/machine-config", SHAPE | {"vcpu_count": 33}, "vcpu_count"),
    ("/machine-config", SHAPE | {"vcpu_count": "2"}, "Expected integer"),
    ("/machine-config", {"vcpu_count": 2, "mem_size_mib": 0}, "mem_size_mib"),
    ("/machine-config", SHAPE | {"smt": True}, "smt"),
    ("/machine-config", SHAPE | {"cpu_template": "T2"}, "cpu_template"),
    ("/machine-config", SHAPE | {"huge_pages": "2M"}, "huge_pages"),
    ("/vsock", {"guest_cid": 2, "uds_path": "v"}, "guest_cid"),
    ("/vsock", {"guest_cid": 3, "uds_path": "empty"}, "Address already in use"),
    ("/vsock", {"guest_cid": 3, "uds_path": "v" * 200}, "107 bytes"),
]


def test_faults_give_the_reason_and_change_nothing(vm):
    os.mkfifo(vm.directory / "fifo")
    (vm.directory / "empty").touch()
    with open(KERNEL, "rb") as kernel:
        (vm.directory / "treeless").write_bytes(kernel.read().replace(b"ce4100", b"______"))
    for path, body, reason in FAULTS:
        assert reason in vm.fault(path, body)
    assert "Invalid request method" in vm.fault("/vm", {"state": "Paused"}, "PATCH")
    assert vm.get("/machine-config").items() >= (SHAPE | {"smt": False}).items()
    assert "without kernel" in vm.fault("/actions", {"action_type": "InstanceStart"})


def test_one_root_two_drives_and_a_command_line_that_fits(vm):
    vm.put("/drives/a", **DISK | {"is_root_device": True, "rate_limiter": None})
    second = DISK | {"drive_id": "b", "is_root_device": True}
    assert vm.fault("/drives/b", second) == "A root block device already exists!"
    vm.put("/drives/b", **DISK | {"drive_id": "b"})
    assert "2 drives" in vm.fault("/drives/c", DISK | {"drive_id": "c"})
    vm.put("/boot-source", kernel_image_path=KERNEL, boot_args="x" * 500)
    assert "512 bytes" in vm.fault("/actions", {"action_type": "InstanceStart"})


def test_a_second_vsock_replaces_the_first(vm):
    for path in "one", "one", "two":
        vm.put("/vsock", guest_cid=7, uds_path=path)
    assert sorted(os.listdir(vm.directory)) == ["api", "two"]


def test_it_needs_a_socket_of_its_own(vm):
    assert "--api-sock" in refusal(mayfly("firecracker"))
    assert "in use" in refusal(mayfly("firecracker", "--api-sock", vm.directory / "api"))
    assert vm.get("/")["id"] == "anonymous-instance"
