"""Many commands in one sandbox, each with its own settings, streams and fate."""

import errno
import random
import resource
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import MIB, PATIENCE, PATIENT_HOG, wait_until
from libmayfly import DONE, PYTHON, SHELL, WRITABLE, Sandbox, failure

# Every process but the last leaves the process group, the session or its parent.
ESCAPERS = "setsid sleep {0} & (setsid sh -c 'sleep {0} &' &); sleep {0} & "
HOG = "tail /dev/zero"


def sleepers(box, seconds):
    return box.sh("cat /proc/[0-9]*/cmdline || true").count(f"sleep\0{seconds}\0")


def start_sleepers(box, seconds, then, **fields):
    running = box.start("sh", "-c", ESCAPERS.format(seconds) + then, open_stdin=True, **fields)
    wait_until(lambda: sleepers(box, seconds) == 3)
    return running


@pytest.fixture
def bystander(box):
    with box.start("cat", open_stdin=True) as cat:
        yield
        cat.write(b"unharmed")
        cat.close_stdin()
        assert (cat.wait().status, cat.out) == ("exited", b"unharmed")


def test_a_result_has_the_status_and_both_streams(box, isolation):
    result = box.run("sh", "-c", r"printf 'a\0\377'; printf b >&2; exit 7")
    assert (result.status, result.exit_code, result.signal) == ("exited", 7, 0)
    assert (result.out, result.err, result.out_bytes, result.err_bytes) == (b"a\0\xff", b"b", 3, 1)
    assert (result.message, result.console, result.value) == (None, None, None)
    assert result.isolation == box.isolation == isolation


def test_execs_that_run_at_once_keep_their_own_settings(box, keep):
    script = 'echo ready; read -r word; echo "$word $(id -u) $PWD $N $(ulimit -n)"; exit $N'
    execs = {
        n: keep(
            box.start(
                *("sh", "-c", script),
                user=str(1000 + n),
                directory=f"/each/{n}",
                env=[f"N={n}"],
                ulimits=[(resource.RLIMIT_NOFILE, 100 + n, 200)],
                open_stdin=True,
            )
        )
        for n in range(20)
    }
    for running in execs.values():
        running.expect(b"ready")
    for n, running in reversed(execs.items()):
        running.write(b"word%d\n" % n)
        assert running.wait().exit_code == n
        assert running.out.decode() == f"ready\nword{n} {1000 + n} /each/{n} {n} {100 + n}\n"
    assert box.sh('echo "$(id -u) $PWD ${N-unset}"') == "0 / unset\n"


def test_threads_share_a_sandbox(box):
    inputs = [random.Random(n).randbytes(20_000 * n) for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda data: box.run("cat", input=data).out, inputs)) == inputs


def test_too_many_open_execs_are_refused_until_one_is_freed(keep):
    box = keep(Sandbox())
    queued = [keep(box.start(language=SHELL, code="sleep 1000")) for _ in range(256)]
    code, message = failure(box.run, "true")
    assert code == errno.EBUSY and "256" in message
    queued[-1].close()
    assert box.output("echo", "room") == "room\n"


def test_a_signal_reaches_only_its_exec(box, keep, bystander):
    script = "trap 'echo caught; exit 3' USR1; echo ready; while :; do sleep 0.1; done"
    catcher, victim = (keep(box.start("sh", "-c", script)).expect(b"ready") for _ in range(2))
    victim.signal(signal.SIGTERM)
    result = victim.wait()
    assert (result.status, result.signal, result.exit_code) == ("signaled", 15, 143)
    catcher.signal(signal.SIGUSR1)
    assert (catcher.wait().exit_code, catcher.out) == (3, b"ready\ncaught\n")
    assert failure(catcher.signal, signal.SIGTERM)[0] == errno.ESRCH
    assert failure(catcher.signal, 65)[0] == errno.EINVAL


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_sent_at_once_is_not_lost(box, number):
    with box.start("sleep", "1000") as running:
        running.signal(number)
        assert (running.wait().status, running.result.signal) == ("signaled", number)


def test_counters_start_afresh(box):
    burn = "import time\nx = b'x' * (60 << 20)\nwhile time.process_time() < 2: pass"
    heavy, light = box.run("python3", "-Sc", burn), box.run("true")
    assert heavy.cpu_ms >= 1900 and heavy.peak_memory_bytes > 60 * MIB
    assert light.cpu_ms < heavy.cpu_ms and 0 < light.peak_memory_bytes < 20 * MIB


def test_stdin_is_closed_unless_asked_for(box):
    with box.start("cat") as cat:
        assert failure(cat.write, b"late")[0] == errno.EPIPE
        assert (cat.wait().exit_code, cat.out) == (0, b"")


def test_input_comes_before_what_is_written(box):
    with box.start("cat", input=b"first ", open_stdin=True) as cat:
        cat.write(b"second")
        cat.close_stdin()
        assert cat.wait().out == b"first second"


def test_a_poll_loop_moves_more_than_any_buffer_holds(box):
    data = random.Random(0).randbytes(3 * MIB)
    with box.start("cat", open_stdin=True) as cat:
        sent, event, refusals = 0, WRITABLE, 0
        while event != DONE:
            try:
                while event == WRITABLE and sent < len(data):
                    sent += cat.write(data[sent:])
                if sent == len(data):
                    cat.close_stdin()
            except BlockingIOError:
                refusals += 1
            assert select.select([cat], [], [], PATIENCE)[0]
            event = cat.next(0)
        assert cat.out == data and refusals > 0
        assert cat.next(0) == DONE


def test_a_quiet_exec_does_not_wake_its_caller(box):
    with box.start("sh", "-c", "echo ready; exec sleep 1000") as quiet:
        assert quiet.expect(b"ready\n").next(0) is None
        assert select.select([quiet], [], [], 0.2)[0] == []


def test_output_that_nobody_reads_holds_up_only_its_own_exec(box):
    with box.start("yes") as flood:
        flood.expect(b"y\n")
        assert [box.output("echo", str(n)) for n in range(5)] == [f"{n}\n" for n in range(5)]


def test_output_over_the_cap_is_counted(box):
    result = box.run("head", "-c", "100000", "/dev/zero", max_output_bytes=10)
    assert (result.out, result.out_bytes, result.out_truncated) == (bytes(10), 100_000, True)


def test_a_background_server_lives_on(box):
    server = """if True:
        import os, socket
        listener = socket.create_server(("127.0.0.1", 8000))
        if os.fork() == 0:
            for number in range(1000):
                print("a log line that nobody reads" * 5000, flush=True)
                with listener.accept()[0] as client:
                    client.send(b"visitor %d" % number)
    """
    box.output("python3", "-Sc", server)
    fetch = ["bash", "-c", "cat </dev/tcp/127.0.0.1/8000"]
    assert [box.output(*fetch) for _ in range(3)] == ["visitor 0", "visitor 1", "visitor 2"]


@pytest.mark.parametrize("limit", [{"timeout_ms": 1500}, {"cpu_time_ms": 1000}])
def test_a_timeout_ends_that_exec_and_all_that_it_started(box, bystander, limit):
    result = box.run("sh", "-c", ESCAPERS.format(1001) + "while :; do :; done", **limit)
    assert (result.status, result.exit_code) == ("timeout", 124)
    wait_until(lambda: sleepers(box, 1001) == 0)


def test_an_oom_ends_that_exec_and_all_that_it_started(box, bystander):
    with start_sleepers(box, 1002, f"read _; {HOG}; echo on", memory_bytes=24 * MIB) as hog:
        hog.close_stdin()
        result = hog.wait()
    assert (result.status, result.exit_code, result.out) == ("oom", 137, b"")
    assert 16 * MIB < result.peak_memory_bytes <= 25 * MIB
    wait_until(lambda: sleepers(box, 1002) == 0)


def test_using_up_the_sandboxs_memory_ends_only_the_hog(keep):
    box = keep(Sandbox(memory_bytes=64 * MIB))
    box.shell("kept=yes")
    assert box.run("sh", "-c", PATIENT_HOG).status == "oom"
    assert box.shell("echo $kept").out == b"yes\n"


def test_what_a_command_leaves_running_is_still_held_to_the_sandboxs_memory(keep):
    box = keep(Sandbox(memory_bytes=64 * MIB))
    pid = box.sh(f"mkfifo /go; (read _ </go; {PATIENT_HOG}) >/dev/null 2>&1 & echo $!").strip()
    box.run("sh", "-c", "echo >/go")
    wait_until(lambda: box.run("test", "-e", f"/proc/{pid}").exit_code == 1)


def test_a_cap_on_processes_binds_only_its_exec(box):
    script = "sleep 1 & sleep 1 & sleep 1 & sleep 1 & echo all"
    capped = box.run("sh", "-c", script.replace("1", "100"), pids=3)
    assert b"Cannot fork" in capped.err and capped.out == b""
    assert box.sh(script) == "all\n"


@pytest.mark.parametrize("end", [lambda it: it.signal(signal.SIGKILL), lambda it: it.close()])
def test_killing_or_freeing_an_exec_ends_all_that_it_started(box, bystander, end):
    with start_sleepers(box, 1003, "wait") as running:
        end(running)
        wait_until(lambda: sleepers(box, 1003) == 0)


def test_a_mib_of_arguments_arrives(box):
    arguments = [f"{n:01023}" for n in range(1024)]
    assert box.output("printf", r"%s\n", *arguments).split() == arguments
    longest = "x" * (128 * 1024 - 1)
    assert box.output("printf", "%s", *[longest] * 9) == longest * 9


@pytest.mark.parametrize(
    ("arguments", "env", "reason"),
    [
        (["x" * 128 * 1024], [], "128 KiB for one argument or variable"),
        ([], ["X=" + "x" * MIB], "128 KiB for one argument or variable"),
        (["x" * 100_000] * 30, [], "together"),
    ],
)
def test_arguments_that_linux_refuses_are_explained(box, arguments, env, reason):
    result = box.run("true", *arguments, env=env)
    assert (result.status, result.exit_code) == ("error", 126) and reason in result.message


@pytest.mark.parametrize(
    ("fields", "code", "named"),
    [
        ({}, errno.EINVAL, "argv"),
        ({"argv": ["true"], "env": ["NAME"]}, errno.EINVAL, "NAME"),
        ({"argv": ["true"], "ulimits": [(0, 2, 1)]}, errno.EINVAL, "ulimit"),
        ({"argv": ["true"], "size": 0}, errno.EINVAL, "size"),
        ({"argv": ["x" * 9 * MIB]}, errno.E2BIG, "8 MiB"),
        ({"language": PYTHON, "code": "1", "terminal": True}, errno.EINVAL, "terminal"),
        ({"language": 9}, errno.EINVAL, "language"),
    ],
)
def test_a_command_that_makes_no_sense_is_refused(box, fields, code, named):
    fields = dict(fields)
    refused, message = failure(box.run, *fields.pop("argv", []), **fields)
    assert refused == code and named in message


def test_execs_and_files_fail_once_their_sandbox_is_destroyed(keep):
    with Sandbox() as box:
        running = keep(box.start("sh", "-c", "echo ready; sleep 1000")).expect(b"ready")
        file = keep(box.open("/usr/bin/python3"))
    assert (running.wait().status, running.result.message) == ("error", "the sandbox was destroyed")
    assert failure(lambda: list(iter(file.read, b""))) == (errno.EPIPE, "the sandbox was destroyed")
