"""The machine that a payload finds: its shapes, what works in it, and what is not there."""

import time

import pytest
from harness import output, run, shell

REAL_PYTHON = """
import asyncio, multiprocessing, socket, sqlite3, ssl, subprocess, threading

def exchange(family, address):
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        client.connect(server.getsockname())
        thread = threading.Thread(target=client.sendall, args=[b"ok"])
        thread.start()
        print(server.accept()[0].recv(2).decode())
        thread.join()

async def child():
    process = await asyncio.create_subprocess_exec("echo", "async", stdout=subprocess.PIPE)
    print((await process.communicate())[0].decode().strip())

exchange(socket.AF_INET, ("localhost", 0))
exchange(socket.AF_INET6, ("::1", 0))
exchange(socket.AF_UNIX, "/tmp/socket")
asyncio.run(child())
with multiprocessing.Pool(2) as pool:
    print(sum(pool.map(abs, [-1, -2])))
database = sqlite3.connect("/tmp/database")
database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (42)")
print(*database.execute("select x from t").fetchone())
print(socket.gethostbyname(socket.gethostname()))
"""


def test_real_python_works():
    lines = output("python3", "-c", REAL_PYTHON).split()
    assert lines == ["ok", "ok", "ok", "async", "3", "42", "127.0.0.1"]


def test_bash_and_the_usual_files_work():
    script = """
        diff <(echo a) /dev/stdin <<<a && head -c 8 /dev/urandom | wc -c
        echo x >/dev/full || echo full
        echo shared >/dev/shm/f && cat /dev/shm/f
        mv /usr/share/doc /doc && echo moved
        git init -q /r && curl -s file:///etc/hostname && ps -o comm= -p 1"""
    assert output("bash", "-c", script).split() == "8 full shared moved mayfly init".split()


@pytest.mark.parametrize("flags", [[], ["--cpus", "2"]])
def test_the_kernel_has_no_complaint_about_its_machine(flags):
    assert "cut here" not in output(*flags, "dmesg")


def test_a_payload_inherits_three_descriptors():
    assert shell("ls /proc/$$/fd; true").split() == ["0", "1", "2"]


def test_an_idle_guest_takes_no_ticks():
    count = "grep -E 'LOC:|arch_timer' /proc/interrupts"
    before, after = shell(f"{count}; sleep 4; {count}").splitlines()
    busy_before, busy_after = shell(f"{count}; sleep 0; {count}").splitlines()
    ticks = [int(line.split()[1]) for line in (before, after, busy_before, busy_after)]
    assert ticks[1] - ticks[0] < 100 + 3 * (ticks[3] - ticks[2])


def test_orphans_are_reaped():
    script = "p=$(sh -c 'true & echo $!'); while test -e /proc/$p; do sleep 0.05; done; echo gone"
    assert shell(script) == "gone\n"


@pytest.mark.parametrize("cpus", [2, 8])
def test_every_processor_runs(cpus):
    where = "cut -d' ' -f39 /proc/self/stat"
    script = f"nproc; for cpu in $(seq 0 {cpus - 1}); do taskset -c $cpu {where}; done"
    assert shell(script, "--cpus", str(cpus)).split() == [str(n) for n in [cpus, *range(cpus)]]


@pytest.mark.parametrize("mib", [64, 5120])
def test_the_guest_has_the_memory_asked_for(mib):
    script = "head -c 9M /dev/urandom | tee /f | cksum; cksum </f; grep MemTotal /proc/meminfo"
    before, after, total = shell(script, "-m", f"{mib}m").splitlines()
    assert before == after
    assert 0.96 * mib - 28 < int(total.split()[1]) / 1024 < mib


def test_the_only_devices_are_block_vsock_and_serial():
    script = "cat /sys/bus/virtio/devices/*/device; ls /sys/firmware /sys/bus/platform/devices"
    found = shell(script).split()
    assert found[:2] == ["0x0013", "0x0002"] and "devicetree" in found and "acpi" not in found
    kinds = {name.split(".")[1] for name in found if name.startswith("d000")}
    assert kinds == {"serial", "virtio"}


def test_the_guest_sees_nothing_of_the_host(tmp_path):
    (tmp_path / "file").write_text("on the host")
    script = f"test ! -e {tmp_path}; cat /proc/cmdline /proc/self/environ /proc/mounts; pwd"
    seen = shell(script, env={"HOST_SECRET": "hunter2"}, cwd=tmp_path)
    assert "hunter2" not in seen and "MAYFLY_DATA" not in seen and str(tmp_path) not in seen


def test_the_guest_has_no_network():
    script = "tail -n +3 /proc/net/dev | cut -d: -f1; tail -n +2 /proc/net/route"
    assert shell(script).split() == ["lo"]


def test_a_payload_cannot_call_the_host_or_init():
    script = """if True:
        import socket
        for cid in (1, 2, 3):
            try: socket.socket(socket.AF_VSOCK).connect((cid, 1))
            except OSError: print("refused")"""
    assert output("python3", "-c", script).split() == ["refused"] * 3


@pytest.mark.parametrize("flags", [[], ["--cold"]])
def test_the_clock_is_right(flags):
    output("true")
    time.sleep(1.5)
    before = time.time()
    told = float(output(*flags, "date", "+%s.%N"))
    assert before <= told <= time.time() + 0.5


def test_clones_share_no_files_and_no_random_numbers():
    script = """test ! -e /mark; touch /mark; od -An -N16 -x /dev/urandom
        cat /proc/sys/kernel/random/boot_id; grep stack /proc/self/maps"""
    lines = [line for _ in range(4) for line in shell(script).splitlines()]
    assert len(set(lines)) == len(lines) == 12


def test_the_image_is_never_written(home):
    image = home / "data/images/default.img"
    before = image.stat().st_mtime_ns
    assert run("sh", "-c", "echo x >>/etc/passwd && sync").returncode == 0
    assert image.stat().st_mtime_ns == before
    assert not output("cat", "/etc/passwd").endswith("x\n")
