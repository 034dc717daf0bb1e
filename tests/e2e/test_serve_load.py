"""`mayfly serve` where monitors are its own children: under load, at its caps, under systemd."""

import json
import re
import subprocess

import pytest
from harness import LIBEXEC, MIB, PATIENCE, ROOT, on_a_real_host

UNIT = ROOT / "tools/serve/mayfly.service"


def report_of(script, *arguments, cwd):
    done = on_a_real_host("/usr/bin/python3", "-B", ROOT / script, *arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_small_load_with_monitors_killed_at_random(tmp_path):
    flags = "--sandboxes 30 --jobs 100 --clients 8 --rounds 2 --kill-every 10"
    report = report_of("tools/load/load.py", *flags.split(), cwd=tmp_path)
    sandboxes, jobs = report["sandboxes"], report["jobs"]
    assert sandboxes["live"] == sandboxes["answered"] == 30 <= sandboxes["monitors"]
    assert jobs["killed"] > 0 and jobs["right"] >= 100 - jobs["killed"]
    assert jobs["right"] + sum(jobs["errors"].values()) == 100
    assert 30 + jobs["right"] <= report["log_lines"] <= 130
    assert report["sigkill"]["monitors_that_died_with_it"] > 0


def test_the_cap_is_on_memory_that_is_really_in_use(tmp_path):
    seen = report_of("tests/serve/watch_memory.py", cwd=tmp_path)
    assert 0 < seen["idle"] < 64 * MIB, "three sandboxes of 512 MiB fit under it"
    assert 32 * MIB < seen["hog"] < 512 * MIB
    status, body = seen["at the cap"]
    assert status == 429 and "memory in use" in body["error"]["message"]
    assert seen["after"] == 201
    status, body = seen["dead"]
    assert status == 404 and "died" in body["error"]["message"]
    assert seen["left"] == [0, 0]


def test_the_unit_runs_sandboxes_in_delegated_cgroups(monkeypatch):
    if not (LIBEXEC / "emuhost-qemu").exists():
        pytest.skip("the emulated host is built only for x86-64")
    monkeypatch.setenv("MAYFLY_ACCEL", "emulated")  # the script is not for a host that is kept
    done = on_a_real_host("tests/serve/under_systemd.sh", cwd=ROOT)
    assert {
        "output: hello",
        f"memory.max: {(512 + 192 + 8) * MIB}",
        "user: mayfly",
        "monitor's root: []",
        "Result=success",
    } <= set(done.stdout.splitlines()), done.stdout + done.stderr


def test_systemd_finds_the_unit_hardened():
    command = ["systemd-analyze", "security", "--offline=true", UNIT]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert float(re.search(r"exposure level .*: ([\d.]+)", done.stdout)[1]) < 4, done.stderr
