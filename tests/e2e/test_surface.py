"""`mayfly surface`, held against evidence that does not come from tools/surface."""

import json
import platform
import re
import struct
from collections import defaultdict

import pytest
from bare_metal import EMULATED, Ask, Told, make_disks, started
from harness import BUILD, ROOT, mayfly, refusal
from test_confinement import MONITOR, PROGRAMS, probe, system_call_numbers, tool

THREADS = ["vcpu", "control"]

# Linux lets its probes' trampolines make these two past any filter. From elsewhere they do nothing.
UNFILTERABLE = {"335", "336"} if platform.machine() == "x86_64" else set()


@pytest.fixture(scope="module")
def surface():
    return json.loads(mayfly("surface", "--json").stdout)


def rules_of(surface, thread):
    return [rule for rule in surface["rules"] if thread in rule["threads"]]


def values_of(macros, directory):
    """Asks the compiler."""
    headers = [
        "stdio.h",
        "linux/futex.h",
        "linux/kvm.h",
        "linux/kvm_para.h",
        "sys/epoll.h",
        "sys/socket.h",
    ]
    source = "".join(f"#include <{header}>\n" for header in headers)
    prints = "".join(f'printf("%lu\\n", (unsigned long){macro});' for macro in macros)
    tool("gcc", "-xc", "-", "-o", directory / "values", input=f"{source}int main() {{{prints}}}")
    return dict(zip(macros, map(int, tool(directory / "values").split()), strict=True))


def test_it_keeps_to_its_budget(surface):
    assert len(surface["syscalls"]) <= 14 and surface["core_lines"] < 5000
    assert sorted(surface["syscalls"]) == sorted({rule["syscall"] for rule in surface["rules"]})
    assert surface["ioctls"] == [r["only"] for r in surface["rules"] if r["syscall"] == "ioctl"]
    assert all(rule["reason"] for rule in surface["rules"])


def test_the_text_says_what_the_json_does(surface):
    done = mayfly("surface")
    text = done.stdout.decode()
    assert done.returncode == 0 and f"may make {len(surface['syscalls'])} system calls" in text
    assert re.search(rf"{surface['core_lines']} +the trusted core", text)
    assert re.search(rf"{surface['library_lines']} +the library", text)
    for rule in surface["rules"]:
        threads = rule["threads"][0] if len(rule["threads"]) == 1 else "both"
        assert re.search(rf"{rule['syscall']} +{rule['only'] or ''} +{threads} ", text)
    for device in surface["devices"]:
        assert re.search(rf"{device['name']} +{device['address']:#x}", text)
        for row in device["registers"]:
            assert re.search(rf"{row['offset']:#05x} {row['access']} +{row['name']}\n", text)
    assert all(name in text for name in [*surface["in_kernel"], *surface["not_counted"]])


def test_a_stray_argument_is_refused():
    assert '"json"' in refusal(mayfly("surface", "json"))


# --- System calls ---


def shipped_filter(thread):
    """The BPF program, out of the monitor's own bytes."""
    symbols = tool("nm", "--print-size", MONITOR)
    address, size = (
        int(n, 16) for n in re.search(rf"(\w+) (\w+) r {thread}_filter", symbols).groups()
    )
    section = re.search(r"\.rodata +\w+ +(\w+) (\w+)", tool("readelf", "-SW", MONITOR))
    offset = address - int(section[1], 16) + int(section[2], 16)
    return list(struct.iter_unpack("HBBI", MONITOR.read_bytes()[offset : offset + size]))


def ways_to_be_allowed(program, at=0, loaded=None, known=None):
    """Walks every path. Gives, for each that allows, the words of seccomp_data that it pins."""
    load, equal, greater, at_least, finish, allow = 0x20, 0x15, 0x25, 0x35, 0x06, 0x7FFF0000
    refusals = {0x00030000, 0x80000000}  # a signal, and death
    known = known or {}
    code, if_true, if_false, value = program[at]
    if code == finish:
        assert value == allow or value in refusals
        return [known] if value == allow else []
    if code == load:
        return ways_to_be_allowed(program, at + 1, value, known)
    assert code in {equal, greater, at_least}
    pinned = known | {loaded: value} if code == equal else known
    return [
        *ways_to_be_allowed(program, at + 1 + if_true, loaded, pinned),
        *ways_to_be_allowed(program, at + 1 + if_false, loaded, known),
    ]


@pytest.mark.parametrize("thread", THREADS)
def test_the_shipped_bpf_allows_exactly_what_is_listed(surface, thread, tmp_path):
    number, architecture, low_halves = 0, 4, range(16, 64, 8)
    names = {value: name for name, value in system_call_numbers().items()}
    allowed = defaultdict(set)
    for way in ways_to_be_allowed(shipped_filter(thread)):
        assert architecture in way
        allowed[names[way[number]]].add(tuple(way[word] for word in low_halves if word in way))

    rules = rules_of(surface, thread)
    assert set(allowed) == {rule["syscall"] for rule in rules}
    named = [rule for rule in rules if re.fullmatch("[A-Z_0-9]+", rule["only"] or "")]
    values = values_of([rule["only"] for rule in named], tmp_path)
    for call in {rule["syscall"] for rule in named}:
        assert allowed[call] == {(values[r["only"]],) for r in named if r["syscall"] == call}


@pytest.mark.parametrize("thread", THREADS)
def test_the_kernel_refuses_every_other_number(surface, thread):
    """The probe's arguments are nonsense, which most rules with a condition refuse."""
    outcomes, numbers = probe("numbers", thread), system_call_numbers()
    assert len(outcomes) == 1024
    passed = {n for n, outcome in outcomes.items() if outcome != f"violation {n}"} - UNFILTERABLE
    rules = rules_of(surface, thread)
    assert {outcomes[n] for n in passed} == {"allowed"}
    assert passed <= {str(numbers[rule["syscall"]]) for rule in rules}
    assert passed >= {str(numbers[rule["syscall"]]) for rule in rules if not rule["only"]}


# --- Devices ---


def test_the_registers_listed_are_those_that_answer(surface):
    listed = {
        device["address"] + row["offset"]: row["access"]
        for device in surface["devices"]
        for row in device["registers"]
    }
    configurations = [
        device["address"] + 0x100 for device in surface["devices"] if device["queues"]
    ]
    answering = {}
    for line in tool(PROGRAMS / "registers").splitlines():
        address, access = int(line.split()[0], 16), line.split()[1]
        address = next((start for start in configurations if 0 <= address - start < 16), address)
        assert answering.setdefault(address, access) == access
    assert answering == listed


@pytest.fixture(scope="module")
def census():
    """On the emulated host, whose KVM would offer nesting if the monitor let it."""
    if platform.machine() != "x86_64":
        pytest.skip("the census is an x86-64 program")
    with (
        open(PROGRAMS / "census", "rb") as guest,
        started(EMULATED, Ask.BOOT, [guest], disks=make_disks()) as monitor,
    ):
        console = monitor.expect(Told.GUEST_HALTED).console
    found = defaultdict(set)
    for kind, value in map(str.split, console.splitlines()):
        found[kind].add(int(value, 16))
    assert "end" in found, console
    return found


def test_a_guest_finds_the_devices_listed_and_no_other(surface, census):
    listed = {"memory": {device["address"] for device in surface["devices"]}, "ports": set()}
    for kind, numbers in re.findall(
        r"(memory|ports)((?: 0x\w+)+)", " ".join(surface["in_kernel"].values())
    ):
        listed[kind] |= {int(number, 16) for number in numbers.split()}
    assert (census["memory"], census["port"]) == (listed["memory"], listed["ports"])


def test_a_guest_is_offered_the_features_listed_and_no_nesting_or_pmu(surface, census, tmp_path):
    features = [name for name in surface["in_kernel"] if name.startswith("KVM_FEATURE_")]
    assert census["paravirtual"] == {
        sum(1 << bit for bit in values_of(features, tmp_path).values())
    }
    assert census["vmx"] == census["svm"] == census["intel-pmu"] == census["amd-pmu"] == {0}


# --- Lines ---


def lines_of_code(path):
    def blank_comments(token):
        return "\n" * token[0].count("\n") if token[0].startswith("/") else token[0]

    tokens = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/\*.*?\*/|//[^\n]*"""
    code = re.sub(tokens, blank_comments, (ROOT / path).read_text(), flags=re.DOTALL)
    return sum(1 for line in code.splitlines() if line.strip())


@pytest.mark.parametrize("part", ["core", "library"])
def test_a_second_count_agrees(surface, part):
    files = surface[f"{part}_files"]
    assert files == {path: lines_of_code(path) for path in files}
    assert surface[f"{part}_lines"] == sum(files.values())


def test_the_core_is_every_file_that_the_monitor_was_made_from(surface):
    """By the monitor's own debugging information, and by following the #include lines."""
    units = tool("readelf", "--debug-dump=info", "--dwarf-depth=1", MONITOR)
    compiled = set(re.findall(r"DW_AT_name .* (\S+\.c)$", units, re.MULTILINE))
    sources = {path for path in compiled if (ROOT / path).exists()}
    assert sources == {path for path in surface["core_files"] if path.endswith(".c")}
    for path in surface["core_files"]:
        for header in re.findall(r'#include "(.*)"', (ROOT / path).read_text()):
            counted = any(other.endswith(f"/{header}") for other in surface["core_files"])
            assert counted or header == "filters.h"


def test_every_function_is_counted_or_is_said_not_to_be(surface):
    def functions(*files):
        return set(re.findall(r" [TW] ([^_\s]\S*)", tool("nm", "--defined-only", *files)))

    sources = [path for path in surface["core_files"] if path.endswith(".c")]
    ours = functions(*(BUILD / "obj/musl" / f"{path[:-1]}o" for path in sources))
    theirs = {name for names in surface["not_counted"].values() for name in names}
    assert functions(MONITOR) - ours == theirs


def test_the_librarys_count_has_every_file_that_receives(surface):
    sources = [*ROOT.glob("vmm/lib/*.c"), *ROOT.glob("vmm/proto/*.c")]
    pattern = re.compile(r"\b(recv|recvmsg|channel_\w*receive|tree_receive)\(")
    receiving = {
        str(path.relative_to(ROOT)) for path in sources if pattern.search(path.read_text())
    }
    assert receiving and receiving <= set(surface["library_files"])
