"""Which tests apply when $MAYFLY_TIER is gvisor or container. The tests themselves do not ask."""

import os
import subprocess
from fnmatch import fnmatch

import pytest

TIER = os.environ.get("MAYFLY_TIER") or "microvm"
BOTH, GVISOR = ("gvisor", "container"), ("gvisor",)


def gvisor_is_debian_12s():
    runsc = os.environ.get("MAYFLY_RUNSC") or "runsc"
    return "20221219" in subprocess.run([runsc, "--version"], capture_output=True, text=True).stdout


NEWER_GVISOR = GVISOR if TIER == "gvisor" and not gvisor_is_debian_12s() else ()

# Files that start no sandbox in the chosen tier: they test the monitor, its hosts or the tools.
UNCONCERNED = (
    "bench confinement egress_link emuhost firecracker host_cgroup hostile_* image_build "
    "image_import image_pull image_refusals image_store install lying_init monitor_paths "
    "kernel_config self_test serve_load serve_tiers surface templates tiers wasm_missing "
    "working_set"
).split()

# Each reason is a row of the table in docs/tiers.md. A pattern is of FILE::TEST, less each "test_".
DIFFERENCES = [
    (
        BOTH,
        "no forks or snapshots",
        "forks::* snapshots::* serve_*::*fork* serve_*::*snapshot* serve_client::a_sandboxs_life "
        "serve_guards::requests_wait_in_* sdk::fork_* sdk_scripts::the_manuals_examples "
        "real_task::* ports::a_fork_* ports::a_snapshot_* library::the_example_* "
        "image_boot::an_image_with_no_shell_* image_boot::sandboxes_and_snapshots_*",
    ),
    (BOTH, "no templates", "serve_guards::a_template_* run::values_may_be_typed_*"),
    (
        BOTH,
        "no virtual machine",
        "ports::it_works_with_monitors_* lifetime::no_monitor_* lifetime::the_emulated_host_* "
        "sdk_scripts::without_kvm_* library::it_is_safe_* library::500_* run::the_doctor_* "
        "limits::a_kernel_panic_* limits::a_hung_guest_* "
        "guest::the_kernel_has_* guest::an_idle_guest_* "
        "guest::the_only_devices_* files::a_scratch_disk_is_sparse_*",
    ),
    (
        BOTH,
        "the processors and memory that it is shown are not its limits",
        "guest::every_processor_runs* guest::the_guest_has_the_memory_*",
    ),
    (BOTH, "it has no boot_id of its own", "guest::clones_share_no_*"),
    (
        GVISOR,
        "a terminal has no /dev/tty, line editing or end-of-file key",
        "terminals::all_three_streams_* terminals::keys_are_echoed_* "
        "terminals::input_is_followed_* terminals::a_terminal_needs_none_*",
    ),
    (GVISOR, "a refused connection is reset after connect()", "egress::*_in_connect"),
    (
        GVISOR,
        "memory is sampled, so a command overshoots and a brief peak is missed",
        "execs::an_oom_ends_that_exec_* python::memory_that_is_held_for_a_moment_*",
    ),
    (
        GVISOR,
        "/dev has no size, /proc/sys gives other errors, and no file is older than 1970",
        "files::a_full_file_system_* files::an_error_keeps_* files::a_tree_comes_back_* "
        "files::run_copies_in_and_out_*",
    ),
    (
        NEWER_GVISOR,
        "processes are sampled, so a fork may pass the cap",
        "limits::a_fork_bomb_is_held_* limits::processes_are_counted limits::insisting_* "
        "execs::a_cap_on_processes_*",
    ),
    (GVISOR, "only root can open /dev/stdout by name", "run::users_are_spelled_*"),
    (GVISOR, "no raw sockets", "egress::a_syn_*"),
    (GVISOR, "UDP is refused, not unroutable", "egress::udp_has_no_route"),
]


def difference(name):
    for tiers, reason, patterns in DIFFERENCES:
        if TIER in tiers and any(fnmatch(name, pattern) for pattern in patterns.split()):
            return reason
    return None


def pytest_collection_modifyitems(items):
    if TIER == "microvm":
        return
    items[:] = [i for i in items if not any(fnmatch(i.path.stem, f"test_{u}") for u in UNCONCERNED)]
    for item in items:
        if reason := difference(f"{item.path.stem}::{item.name}".replace("test_", "")):
            item.add_marker(pytest.mark.skip(f"the {TIER} tier differs: {reason}"))
