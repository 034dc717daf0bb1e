"""`mayfly doctor --self-test` passes on a sound host, and each of its checks fails on a bad one."""

import json
import mmap
import platform
import socket
import subprocess

import pytest
from harness import (
    BUILD,
    LIBEXEC,
    MAYFLY,
    PATIENCE,
    mayfly,
    on_a_real_host,
    parts_with,
    refusal,
    shell,
)

FAULTY = BUILD / "tests/hosts/faulty"
CHECKS = ["boot", "clone", "fork", "confinement"]

# In this order: the first leaves a template, so that the second has no need to save one.
FAULTS = ["", "cannot-save,forgets-filters", "cannot-make-worker", "taken"]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """One start of a host serves for them all."""
    if not FAULTY.exists():
        pytest.skip("the faults are those of x86-64's KVM")
    script = """
        mayfly=$1 faulty=$2; shift 2
        for faults; do
            ${faults:+"$faulty" $faults} "$mayfly" doctor --self-test --json >"$faults.json"
            echo $?
        done"""
    directory = tmp_path_factory.mktemp("reports")
    done = on_a_real_host("sh", "-c", script, "sh", MAYFLY, FAULTY, *FAULTS, cwd=directory)
    assert done.returncode == 0, done.stderr
    reports = {faults: json.loads((directory / f"{faults}.json").read_text()) for faults in FAULTS}
    assert done.stdout.split() == ["0" if reports[faults]["ok"] else "1" for faults in FAULTS]
    return reports


def failures(report):
    assert list(report["checks"]) == ["kvm", *CHECKS]
    found = {name: check["detail"] for name, check in report["checks"].items() if not check["ok"]}
    assert report["ok"] == (not found)
    return found


def test_a_sound_host_passes(reports):
    assert (failures(reports[""]), reports[""]["isolation"]) == ({}, "kvm")
    assert "-mayfly booted" in reports[""]["checks"]["boot"]["detail"]


def test_the_report_describes_the_host(reports):
    host = reports[""]["host"]
    assert f"mayfly {host['mayfly']}\n" == mayfly("--version").stdout.decode()
    assert (host["architecture"], host["page_size"]) == (platform.machine(), mmap.PAGESIZE)
    assert " lm " in host["processor"]["flags"] and host["processor"]["model"].isdigit()
    assert {"kvm_amd.npt", "kvm_intel.ept"} & set(host["kvm_parameters"])


def test_a_host_that_cannot_save_or_filter_fails_just_those_checks(reports):
    found = failures(reports["cannot-save,forgets-filters"])
    assert list(found) == ["fork", "confinement"]
    assert "KVM_GET_LAPIC" in found["fork"]
    assert "no seccomp filter of its own" in found["confinement"]


@pytest.mark.parametrize(
    "fault, cure", [("cannot-make-worker", "raise `ulimit -u`"), ("taken", "another hypervisor")]
)
def test_a_host_that_runs_no_guest_fails_every_check_with_the_cure(reports, fault, cure):
    found = failures(reports[fault])
    assert (list(found), reports[fault]["isolation"]) == (CHECKS, None)
    assert all(cure in detail for detail in found.values()), found


def test_what_a_guest_saw_decides_and_an_emulator_is_never_passed(tmp_path, isolation):
    witness = b"""#!/bin/sh
        case $1 in
        kernel) printf 'no\\033[2Jkernel'; exit 1 ;;
        identity) echo $(date +%s) 4 ;;
        hold) kill -SEGV $$ ;;
        esac"""
    settings = parts_with(tmp_path, witness=witness)
    (settings["MAYFLY_LIBEXEC_DIR"] / "witness").chmod(0o755)
    done = mayfly("doctor", "--self-test", env=settings)
    lines = done.stdout.decode().splitlines()
    found = {line[4:16].strip(): line[16:] for line in lines if line.startswith("NO  ")}
    assert done.returncode == 1 and f"kernel          {platform.release()}" in lines
    assert found["boot"].endswith("no [2Jkernel")
    assert "the same random number" in found["clone"]
    assert "`witness hold` ended with status 139" in found["fork"]

    emulated = isolation == "emulated"
    assert ("no security boundary" if emulated else "`witness spin` ended") in found["confinement"]
    assert {found[check].startswith("on the emulated host") for check in CHECKS} == {emulated}
    assert ("says nothing of this host's hardware" in lines[-1]) == emulated


def test_the_witness_sees_a_missing_vcpu_a_shared_file_and_a_lost_one():
    script = "/witness identity >/dev/null; for act in processors identity release; do "
    script += "/witness $act || echo; done"
    assert shell(script, "--copy-in", f"{LIBEXEC}/witness:/witness").splitlines() == [
        "vCPU 1 does not run",
        "a new clone cannot make a file of its own: File exists",
        "a file that was written before the fork is gone",
    ]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_the_report_does_not_say_whose_host_it_is(tmp_path, flags):
    home = tmp_path / "Ada Lovelace"
    home.touch()
    settings = {"HOME": home, "MAYFLY_DATA_DIR": None, "XDG_DATA_HOME": None}
    done = mayfly("doctor", "--self-test", *flags, env=settings)
    report = done.stdout.decode()
    assert done.returncode == 1 and "$HOME/.local/share/mayfly" in report
    assert "Lovelace" not in report and str(tmp_path) not in report
    assert socket.gethostname() not in report.replace('"', " ").split()


@pytest.mark.parametrize("accel", ["auto", "kvm", "emulated"])
def test_an_older_kernel_is_refused_by_name(accel):
    command = ["setarch", "--uname-2.6", MAYFLY, "run", "--accel", accel, "true"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE)
    assert "runs Linux 2.6." in refusal(done) and "needs 5.10 or later" in refusal(done)
