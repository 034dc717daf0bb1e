"""The walls round the monitor: each by itself with a probe behind it, then a real monitor's."""

import ctypes
import errno
import json
import os
import platform
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    LIBEXEC,
    MAYFLY,
    MIB,
    PATIENCE,
    ROOT,
    mayfly,
    on_a_real_host,
    parts_with,
    refusal,
    run,
)

PROGRAMS = BUILD / "tests/confinement"
MONITOR = LIBEXEC / "mayfly-vmm"
NAMESPACES, LANDLOCK = 1, 2
NEVER = 99

# Each act: the call at which the filters stop it, whether namespaces do, and the first version of
# Landlock that does. docs/security.md has the same table in words.
ACTS = {
    "read_a_file": ("openat", True, 1),
    "write_a_template": ("openat", True, 1),
    "reopen_a_template_for_writing": ("openat", True, 1),
    "create_a_file": ("openat", True, 1),
    "list_a_directory": ("openat", True, 1),
    "change_a_mode": ("fchmodat", True, NEVER),
    "connect_by_tcp": ("socket", True, 4),
    "connect_by_udp": ("socket", True, NEVER),
    "connect_to_a_named_socket": ("socket", True, NEVER),
    "connect_to_an_abstract_socket": ("socket", True, 6),
    "run_a_program": ("execve", True, 1),
    "trace_a_sibling": ("ptrace", True, 1),
    "read_a_siblings_memory": ("process_vm_readv", True, 1),
    "attach_shared_memory": ("shmat", True, NEVER),
    "signal_a_sibling": ("kill", False, 6),
    "kick_a_siblings_thread": ("tgkill", False, 6),
    "fork_itself": ("clone", False, NEVER),
    "wake_a_shared_futex": ("futex", False, NEVER),
    "make_memory_executable": ("mprotect", False, NEVER),
    "map_executable_memory": ("mmap", False, NEVER),
    "become_dumpable": ("prctl", False, NEVER),
    "hoard_descriptors": ("dup3", False, NEVER),
    "close_the_lifeline": ("close", False, NEVER),
    "close_the_lifeline_in_disguise": ("close", False, NEVER),
    "mute_the_lifeline": ("fcntl", False, NEVER),
    "mute_the_lifeline_by_ioctl": ("ioctl", False, NEVER),
    "map_memory_into_the_guest": ("ioctl", False, NEVER),
    "add_a_vcpu": ("ioctl", False, NEVER),
}
STOPPED_BY_LIMITS = {"outgrow_a_disk": errno.EFBIG, "hoard_descriptors": errno.EBADF}
OTHER_ABIS = ["call_as_i386", "call_as_x32"] if platform.machine() == "x86_64" else []


def tool(*command, **options):
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE, **options
    ).stdout


def system_call_numbers():
    macros = tool("gcc", "-dM", "-E", "-", input="#include <asm/unistd.h>")
    rows = re.findall(r"#define __NR(?:3264)?_(\w+) (\d+)\n", macros)
    return {name: int(number) for name, number in rows}


def outcomes_in(text):
    return dict(line.split(" ", 1) for line in text.splitlines())


def probe(*arguments, without=()):
    command = [PROGRAMS / "without", *without, "--", PROGRAMS / "probe", *arguments]
    return outcomes_in(tool(*command, stdin=subprocess.DEVNULL))


def watch_on_the_emulated_host(script):
    """The scripts change their host's settings, so they stay off this one even if it has KVM."""
    inside_one = " / 9p " in Path("/proc/mounts").read_text()
    if not inside_one and not (LIBEXEC / "emuhost-qemu").exists():
        pytest.skip("the emulated host is built only for x86-64")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAYFLY_ACCEL", "kvm" if inside_one else "emulated")
        done = on_a_real_host("/usr/bin/python3", "-B", f"tests/confinement/{script}", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def seen():
    return watch_on_the_emulated_host("watch_monitors.py")


@pytest.fixture(params=["root", "user"])
def monitor(request, seen):
    return seen[request.param]


# --- The probe ---


def assert_unconfined(outcomes):
    assert set(outcomes) == {"layers", *ACTS, *STOPPED_BY_LIMITS, *OTHER_ABIS}
    assert {outcomes[act] for act in [*ACTS, *STOPPED_BY_LIMITS]} == {"succeeded"}, outcomes


def assert_jailed(outcomes, landlock_version):
    """Every act that a layer in place claims to stop was refused."""
    layers = int(outcomes["layers"])
    for act, (_, by_namespaces, first_version) in ACTS.items():
        by_landlock = landlock_version >= first_version
        if (layers & NAMESPACES and by_namespaces) or (layers & LANDLOCK and by_landlock):
            assert outcomes[act].startswith("refused"), act
    for act, code in STOPPED_BY_LIMITS.items():
        assert outcomes[act] == f"refused {code}"


def test_unconfined_every_act_succeeds():
    assert_unconfined(probe("acts", "none"))


@pytest.mark.parametrize("walls", ["control", "vcpu", "jail control", "jail vcpu"])
def test_the_filters_stop_each_act_and_say_which_call_it_was(walls):
    outcomes, numbers = probe("acts", walls), system_call_numbers()
    expected = {act: f"violation {numbers[call]}" for act, (call, _, _) in ACTS.items()}
    assert {act: outcomes[act] for act in ACTS} == expected


@pytest.mark.parametrize("act", OTHER_ABIS)
def test_a_call_through_another_abi_is_death(act):
    if probe("acts", "none")[act] != "succeeded":
        pytest.skip("this kernel has no such ABI")
    for walls in "control", "vcpu":
        assert probe("acts", walls)[act] == f"killed {signal.SIGSYS:d}"


@pytest.mark.parametrize(
    "layer, without", [(NAMESPACES, "landlock_create_ruleset"), (LANDLOCK, "unshare")]
)
def test_each_layer_of_the_jail_holds_by_itself(layer, without):
    outcomes = probe("acts", "jail", without=[without])
    if outcomes["layers"] == "0":
        pytest.skip("this host lacks the layer; it is still tested on the emulated host")
    assert int(outcomes["layers"]) == layer
    create_ruleset = system_call_numbers()["landlock_create_ruleset"]
    assert_jailed(outcomes, ctypes.CDLL(None).syscall(create_ruleset, None, 0, 1))


@pytest.mark.parametrize("who", ["root", "user"])
def test_the_jail_holds_with_and_without_root(seen, who):
    tried = {walls: outcomes_in(text) for walls, text in seen["probe"][who].items()}
    assert_unconfined(tried["none"])
    assert {walls: int(outcomes["layers"]) for walls, outcomes in tried.items()} == {
        "none": 0,
        "jail": NAMESPACES | LANDLOCK,
        "no Landlock": NAMESPACES,
        "no user namespaces": NAMESPACES | LANDLOCK if who == "root" else LANDLOCK,
    }
    for walls in "jail", "no Landlock", "no user namespaces":
        assert_jailed(tried[walls], landlock_version=1)


@pytest.mark.parametrize(
    "act", ["read_a_file", "run_a_program", "make_memory_executable", "add_a_vcpu"]
)
def test_a_violation_reaches_the_user_by_name(tmp_path, act):
    blank = b"the name of the stand-in's act goes here"
    program = (PROGRAMS / "probe").read_bytes()
    assert program.count(blank) == 1
    stand_in = program.replace(blank, act.encode().ljust(len(blank), b"\0"))
    settings = parts_with(tmp_path, **{"mayfly-vmm": stand_in})
    (settings["MAYFLY_LIBEXEC_DIR"] / "mayfly-vmm").chmod(0o755)
    line = refusal(run("--cold", "true", env=settings))
    assert f"seccomp killed the monitor for the forbidden system call {ACTS[act][0]} (" in line


# --- A real monitor ---


def mappings(monitor):
    rows = [line.split() for line in monitor["maps"].splitlines()]
    return [
        (*(int(end, 16) for end in row[0].split("-")), row[1], " ".join(row[5:])) for row in rows
    ]


def test_every_thread_is_filtered_and_has_no_privilege(monitor):
    assert len(monitor["threads"]) >= 3
    for thread in monitor["threads"]:
        assert (thread["Seccomp"], thread["NoNewPrivs"]) == ("2", "1")
        assert [int(thread[f"Cap{kind}"], 16) for kind in ["Inh", "Prm", "Eff", "Bnd", "Amb"]] == [
            0
        ] * 5


def test_its_own_user_cannot_look_inside_it(seen):
    assert seen["user"]["reading its owner"]["status"] == 0
    assert "Permission denied" in seen["user"]["reading the monitor"]["stderr"]


def test_it_has_an_empty_root_in_namespaces_of_its_own(monitor):
    [mount] = monitor["mounts"].splitlines()
    assert mount.startswith("empty / tmpfs ro,nosuid,nodev,noexec")
    assert (monitor["root"], monitor["cwd"], monitor["environ"]) == ([], [], "")
    for kind in "user", "mnt", "net", "ipc", "uts", "cgroup":
        assert monitor["namespaces"][kind] != monitor["host's namespaces"][kind]


def test_its_resources_are_limited(monitor):
    rows = re.findall(r"Max (.*?) {2,}(\d+) +(\d+)", monitor["limits"])
    hard = {name: int(most) for name, _, most in rows}
    assert 64 * MIB < hard["file size"] < 65 * MIB
    assert (hard["open files"], hard["stack size"]) == (640, MIB)
    assert hard["core file size"] == hard["locked memory"] == hard["msgqueue size"] == 0


def test_it_has_only_the_descriptors_that_it_needs(monitor):
    modes = {os.O_RDONLY: "r", os.O_WRONLY: "w", os.O_RDWR: "rw"}
    held = [
        (re.sub(r":\[\d+\]|^/.*/|\d+ ", "", target), modes[flags & os.O_ACCMODE])
        for _, target, flags in monitor["descriptors"]
    ]
    assert sorted(held) == [
        ("#(deleted)", "rw"),  # its own scratch disk
        ("anon_inode:[eventpoll]", "rw"),
        *[("anon_inode:kvm-arm-vgic-v3", "rw")] * (platform.machine() == "aarch64"),
        ("anon_inode:kvm-vcpu:0", "rw"),
        ("anon_inode:kvm-vcpu:1", "rw"),
        ("anon_inode:kvm-vm", "rw"),
        ("default.img", "r"),
        ("pipe", "r"),  # the lifeline
        ("socket", "rw"),  # the library's requests
        ("socket", "rw"),  # the running command's stream
    ]


def test_no_memory_is_both_writable_and_executable_and_no_file_is_shared(monitor):
    code = {(mode, os.path.basename(name)) for *_, mode, name in mappings(monitor) if "x" in mode}
    assert code - {("--xp", "[vsyscall]")} == {("r-xp", "mayfly-vmm"), ("r-xp", "[vdso]")}
    shared = {name for *_, mode, name in mappings(monitor) if "s" in mode}
    assert shared == {"anon_inode:kvm-vcpu:0", "anon_inode:kvm-vcpu:1"}


def test_guest_ram_lies_between_guards(monitor):
    below, above = (
        row for row in mappings(monitor) if row[2] == "---p" and row[1] - row[0] >= 32 * MIB
    )
    assert above[0] - below[1] == 64 * MIB
    template = [row for row in mappings(monitor) if "/templates/" in row[3]]
    assert template and all(below[1] <= start < end <= above[0] for start, end, *_ in template)


def test_its_relocations_are_read_only(monitor):
    segment = re.search(r"GNU_RELRO +\S+ (\S+) \S+ \S+ (\S+)", tool("readelf", "-lW", MONITOR))
    base = min(start for start, *_, name in mappings(monitor) if name.endswith("/mayfly-vmm"))
    first = base + int(segment[1], 16)
    last = first + int(segment[2], 16) - 1
    covering = {mode for start, end, mode, _ in mappings(monitor) if start <= last and first < end}
    assert covering == {"r--p"}


def test_being_stopped_and_continued_is_no_violation(monitor):
    assert monitor["after a stop"] == {"status": 0, "stdout": "still here", "stderr": ""}


def test_the_program_is_a_static_pie_with_canaries_and_no_executable_stack():
    headers = tool("readelf", "-hldW", MONITOR)
    assert re.search(r"Type: +DYN", headers) and re.search(r"GNU_STACK .* RW ", headers)
    assert "INTERP" not in headers and "NEEDED" not in headers and "TEXTREL" not in headers
    for function in "buffers_write", "request_receive", "snapshot_restore":
        assert "<__stack_chk_fail" in tool("objdump", f"--disassemble={function}", MONITOR)


# --- Hosts that lack something ---


def test_nothing_runs_without_seccomp(seen):
    done = seen["no seccomp"]
    assert (done["status"], done["stdout"]) == (125, "")
    assert "will not run without its seccomp filter" in done["stderr"]
    assert seen["doctor"]["seccomp"]["status"] == 1


@pytest.mark.parametrize(
    "call, lacking",
    [
        ("acct", set()),
        ("unshare", {"namespaces"}),
        ("mount", {"namespaces"}),
        ("pivot_root", {"namespaces"}),
        ("umount2", {"namespaces"}),
        ("landlock_restrict_self", {"landlock"}),
    ],
)
def test_the_doctor_lists_a_layer_that_is_missing_or_half_built(seen, call, lacking):
    done = seen["doctor"][call]
    findings = json.loads(done["stdout"])
    assert done["status"] == 0
    assert {
        layer for layer in ["seccomp", "namespaces", "landlock"] if not findings[layer]["ok"]
    } == lacking


def test_a_low_limit_on_descriptors_is_raised_or_named(seen):
    assert seen["low soft limit"]["status"] == 0
    assert seen["low hard limit"]["status"] == 125
    assert "raise `ulimit -Hn`" in seen["low hard limit"]["stderr"]


def test_the_doctor_knows_when_qemu_has_no_jail(tmp_path):
    """With no image, the doctor starts no emulated host of its own."""
    runtime = tmp_path / "run"
    settings = os.environ | {"MAYFLY_RUNTIME_DIR": str(runtime), "MAYFLY_DATA_DIR": str(tmp_path)}
    hobbled = [PROGRAMS / "without", "pivot_root", "--"]

    def finding(*prefix):
        command = [*prefix, MAYFLY, "doctor", "--json"]
        done = subprocess.run(command, env=settings, capture_output=True, timeout=PATIENCE)
        return json.loads(done.stdout)["emulator"]

    if not finding()["ok"]:
        pytest.skip(finding()["detail"])
    refused = finding(*hobbled)
    assert not refused["ok"] and "outside a jail (bwrap: pivot_root" in refused["detail"]
    try:
        assert "warning" in tool(
            *hobbled, LIBEXEC / "mayfly-emuhost", runtime, stderr=subprocess.STDOUT
        )
        assert not finding()["ok"] and "is running has QEMU outside a jail" in finding()["detail"]
    finally:
        tool(LIBEXEC / "mayfly-emuhost", "--stop", runtime)
    assert finding()["ok"]


def test_the_doctor_does_not_pass_the_emulated_host_off_as_this_one():
    findings = json.loads(mayfly("doctor", "--json").stdout)
    emulated = not findings["kvm"]["ok"]
    for layer in "seccomp", "namespaces", "landlock", "cgroup":
        assert ("on the emulated host" in findings[layer]["detail"]) == emulated
