"""Payloads that overreach: each gets the right verdict, and the next run is clean."""

import pytest
from harness import BUILD, output, parts_with, result, run, shell, wait_until


@pytest.fixture(autouse=True)
def the_next_run_is_clean():
    yield
    assert shell("ls -A /tmp; test -x /bin/bash; pgrep -c -x 'sleep|bash' || true") == "0\n"


def ever_longer():
    """Timeouts in seconds. A test takes the next if its command was ended before it was ready."""
    yield from (1, 4, 16, 64)
    pytest.fail("the command never got ready")


def test_a_timeout_keeps_the_output_and_the_files_so_far(tmp_path):
    script = "echo so far; trap '' TERM INT; setsid sleep 1000 & touch /tmp/ready; sleep 1000"
    for seconds in ever_longer():
        flags = ["--timeout", f"{seconds}s", "--copy-out", f"/tmp:{tmp_path}/{seconds}"]
        found = result(*flags, "sh", "-c", script)
        if (tmp_path / f"{seconds}/ready").exists():
            break
    assert (found["status"], found["exit_code"], found["stdout"]) == ("timeout", 124, "so far\n")
    assert found["wall_ms"] >= 1000 * seconds and found["console"] is None


def test_a_timeout_is_told_in_words():
    done = run("--timeout", "100ms", "sleep", "1000")
    assert done.returncode == 124 and b"out of time" in done.stderr


def test_a_timeout_kills_children_that_left_the_session(box):
    script = "setsid sh -c 'echo $$; exec sleep 1000' & wait"
    for seconds in ever_longer():
        if (found := box.run("sh", "-c", script, timeout_ms=1000 * seconds)).out:
            break
    assert found.status == "timeout"
    wait_until(lambda: box.run("test", "-e", f"/proc/{int(found.out)}").exit_code == 1)


def test_a_busy_loop_runs_out_of_cpu_time():
    found = result("--cpu-time", "1s", "sh", "-c", "(while :; do :; done) & while :; do :; done")
    assert (found["status"], found["exit_code"]) == ("timeout", 124)
    assert found["cpu_ms"] >= 1000 and "CPU time" in found["message"]


def test_sleeping_costs_no_cpu_time():
    assert result("--cpu-time", "2s", "sleep", "2.5")["status"] == "exited"


def test_a_fork_bomb_is_held_and_timed_out():
    bomb = "exec 2>/dev/null; f() { f | f & }; f; while :; do :; done"
    found = result("--pids", "64", "--timeout", "4s", "bash", "-c", bomb)
    assert (found["status"], found["console"]) == ("timeout", None)


def test_a_fork_bomb_with_no_cap_on_processes_ends_too():
    bomb = "import os\nwhile True:\n try: os.fork()\n except OSError: pass"
    found = result("--pids", "0", "-m", "64m", "python3", "-c", bomb)
    assert (found["status"], found["console"]) == ("oom", None)


def test_processes_are_counted():
    script = "for i in 1 2 3 4 5 6 7 8; do sleep 1000 & echo $i; done"
    done = run("--pids", "5", "sh", "-c", script)
    assert done.stdout.split() == [b"1", b"2", b"3", b"4"] and b"fork" in done.stderr


INSIST = """
import contextlib, os, signal
born = 0
for _ in range(300):
    with contextlib.suppress(BlockingIOError):
        os.fork() or signal.pause()
        born += 1
"""


def test_insisting_wins_no_more_processes():
    assert output("--pids", "4", "python3", "-c", INSIST + "print(born)") == "3\n"


def test_processes_beyond_the_cap_do_not_last():
    found = result("--pids", "4", "python3", "-c", INSIST + "born > 3 and signal.pause()")
    killed = ("signaled", "the command had more processes than its limit")
    assert (found["status"], found["message"]) in [("exited", None), killed]


@pytest.mark.parametrize("hog", ["tail /dev/zero", "tail /dev/zero; echo lived"])
def test_a_memory_hog_is_an_oom(hog):
    found = result("-m", "64m", "sh", "-c", hog)
    assert (found["status"], found["exit_code"], found["stdout"]) == ("oom", 137, "")


@pytest.mark.parametrize("flags", [["-m", "128m"], ["--disk", "32m"]])
def test_a_full_disk_is_the_payloads_error(flags):
    found = result(*flags, "sh", "-c", "cat /dev/zero >/tmp/all; rm /tmp/all; echo on >/tmp/x")
    assert (found["status"], found["exit_code"]) == ("exited", 0)
    assert "No space left on device" in found["stderr"]


def test_removing_everything_harms_only_that_sandbox():
    found = result("sh", "-c", "rm -rf --no-preserve-root / 2>&-; echo /bin/* /usr/*; ls")
    assert (found["status"], found["exit_code"]) == ("exited", 127)
    assert found["stdout"] == "/bin/* /usr/*\n"


def test_ulimits_are_set_and_cannot_be_raised():
    flags = ["--ulimit", "nofile=50:60", "--ulimit", "FSIZE=1k"]
    script = "ulimit -Sn; ulimit -Hn; ulimit -n 61; head -c 2000 /dev/zero >f; wc -c <f"
    done = run(*flags, "sh", "-c", script)
    assert done.stdout.split() == [b"50", b"60", b"1024"] and b"not permitted" in done.stderr


@pytest.mark.parametrize(
    "attempt",
    [
        "python3 -c \"import ctypes; exit(ctypes.CDLL(None).mount(0, b'/mnt', b'cgroup2', 0, 0))\"",
        "mknod /disk b 254 0",
        "cat /proc/1/mem",
        "ls /proc/1/root/ /proc/1/fd/*/",
        "prlimit --pid 1 --nofile=0",
        "echo 1 >/proc/sys/vm/panic_on_oom",
        "unshare -Ur true",
    ],
)
def test_root_cannot_get_at_its_limits_or_at_init(attempt):
    assert run("sh", "-c", attempt).returncode not in (0, 124, 125, 127)


def test_a_link_cannot_lead_the_next_command_to_what_init_has_open(box):
    for descriptor in range(3, 16):
        box.sh(f"ln -sfn /proc/self/fd/{descriptor} /lure")
        assert box.run("true", directory="/lure").status == "error"


def test_init_ignores_signals():
    assert output("sh", "-c", "for s in 9 19 15 11 13; do kill -$s 1; done; echo on") == "on\n"


@pytest.fixture(scope="module")
def with_saboteur(tmp_path_factory):
    initramfs = (BUILD / "tests/saboteur-initramfs").read_bytes()
    return parts_with(tmp_path_factory.mktemp("saboteur"), initramfs=initramfs)


def test_a_kernel_panic_is_an_error_with_the_console(with_saboteur):
    found = result("sh", "-c", "pkill -USR1 saboteur; sleep 1000", env=with_saboteur)
    assert (found["status"], found["exit_code"]) == ("error", 125)
    assert "Kernel panic" in found["console"]


def test_a_hung_guest_is_a_timeout_with_the_console(with_saboteur):
    script = "pkill -USR2 saboteur; sleep 1000"
    for seconds in ever_longer():
        done = run("--timeout", f"{seconds}s", "sh", "-c", script, env=with_saboteur)
        assert done.returncode == 124, done.stderr
        if b"gave no verdict" in done.stderr:
            break
    assert b"the saboteur strikes" in done.stderr
