"""stdin, stdout and stderr: apart, live, exact, and paced by the reader."""

import hashlib
import os
import random
import threading
import time
from pathlib import Path

import pytest
from harness import MIB, PATIENCE, result, run, run_arguments, start


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def test_the_streams_stay_apart_and_exact():
    data = random.Random(1).randbytes(300_000)
    done = run("sh", "-c", "cat >f; cat f; head -c 70000 f >&2; cat f", input=data)
    assert (done.stdout, done.stderr) == (data + data, data[:70000])


def test_output_arrives_while_the_command_runs():
    script = 'echo ready; read word; echo "$word" >&2; read word'
    with start(*run_arguments("sh", "-c", script), stdin=-1, bufsize=0) as process:
        assert process.stdout.readline() == b"ready\n"
        process.stdin.write(b"echo\n")
        assert process.stderr.readline() == b"echo\n"
        process.stdin.write(b"\n")
        assert process.wait(PATIENCE) == 0


def test_100_mib_pass_each_way_in_bounded_memory():
    block = random.Random(2).randbytes(MIB + 1)
    sent, received = hashlib.sha256(), hashlib.sha256()
    progress = [0]

    def feed(stdin):
        for _ in range(100):
            stdin.write(block)
            sent.update(block)
            progress[0] += len(block)
        stdin.flush()

    with start("run", "--timeout", "0", "cat", stdin=-1) as process:
        watchdog = threading.Timer(2 * PATIENCE, process.kill)
        watchdog.start()
        feeder = threading.Thread(target=feed, args=[process.stdin])
        feeder.start()
        for count in range(100):
            received.update(process.stdout.read(len(block)))
            if count % 25 == 0:
                time.sleep(1)
            assert progress[0] - count * len(block) < 16 * MIB, "input ran ahead of the reader"
        feeder.join()
        peak = peak_memory(process)
        process.stdin.close()
        watchdog.cancel()
        assert (process.stdout.read(), process.wait(PATIENCE)) == (b"", 0)
    assert received.digest() == sent.digest()
    assert peak < 16 * MIB


def test_the_verdict_follows_the_last_byte_however_late_that_is_read():
    with start(*run_arguments("sh", "-c", "head -c 400000 /dev/zero; exit 7")) as process:
        assert process.stdout.read(1) == b"\0"
        time.sleep(1)
        assert (len(process.stdout.read()), process.wait(PATIENCE)) == (399_999, 7)


def test_output_over_the_cap_is_flagged():
    script = "head -c 5000 /dev/zero; head -c 1024 /dev/zero >&2"
    found = result("--max-output", "1k", "sh", "-c", script)
    assert found["status"] == "exited" and found["stdout"] == found["stderr"] == "\0" * 1024
    assert (found["stdout_bytes"], found["stdout_truncated"]) == (5000, True)
    assert (found["stderr_bytes"], found["stderr_truncated"]) == (1024, False)

    done = run("--max-output", "1k", "head", "-c", "5000", "/dev/zero")
    assert len(done.stdout) == 1024 and b"5000 bytes" in done.stderr


def test_a_command_need_not_read_its_input():
    assert run("head", "-c", "3", input=b"x" * (4 * MIB)).stdout == b"xxx"


def test_a_file_can_be_stdin(tmp_path):
    (tmp_path / "input").write_bytes(b"a\r\nb")
    with open(tmp_path / "input") as file:
        assert run("cat", stdin=file).stdout == b"a\r\nb"


def test_a_terminal_is_not_read_unless_asked():
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"typed\n")
    assert run("cat", stdin=terminal).stdout == b""
    assert os.read(terminal, 100) == b"typed\n"
    os.close(keyboard)
    os.close(terminal)


def test_a_reader_that_leaves_ends_the_run():
    with start("run", "--timeout", "0", "yes") as process:
        assert process.stdout.read(2) == b"y\n"
        process.stdout.close()
        assert process.wait(PATIENCE) != 0


def test_output_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        done = run("echo", "lost", stdout=full)
    assert done.returncode == 125 and b"No space left" in done.stderr


@pytest.mark.parametrize("background", ["sleep 1000 &", "setsid sleep 1000 &", "yes >&2 &"])
def test_a_background_process_does_not_hold_up_the_verdict(background):
    done = run("sh", "-c", f"{background} echo hi")
    assert (done.returncode, done.stdout) == (0, b"hi\n")
