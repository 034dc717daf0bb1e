"""A probe of the tiers through `mayfly run`, and of the bare runtimes that two of them stand on.

usage: tiers.py COUNT TIER[:LABEL]...
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
MAYFLY = str(BUILD / "bin/mayfly")
TIME_LIMIT = 300
LIVE = 20
TEARDOWN_SECONDS = 0.5  # ours goes on after the result, and must not slow a rival's start

RUNTIMES = {"container": ["runc"], "gvisor": ["runsc", "--network=none"]}

SPECIFICATION = {
    "ociVersion": "1.0.2",
    "process": {"args": ["/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
    "root": {"path": "image/root", "readonly": True},
    "mounts": [
        {"destination": "/proc", "type": "proc", "source": "proc"},
        {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
    ],
    "linux": {"namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]},
}


def job(tier: str, *arguments: str) -> list[str]:
    run = [MAYFLY, "run", "--tier", tier, "--accel", "kvm", "--timeout", str(TIME_LIMIT)]
    run += ["--json"] if "files" in arguments else []
    if tier == "wasm":
        return [*run, "--", str(BUILD / "bench/job.wasm"), *arguments]
    if not arguments:
        return [*run, "--", "/bin/true"]
    return [*run, "--copy-in", f"{BUILD}/bench/job:/job", "--", "/job", *arguments]


def milliseconds(argv: list[str]) -> float:
    """With a timeout, subprocess would poll, and so round the time up."""
    began = time.monotonic()
    subprocess.run(argv, stdin=subprocess.DEVNULL, check=True)
    took = 1000 * (time.monotonic() - began)
    time.sleep(TEARDOWN_SECONDS)
    return took


def available_mib() -> float:
    """Free pages that wait on the kernel's lists for each CPU are not in MemAvailable."""
    time.sleep(3)
    kib = re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0]
    waiting = re.findall(r"count: *(\d+)", Path("/proc/zoneinfo").read_text())
    return (int(kib) + sum(map(int, waiting)) * os.sysconf("SC_PAGESIZE") / 1024) / 1024


def mib_for_each_live(tier: str) -> float:
    before = available_mib()
    with contextlib.ExitStack() as stack:
        for _ in range(LIVE):
            live = subprocess.Popen(
                job(tier, "wait"), stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            if not (said := stack.enter_context(live).stdout) or not said.readline():
                sys.exit(f"tiers: a job in the {tier} tier did not start")
        after = available_mib()
    return (before - after) / LIVE


def bare(tier: str, bundle: Path) -> list[str]:
    if not (bundle / "image").exists():
        image = Path(os.environ["MAYFLY_DATA_DIR"], "images/default.img")
        subprocess.run(["fsck.erofs", f"--extract={bundle}/image", str(image)], check=True)
        (bundle / "config.json").write_text(json.dumps(SPECIFICATION))
        os.sync()
    name = f"mayfly-bench-{os.getpid()}"
    return [*RUNTIMES[tier], f"--root={bundle}/state", "run", f"--bundle={bundle}", name]


def measure(tier: str, label: str, count: int, bundle: Path) -> None:
    """The first run of each is not counted. Ours also shows whether the tier is installed."""
    if subprocess.run(job(tier), stdin=subprocess.DEVNULL).returncode:
        return
    rivals = {f"{label}_start_ms": job(tier)}
    if tier in RUNTIMES:
        rivals[f"{RUNTIMES[tier][0]}_ms"] = bare(tier, bundle)
    for turn in range(count + 1):
        for series, argv in rivals.items():
            took = milliseconds(argv)
            if turn:
                print(f"{series} {took:.3f}")
    for _ in range(max(1, count // 5)):
        done = subprocess.check_output(job(tier, "files"), stdin=subprocess.DEVNULL)
        print(f"{label}_files_ms {json.loads(done)['wall_ms']}")
    print(f"{label}_mib {mib_for_each_live(tier):.3f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as bundle:
        for tier, _, label in (word.partition(":") for word in sys.argv[2:]):
            measure(tier, label or tier, int(sys.argv[1]), Path(bundle))


if __name__ == "__main__":
    main()
