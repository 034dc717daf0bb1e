"""However the caller ends, it leaves no process and no file."""

import signal
import time

import pytest
from harness import (
    BUILD,
    LIBEXEC,
    MAYFLY,
    PATIENCE,
    on_a_real_host,
    output,
    parts_with,
    start,
    wait_until,
)

# Kills the caller while its guest runs, and again while a template is being built, which with
# a mute init cannot finish first.
KILL_THE_CALLER = """
monitors() { pgrep -x -r R,S,D mayfly-vmm | wc -l; }
until_gone() { while [ "$(monitors)" != "$others" ]; do sleep 0.1; done; echo gone; }
set -m
others=$(monitors)
mkfifo /tmp/$$.out
for signal in INT KILL; do
    $MAYFLY run -m 64m --timeout 0 sh -c 'echo started; sleep 1000' >/tmp/$$.out &
    read -r word </tmp/$$.out
    echo "$word" $(($(monitors) - others))
    kill -$signal $!
    until_gone
done
rm /tmp/$$.out
MAYFLY_LIBEXEC_DIR=$MUTE $MAYFLY run -m 65m --timeout 0 true &
while [ "$(monitors)" -lt $((others + 2)) ]; do sleep 0.05; done
kill -KILL $!
until_gone
ls -A "$MAYFLY_CACHE_DIR/templates"
"""


def test_no_monitor_outlives_its_caller(tmp_path):
    mute = parts_with(tmp_path, initramfs=(BUILD / "tests/mute-initramfs").read_bytes())
    variables = [f"MAYFLY={MAYFLY}", f"MUTE={mute['MAYFLY_LIBEXEC_DIR']}"]
    done = on_a_real_host("env", *variables, "bash", "-c", KILL_THE_CALLER, cwd=tmp_path)
    expected = "started 1 gone started 1 gone gone .lock default-kvm-1cpu-64m-0m"
    assert done.stdout.split() == expected.split(), done.stderr


@pytest.mark.parametrize("fatal", [signal.SIGINT, signal.SIGKILL])
def test_no_file_outlives_its_caller(home, fatal):
    output("--disk", "32m", "true")
    before = set(home.rglob("*"))
    script = "head -c 4M /dev/zero >/f; sync; echo started; sleep 1000"
    with start("run", "--timeout", "0", "--disk", "32m", "sh", "-c", script) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(fatal)
        assert process.wait(PATIENCE) == -fatal
    assert set(home.rglob("*")) == before


def test_the_emulated_host_starts_by_itself_stays_warm_and_stops_when_idle(tmp_path):
    if not (LIBEXEC / "mayfly-emuhost").exists():
        pytest.skip("the emulated host is built only for x86-64")
    runtime = tmp_path / "run"
    settings = {"MAYFLY_RUNTIME_DIR": runtime, "MAYFLY_EMUHOST_IDLE": 5}
    with start(
        "run", "--accel", "emulated", "--timeout", "0", "cat", env=settings, stdin=-1
    ) as cat:
        cat.stdin.write(b"up\n")
        cat.stdin.flush()
        assert cat.stdout.readline() == b"up\n"
        daemon = (runtime / "emuhost.sock").stat()
        time.sleep(6)
        output("--accel", "emulated", "true", env=settings)
    assert (runtime / "emuhost.sock").stat().st_ctime_ns == daemon.st_ctime_ns
    wait_until(lambda: not (runtime / "emuhost.sock").exists())
