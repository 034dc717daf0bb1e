"""What only an arm64 host can show: what its guests are offered, and the state that is theirs."""

import json
import platform
import re
from collections import defaultdict
from pathlib import Path

import pytest
from bare_metal import LOCAL, Ask, Told, make_disks, started
from harness import BUILD, MIB, mayfly, output, refusal, run
from libmayfly import Sandbox

pytestmark = pytest.mark.skipif(
    platform.machine() != "aarch64", reason="these need an arm64 host; see `make test-arm64`"
)


@pytest.fixture(scope="module")
def last_words():
    with (
        open(BUILD / "tests/arm64/census", "rb") as guest,
        started(LOCAL, Ask.BOOT, [guest], disks=make_disks()) as monitor,
    ):
        return monitor.expect(Told.GUEST_HALTED)


@pytest.fixture(scope="module")
def census(last_words):
    found = defaultdict(set)
    for kind, value in map(str.split, last_words.console.splitlines()):
        found[kind].add(int(value, 16))
    assert "end" in found, last_words
    return found


def test_a_guest_finds_the_devices_that_the_surface_lists_and_no_other(census):
    surface = json.loads(mayfly("surface", "--json").stdout)
    in_kernel = re.findall(r"memory (0x\w+)", " ".join(surface["in_kernel"].values()))
    listed = {device["address"] for device in surface["devices"]} | {int(a, 16) for a in in_kernel}
    assert census["memory"] == listed


def test_psci_is_the_only_service_and_there_is_no_pmu(census):
    assert census["psci"] == {1} and census["pmu"] == {0}
    if tuple(map(int, platform.release().split(".")[:2])) < (5, 19):
        pytest.skip("this host's KVM cannot turn its other hypercalls off")
    assert census["entropy"] == census["stolen-time"] == census["host-clock"] == {0}


@pytest.mark.parametrize(
    ("feature", "on_the_host"),
    [("sve", "sve"), ("sme", "sme"), ("mte", "mte"), ("pointer-authentication", "paca")],
)
def test_a_feature_whose_state_is_not_saved_is_hidden(census, feature, on_the_host):
    if on_the_host not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this host has no {feature} to hide")
    assert (census["simd"], census[feature]) == ({1}, {0})


def test_an_access_that_kvm_cannot_decode_is_the_guests_failure(last_words):
    assert "the guest did what this machine cannot" in last_words.message


def test_processors_in_a_second_cluster_run_in_a_clone():
    """KVM numbers them sixteen to a cluster, and the device tree and the GIC must agree."""
    script = "nproc; taskset -c 16 cut -d' ' -f39 /proc/self/stat"
    assert output("--cpus", "17", "-m", "128m", "sh", "-c", script).split() == ["17", "16"]


def test_time_never_goes_back_in_a_fork_and_its_timers_fire(keep):
    box = keep(Sandbox(cpus=2, memory_bytes=64 * MIB))
    script = "for cpu in 0 1; do taskset -c $cpu sh -c 'sleep 0.1; cat /proc/uptime'; done"
    times = []
    for _ in range(3):
        times += [float(line.split()[0]) for line in box.sh(script).splitlines()]
        box = keep(box.fork()[0])
    assert len(times) == 6 and times == sorted(set(times))


def test_there_is_no_emulated_host_to_ask_for():
    assert "only x86-64 has an emulated host" in refusal(run("--accel", "emulated", "true"))
