"""Which tests apply when $MAYFLY_TIER is gvisor or container. The tests themselves do not ask."""

import os
from fnmatch import fnmatch

import pytest

TIER = os.environ.get("MAYFLY_TIER") or "microvm"
BOTH = ("gvisor", "container")

# Files that start no sandbox in the chosen tier: they test the monitor, its hosts or the tools.
UNCONCERNED = (
    "bench confinement egress_link emuhost firecracker host_cgroup hostile_* image_build "
    "image_import image_pull image_refusals image_store install lying_init monitor_paths "
    "serve_load serve_tiers surface templates tiers wasm_missing"
).split()

# Each reason is a row of the table in docs/tiers.md.
DIFFERENCES = [
    (BOTH, "no forks or snapshots", "test_forks.py::* test_snapshots.py::*"),
    (
        BOTH,
        "no forks or snapshots",
        "test_serve_*::*fork* test_serve_*::*snapshot* test_serve_client.py::test_a_sandboxs_life "
        "test_serve_guards.py::test_requests_wait_in_* test_sdk.py::test_fork_* "
        "test_sdk_scripts.py::test_the_manuals_examples",
    ),
    (BOTH, "no templates", "test_serve_guards.py::test_a_template_*"),
    (
        BOTH,
        "no forks or snapshots",
        "test_ports.py::test_a_fork_* test_ports.py::test_a_snapshot_*",
    ),
    (BOTH, "no monitor", "test_ports.py::test_it_works_with_monitors_*"),
    (("gvisor",), "a refused connection is reset after connect()", "test_egress.py::*_in_connect"),
    (("gvisor",), "no raw sockets", "test_egress.py::test_a_syn_*"),
    (("gvisor",), "UDP is refused, not unroutable", "test_egress.py::test_udp_has_no_route"),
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
        if reason := difference(f"{item.path.name}::{item.name}"):
            item.add_marker(pytest.mark.skip(f"the {TIER} tier differs: {reason}"))
