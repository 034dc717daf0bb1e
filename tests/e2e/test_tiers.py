"""Choosing a tier, and what is peculiar to gVisor and containers."""

import errno
import json
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    LIBEXEC,
    MAYFLY,
    MIB,
    PATIENCE,
    mayfly,
    on_a_real_host,
    output,
    refusal,
    result,
    run,
    shell,
    start,
    wait_until,
)
from image_archives import file, hard_link, oci_archive, symlink, tar
from libmayfly import Sandbox, failure
from processes import descendants, is_running

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0, reason="the gvisor and container tiers need root"
)

NUMBERS = {"gvisor": 2, "container": 3}
FIRST_ID = 0x70000000
BUSYBOX = [
    file("bin/busybox", Path(shutil.which("busybox")).read_bytes(), mode=0o755),
    *(symlink(f"bin/{name}", "busybox") for name in ("sh", "stat", "cat", "true")),
]

on_both = pytest.mark.parametrize("tier", NUMBERS)


def findings(**env):
    """With no image, the doctor starts no sandbox."""
    return json.loads(
        mayfly(
            "doctor",
            "--json",
            env={"MAYFLY_DATA_DIR": os.environ["MAYFLY_DATA_DIR"] + "/none", **env},
        ).stdout
    )


def load(name, *members):
    done = mayfly("image", "import", name, "-", input=oci_archive([tar(*BUSYBOX, *members)]))
    assert done.returncode == 0, done.stderr


def script_at(path, text):
    path.write_text("#!/bin/sh\n" + text)
    path.chmod(0o755)
    return path


# --- Choosing ---


@pytest.mark.parametrize(
    ("word", "isolation"), [("gVisor", "gvisor"), (" CONTAINER ", "container")]
)
def test_the_result_says_what_ran(word, isolation):
    assert result("--tier", word, "true")["isolation"] == isolation


def test_the_flag_outranks_the_variable_and_a_bad_word_is_refused():
    env = {"MAYFLY_TIER": "container"}
    assert result("true", env=env)["isolation"] == "container"
    assert result("--tier", "gvisor", "true", env=env)["isolation"] == "gvisor"
    assert "MAYFLY_TIER" in refusal(run("true", env={"MAYFLY_TIER": "jail"}))
    assert "microvm, gvisor" in refusal(run("--tier", "jail", "true"))
    assert "low or high" in refusal(run("--risk", "some", "true"))


def test_a_risk_is_met_or_refused_whatever_the_environment_says():
    env = {"MAYFLY_TIER": "container", "MAYFLY_ACCEL": "emulated"}
    kvm = findings()["kvm"]
    assert result("--risk", "low", "true", env=env)["isolation"] == (
        "kvm" if kvm["ok"] else "gvisor"
    )
    if kvm["ok"]:
        assert result("--risk", "high", "true", env=env)["isolation"] == "kvm"
    else:
        assert kvm["detail"] in refusal(run("--risk", "high", "true", env=env))
        line = refusal(run("--risk", "low", "true", env=env | {"MAYFLY_RUNSC": "absent"}))
        assert "absent" in line and kvm["detail"] in line


@pytest.mark.parametrize(
    "flags",
    [
        "--risk high --tier gvisor",
        "--risk high --tier wasm",
        "--risk low --tier container",
        "--risk high --accel emulated",
        "--risk low --tier microvm --accel emulated",
    ],
)
def test_what_is_too_weak_for_the_risk_is_refused(flags):
    assert "too weak" in refusal(run(*flags.split(), "true"))


@pytest.mark.parametrize(
    ("tier", "variable"), [("gvisor", "MAYFLY_RUNSC"), ("container", "MAYFLY_RUNC")]
)
def test_a_missing_or_broken_runtime_is_an_error_and_the_doctor_knows(tier, variable, tmp_path):
    line = refusal(run("--tier", tier, "true", env={variable: "/no/such"}))
    missing = findings(**{variable: "/no/such"})[tier]
    assert findings()[tier]["ok"] and not missing["ok"] and missing["detail"] in line
    broken = script_at(tmp_path / "broken", "echo out of order >&2; exit 1")
    assert "out of order" in refusal(run("--tier", tier, "true", env={variable: broken}))


def test_another_user_is_told_that_it_needs_root():
    with open(MAYFLY) as program:
        argv = [
            f"/proc/self/fd/{program.fileno()}",
            "run",
            "--tier",
            "gvisor",
            "--image",
            "x",
            "true",
        ]
        done = subprocess.run(argv, user=65534, pass_fds=[program.fileno()], capture_output=True)
    assert "needs root" in refusal(done)


@on_both
def test_a_feature_that_it_lacks_is_an_error_and_no_more(tier):
    with Sandbox(tier=NUMBERS[tier]) as box:
        for code, message in (failure(box.fork), failure(box.save, "name")):
            assert code == errno.ENOTSUP and f"the {tier} tier cannot" in message
        assert box.output("echo", "on") == "on\n"
    assert failure(Sandbox, tier=NUMBERS[tier], snapshot="name")[0] == errno.ENOTSUP


# --- Limits ---


def test_a_limit_that_the_runtime_passes_over_is_an_error(tmp_path):
    lax = script_at(tmp_path / "lax", 'exec runsc --ignore-cgroups "$@"')
    assert "cannot enforce" in refusal(run("--tier", "gvisor", "true", env={"MAYFLY_RUNSC": lax}))


def test_memory_that_init_cannot_see_meets_the_hosts_limit():
    """gVisor keeps a pipe's bytes in its own heap."""
    hog = """if True:
        import fcntl, os
        while True:
            end = os.pipe()[1]
            os.write(end, bytes(fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 1 << 20)))"""
    found = result("--tier", "gvisor", "-m", "64m", "python3", "-c", hog)
    assert (found["status"], found["exit_code"]) == ("oom", 137) and "all of it" in found["message"]


@pytest.mark.parametrize("disguise", ["libc.prctl(15, b'VmRSS:0')", "os.setgroups(range(999))"])
def test_a_hog_cannot_hide_from_init(disguise):
    hog = f"import ctypes, os, time; libc = ctypes.CDLL(None); {disguise}; "
    hog += "x = b'x' * (100 << 20); time.sleep(1000)"
    found = result("--tier", "gvisor", "-m", "64m", "python3", "-c", hog)
    assert found["status"] == "oom" and "all of it" not in found["message"]


@on_both
def test_a_descriptors_signal_cannot_stop_init(tier):
    script = """if True:
        import contextlib, fcntl, os
        source, sink = os.pipe()
        with contextlib.suppress(OSError):
            fcntl.fcntl(source, fcntl.F_SETOWN, 1)
            fcntl.fcntl(source, fcntl.F_SETSIG, 19)
            fcntl.fcntl(source, fcntl.F_SETFL, os.O_ASYNC)
            os.write(sink, b"x")
        print("on")"""
    assert output("--tier", tier, "python3", "-c", script) == "on\n"


def test_a_containers_tcp_buffers_are_limited():
    script = """if True:
        import socket
        server, held, ends = socket.create_server(("127.0.0.1", 0)), 0, []
        for _ in range(60):
            ends += [socket.create_connection(server.getsockname()), server.accept()[0]]
            ends[-1].setblocking(False)
            try:
                while True: held += ends[-1].send(bytes(1 << 16))
            except BlockingIOError: pass
        print(held)"""
    found = result("--tier", "container", "-m", "64m", "python3", "-c", script)
    assert found["status"] == "oom" or int(found["stdout"]) < 64 * MIB


def test_a_container_is_held_to_its_processors():
    spin = "(while :; do :; done) & (while :; do :; done) & while :; do :; done"
    found = result("--tier", "container", "--timeout", "2s", "sh", "-c", spin)
    assert found["status"] == "timeout" and 0 < found["cpu_ms"] < found["wall_ms"] + 300


@pytest.mark.parametrize("runtime", ["runc", "crun", "runsc"])
def test_limits_hold_on_a_host_with_version_2_of_cgroups(runtime, tmp_path):
    if os.environ["MAYFLY_ACCEL"] == "kvm" and not Path("/sys/fs/cgroup/cgroup.procs").exists():
        pytest.skip("this host has version 1, and needs no emulated one")
    load("small")
    shutil.copy(Path(os.environ["MAYFLY_DATA_DIR"], "images/small.img"), tmp_path)
    tier = "gvisor" if runtime == "runsc" else "container"
    hog = "read -r go; x=x; while :; do x=$x$x; done"
    script = f"""
        mkdir images; mv small.img images; mkfifo /dev/shm/go-$$
        export MAYFLY_DATA_DIR=$PWD MAYFLY_RUNC={runtime}
        {MAYFLY} run --tier {tier} --image small --json \\
            --timeout 0 -m 64m --pids 9 sh -c '{hog}' hog-$$ </dev/shm/go-$$ &
        exec 3>/dev/shm/go-$$; rm /dev/shm/go-$$
        if [ {tier} = container ]; then
            until hog=$(pgrep -f "^sh -c read .* hog-$$"); do kill -0 $! || exit; sleep 0.2; done
            own=/sys/fs/cgroup$(sed -n s/^0:://p /proc/$hog/cgroup)
            mkdir $own/deeper 2>refusal
            cat $own/../../cgroup.max.descendants >most
        fi
        exec 3>&-; wait
        while ls -d /sys/fs/cgroup/mayfly-oci-* >/dev/null 2>&1; do sleep 0.1; done"""
    done = on_a_real_host("env", "LC_ALL=C", "sh", "-c", script, cwd=tmp_path)
    assert json.loads(done.stdout)["status"] == "oom" and done.returncode == 0, done.stdout
    if tier == "container":  # its init has the cgroup, and must not fill the host with more
        assert os.strerror(errno.EAGAIN) in (tmp_path / "refusal").read_text()
        assert (tmp_path / "most").read_text() == "16384\n"


# --- What a container is given ---


def test_a_container_is_nobody_on_the_host_and_has_nothing_of_it():
    script = "cat /proc/self/uid_map; ls /sys/class/net; cut -d' ' -f2,3 /proc/mounts"
    mapping, device, *mounts = shell(script, "--tier", "container").splitlines()
    assert (mapping.split()[:2], device) == (["0", str(FIRST_ID)], "lo")
    elsewhere = [m for m in mounts if not m.startswith(("/proc", "/sys", "/dev"))]
    assert elsewhere == ["/ overlay"]
    assert (
        shell("find / -xdev -type s; ls -A /run/lock; ls -d /.m* || true", "--tier", "container")
        == ""
    )


def test_gvisor_leaves_raw_sockets_to_init():
    script = "grep -h -E 'Cap(Prm|Bnd)' /proc/1/status /proc/self/status"
    masks = [int(mask, 16) for mask in shell(script, "--tier", "gvisor").split()[1::2]]
    net_raw = 1 << 13
    assert [bool(mask & net_raw) for mask in masks] == [True, False, False, False]


def test_a_container_has_few_capabilities_and_system_calls():
    script = """if True:
        import ctypes, socket
        status = dict(line.split(":\\t") for line in open("/proc/self/status") if ":\\t" in line)
        print(*(status[name].strip() for name in ("CapEff", "CapBnd", "Seccomp")))
        libc = ctypes.CDLL(None, use_errno=True)
        io_uring_setup, fsopen, clone3 = 425, 430, 435
        for number in (io_uring_setup, fsopen, clone3):
            print(libc.syscall(number, 0, 0), ctypes.get_errno())
        print(libc.unshare(0x10000000), ctypes.get_errno())
        for family in (socket.AF_VSOCK, socket.AF_PACKET, socket.AF_ALG):
            print(libc.socket(family, socket.SOCK_DGRAM, 0), ctypes.get_errno())
        SOCK_PACKET = 10
        for kind, protocol in ((SOCK_PACKET, 0), (socket.SOCK_STREAM, socket.IPPROTO_MPTCP)):
            print(libc.socket(socket.AF_INET, kind, protocol), ctypes.get_errno())"""
    held, *attempts = output("--tier", "container", "python3", "-c", script).splitlines()
    assert held == "00000000a00425fb 00000000a00425fb 2"
    init = shell("grep -E 'CapPrm|Seccomp:' /proc/1/status", "--tier", "container").split()
    assert init[1::2] == ["00000000a00435fb", "2"]
    assert attempts == [f"-1 {errno.ENOSYS}"] * 9


# --- Images ---


@on_both
def test_an_image_is_unpacked_as_it_was_packed(tier):
    capability = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0).decode()
    load(
        "odd",
        file("odd/setuid", "x" * 5000, mode=0o4711, uid=70000, gid=5, mtime=86400),
        hard_link("odd/twin", "odd/setuid"),
        file("odd/able", "y" * 4096, pax_headers={"SCHILY.xattr.security.capability": capability}),
        symlink("proc", "/etc"),
        file("dev", "not a directory"),
    )
    script = "stat -c '%a %u %g %h %s %Y' /odd/twin; cat /odd/setuid /odd/able; test -d /proc/self"
    seen = shell(script, "--tier", tier, "--image", "odd")
    assert seen == "4711 70000 5 2 5000 86400\n" + "x" * 5000 + "y" * 4096
    trees = Path(os.environ["MAYFLY_CACHE_DIR"], "templates/.trees")
    able = next(trees.glob("*/root/odd/able"))
    assert os.getxattr(able, "security.capability") == capability.encode()
    assert (able.stat().st_uid, trees.stat().st_mode & 0o77) == (FIRST_ID, 0)


def test_a_damaged_image_is_refused_and_leaves_nothing(home, tmp_path):
    load("rotten", file("a-name", "text"))
    image = home / "data/images/rotten.img"
    image.write_bytes(image.read_bytes().replace(b"a-name", b"../../"))
    done = run(
        "--tier", "container", "--image", "rotten", "true", env={"MAYFLY_CACHE_DIR": tmp_path}
    )
    assert "damaged" in refusal(done) and not list(tmp_path.glob("*/.trees/*"))


def test_an_image_whose_root_is_no_directory_never_enters_the_cache(home, tmp_path):
    load("rootless")
    image = home / "data/images/rootless.img"
    data = bytearray(image.read_bytes())
    root, inodes = struct.unpack_from("<H24xI", data, 1024 + 14)
    struct.pack_into("<H", data, 4096 * inodes + 32 * root + 4, 0o010644)
    image.write_bytes(data)
    done = run(
        "--tier", "gvisor", "--image", "rootless", "true", env={"MAYFLY_CACHE_DIR": tmp_path}
    )
    assert "damaged" in refusal(done) and not list(tmp_path.glob("*/.trees/*"))


def test_old_trees_make_room_unless_they_are_in_use(home, tmp_path):
    load("aging", file("mark", "kept"))
    env, flags = {"MAYFLY_CACHE_DIR": tmp_path}, ["--tier", "container", "--image", "aging"]
    script = "echo up; read -r line; cat /mark"
    with start("run", "--timeout", "0", *flags, "sh", "-c", script, env=env, stdin=-1) as first:
        assert first.stdout.readline() == b"up\n"
        [used] = tmp_path.glob("*/.trees/*")
        for age in range(10):
            (used.parent / f"old-{age}").mkdir()
            os.utime(used.parent / f"old-{age}", (100 + age, 100 + age))
        os.utime(used, (1, 1))
        os.utime(home / "data/images/aging.img")
        output(*flags, "true", env=env)
        assert first.communicate(b"\n", PATIENCE)[0] == b"kept"
    old = sorted(tree.name for tree in used.parent.glob("old-*"))
    assert old == [f"old-{age}" for age in range(3, 10)]


# --- Ending ---


def cgroups_of(pid):
    try:
        return Path(f"/proc/{pid}/cgroup").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


@on_both
@pytest.mark.parametrize("victim", ["caller", "monitor"])
def test_nothing_outlives_its_caller_or_its_monitor(tier, victim):
    script = "echo up; read -r line"
    flags = ["--tier", tier, "--timeout", "0", "--disk", "32m"]
    with start("run", *flags, "sh", "-c", script, stdin=-1) as caller:
        assert caller.stdout.readline() == b"up\n"
        family = descendants(caller.pid)
        assert Path(f"/proc/{family[0]}/exe").resolve() == (LIBEXEC / "mayfly-oci").resolve()
        memberships = "".join(map(cgroups_of, family))
        name = memberships.partition("mayfly-oci-")[2][:16]
        cgroups = list(Path("/sys/fs/cgroup").rglob(f"mayfly-oci-{name}"))
        assert cgroups and name not in Path("/proc/mounts").read_text()
        os.kill(caller.pid if victim == "caller" else family[1], signal.SIGKILL)
        assert caller.wait(PATIENCE) == (-signal.SIGKILL if victim == "caller" else 125)
    wait_until(lambda: not any(map(is_running, family)) and not any(c.exists() for c in cgroups))


def test_a_start_that_is_stuck_ends_with_its_caller(tmp_path):
    stuck = script_at(tmp_path / "stuck", f"touch {tmp_path}/begun; sleep 1000")
    with start("run", "--tier", "container", "true", env={"MAYFLY_RUNC": stuck}) as caller:
        wait_until((tmp_path / "begun").exists)
        family = descendants(caller.pid)
        caller.kill()
    began = time.monotonic()
    wait_until(lambda: not any(map(is_running, family)))
    assert time.monotonic() - began < 100, "they waited for the runtime's own time limit"


@on_both
def test_sandboxes_that_come_and_go_leave_no_descriptor(tier):
    def cycle():
        with Sandbox(tier=NUMBERS[tier], memory_bytes=64 * MIB) as box:
            box.output("true")

    def descriptors():
        return set(os.listdir("/proc/self/fd"))

    before = len(descriptors())
    for _ in range(3):
        cycle()
    wait_until(lambda: len(descriptors()) <= before)
