"""Runs on_a_ray_cluster.py where there is only loopback, and no process can be left behind."""

import sys
import tempfile
from pathlib import Path

from harness import output
from sdk import printed_by

APART = "unshare --user --map-root-user --net --pid --mount-proc --fork --kill-child".split()
QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": 0,
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,  # on Linux too: take loopback, and probe for no address
}


def test_on_a_cluster():
    output("--", "true")  # so that an emulated host is started out here, and outlives the cluster
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-xqs",  # Ray may end the process, and what pytest had captured would be lost
        "--noconftest",
        "-p",
        "no:cacheprovider",
    ]
    pytest.append(Path(__file__).with_name("on_a_ray_cluster.py"))
    with tempfile.TemporaryDirectory() as short:
        init = ["sh", "-c", 'ip link set lo up && "$@"; exit', "sh"]  # and it reaps orphans
        printed_by(*APART, *init, *pytest, HOME=short, TMPDIR=short, **QUIET_RAY)
