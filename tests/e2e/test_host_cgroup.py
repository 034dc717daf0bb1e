"""Each monitor's cgroup on the host. All of it happens on an emulated host of its own."""

import json
import re

import pytest
from harness import MIB
from test_confinement import watch_on_the_emulated_host


@pytest.fixture(scope="module")
def seen():
    return watch_on_the_emulated_host("watch_cgroups.py")


def cgroup_finding(done):
    return json.loads(done["stdout"])["cgroup"]


def test_a_monitor_has_a_cgroup_without_its_owner(seen):
    named = seen["named"]
    assert re.fullmatch(rf"/sys/fs/cgroup/named/mayfly-{named['owner']}-\d+", named["path"])
    members = named["cgroup.procs"].split()
    assert named["monitor"] in members and str(named["owner"]) not in members
    assert named["ending"]["status"] == 0
    assert cgroup_finding(named["doctor"])["ok"]


def test_cpu_is_capped_a_little_above_the_guests(seen):
    assert seen["named"]["cpu.max"].split() == ["125000", "100000"]
    assert int(re.search(r"nr_periods (\d+)", seen["named"]["cpu.stat"])[1]) > 0


def test_memory_is_capped(seen):
    named = seen["named"]
    assert int(named["memory.max"]) == (512 + 192 + 8) * MIB
    assert named["hog"]["status"] == -9 and "oom_kill 1\n" in named["memory.events"]


def test_tasks_are_capped(seen):
    named = seen["named"]
    assert int(named["pids.max"]) == 5
    assert named["crowd outside"]["status"] == 0
    assert named["crowd"]["status"] != 0 and "fork" in named["crowd"]["stderr"]


def test_a_living_owner_removes_its_cgroups(seen):
    assert seen["named"]["after a template's build"] == [seen["named"]["path"].split("/")[-1]]
    assert seen["left by refusals"] == []


def test_a_dead_owners_cgroups_go_when_the_next_starts(seen):
    named = seen["named"]
    assert named["path"].split("/")[-1] in named["after a kill"]
    assert named["during the next"] == [named["the next"]]


def test_a_cgroup_of_the_same_name_is_left_to_whoever_is_in_it(seen):
    assert (seen["taken"]["status"], seen["taken"]["limit"]) == (0, "max\n")


def test_a_delegated_cgroup_is_found_and_used_without_root(seen):
    assert seen["delegated"]["path"].startswith("/sys/fs/cgroup/delegated/mayfly-")
    assert cgroup_finding(seen["delegated"]["doctor"])["ok"]


def test_any_other_is_left_alone_and_the_doctor_says_so(seen):
    assert seen["undelegated"]["path"] == "/sys/fs/cgroup/undelegated/main"
    finding = cgroup_finding(seen["undelegated"]["doctor"])
    assert not finding["ok"] and "MAYFLY_CGROUP" in finding["detail"]


@pytest.mark.parametrize(
    "case, cause",
    [
        ("missing", "MAYFLY_CGROUP is /sys/fs/cgroup/missing, which is not the directory of a"),
        ("no cgroup", "MAYFLY_CGROUP is /tmp, which is not the directory of a cgroup"),
        ("no controllers", "has not been delegated the cpu, memory and pids controllers"),
        ("has processes", "has processes of its own"),
        ("root's", "you may not write to"),
        ("from outside", "only a process that is itself within the delegated cgroup may"),
    ],
)
def test_a_bad_cgroup_is_refused_with_the_cause(seen, case, cause):
    done = seen["refusals"][case]
    [line] = done["stderr"].splitlines()
    assert done["status"] == 125 and cause in line
