"""Runs each probe where it can run, and reports. docs/performance.md has the method."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import report
from rows import Samples

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TIME_LIMIT = 3600

HARDWARE, SOFTWARE_KVM, EMULATED = "hardware KVM", "this machine's software KVM", "emulated host"
NATIVE = "this machine, with no virtualization"

# How many rounds each gets under emulation. On hardware they get twenty times as many.
ROUNDS = {"start": 200, "jobs": 7, "counts": 9, "python": 3, "fork": 9, "throughput": 9}
ROUNDS |= {"network": 3, "crowd": 0, "microvm": 10, "tiers": 20}


def has_hardware_kvm() -> bool:
    with tempfile.TemporaryDirectory() as empty:
        argv = [str(BUILD / "bin/mayfly"), "doctor", "--json"]
        done = subprocess.run(argv, env={"MAYFLY_DATA_DIR": empty}, capture_output=True)
    return bool(json.loads(done.stdout)["kvm"]["ok"])


def place_for(probe: str, hardware: bool) -> str:
    """A guest of one instruction runs even on a KVM that cannot run Linux."""
    if hardware:
        return HARDWARE
    if probe == "tiers":
        return NATIVE
    local = probe == "start" and os.access("/dev/kvm", os.R_OK | os.W_OK)
    return SOFTWARE_KVM if local else EMULATED


def run_probe(probe: str, count: int, place: str) -> Samples:
    """On the emulated host, snapshots go in its memory, as they would be in a real host's cache."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as scratch:
        home = "/tmp/bench" if place == EMULATED else scratch
        script = 'mkdir -p "$0"; ln -s "$1/images" "$0"; shift; exec "$@"'
        argv = ["env", f"MAYFLY_DATA_DIR={home}", f"MAYFLY_CACHE_DIR={home}"]
        argv += ["sh", "-ec", script, home, os.environ["MAYFLY_DATA_DIR"]]
        if probe in ("microvm", "tiers"):
            # No row may set an emulated time against a native one, so it gets another name.
            microvm = ["microvm:emulated_microvm" if place == EMULATED else "microvm"]
            argv += [sys.executable, "-B", str(ROOT / "tools/bench/tiers.py"), str(count)]
            argv += microvm if probe == "microvm" else ["gvisor", "container", "wasm"]
        else:
            argv += [str(BUILD / "bench/probe"), probe, str(count)]
        if place == EMULATED:
            argv = [str(ROOT / "tools/emuhost/run.sh"), "--memory", "8192", "--", *argv]
        done = subprocess.run(argv, cwd=ROOT, stdout=subprocess.PIPE, text=True, timeout=TIME_LIMIT)
    if done.returncode:
        sys.exit(f"bench: the {probe} probe failed")
    samples: Samples = {}
    for series, value in map(str.split, done.stdout.splitlines()):
        samples.setdefault(series, []).append(float(value))
    return samples


def describe_host() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": str(os.cpu_count()),
        "kernel": platform.release(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROUNDS)
    parser.add_argument("--rounds", type=int, help="for every probe, instead of its own number")
    parser.add_argument("--crowd", type=int, default=1000, help="how many live sandboxes")
    parser.add_argument("--output", type=Path, default=BUILD)
    options = parser.parse_args()

    hardware = has_hardware_kvm()
    samples: Samples = {}
    where: dict[str, str] = {}
    for probe in options.only or ROUNDS:
        place = place_for(probe, hardware)
        rounds = options.rounds or ROUNDS[probe] * (20 if hardware and probe != "tiers" else 1)
        print(f"Measuring {probe} ({place})", file=sys.stderr)
        taken = run_probe(probe, options.crowd if probe == "crowd" else rounds, place)
        samples |= taken
        where |= dict.fromkeys(taken, place)
        report.write(options.output, samples, where, describe_host())
    print(report.table(samples, where), end="")


if __name__ == "__main__":
    main()
