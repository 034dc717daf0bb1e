"""An init that lies cannot crash, stall or bloat the library or `mayfly run`."""

import errno
import json
import os
import re
import select
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from bare_metal import GUESTS, REPORT, Told, only_x86
from harness import MIB, PATIENCE, mayfly, parts_with, refusal, start
from libmayfly import WRITE, Sandbox, failure
from lies import (
    ANSWER,
    ANSWER_AND_READ_NOTHING,
    BOOT,
    CALL,
    CRASH,
    END,
    FRAME_MAX,
    HANG_UP,
    STDIN_WINDOW,
    Action,
    Ending,
    Type,
    credit,
    directory,
    done,
    entry,
    file,
    flood,
    frame,
    header,
    liar,
    link,
    on_console,
    opening,
    send,
    step,
    trickle,
    verdict,
)

pytestmark = only_x86

RUN = ["run", "--cold", "-m", "64m"]
RAN = BOOT + ANSWER + send(verdict())

BROKE = "the guest broke the protocol, and was killed"
DROPPED = "the guest dropped the request"
SILENT = "the guest stopped answering"
LATE = "the guest gave no verdict after the timeout, and was killed"

NASTY = b"\x1b]0;title\x07\r\nmayfly: \xc2\x9b2J\x7f%n"
TAMED = "?]0;title???mayfly: ??2J?%n"


def run_liar(tmp_path, script, *flags, **options):
    return mayfly(*RUN, "--timeout", "0", *flags, "true", env=liar(tmp_path, script), **options)


def boot_liar(tmp_path, script):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in liar(tmp_path, BOOT + script).items():
            patch.setenv(name, str(value))
        return Sandbox(cold=True, memory_bytes=64 * MIB)


def each(cases, names="script"):
    return pytest.mark.parametrize(names, cases.values(), ids=cases.keys())


# --- Lies that use up the library's patience. They all begin now, and are looked at last. ---


def run_and_watch(environment, *flags):
    """How it ended, and the most memory that mayfly had on the way."""
    peak = 0
    with start(*RUN, *flags, "true", env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(10 * PATIENCE):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status)), 0)
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.1), process.stderr.read().decode(), peak << 10
        finally:
            process.kill()
    raise AssertionError("mayfly never gave up")


OVERSTAYS = {
    "never answers": b"",
    "says nothing": ANSWER,
    "trickles one frame": ANSWER + trickle(header(FRAME_MAX, Type.STDOUT)),
    "trickles many frames": ANSWER + send(frame(Type.STDOUT, b"x"), 10**6, pause_ms=200),
    "floods": ANSWER + flood(frame(Type.STDOUT, b"x" * 50)),
}

STALLS = {
    "no answer to a freeze": (b"", lambda box, _: box.fork()),
    "a trickled freeze": (ANSWER + trickle(header(9000, Type.DONE)), lambda box, _: box.save("x")),
    "a trickled file": (
        ANSWER + send(done()) + trickle(header(9000, Type.DATA)),
        lambda box, _: box.read("/f"),
    ),
    "a trickled listing": (
        ANSWER + send(entry(b"f", stat.S_IFREG), 10**6, pause_ms=200),
        lambda box, _: box.list("/"),
    ),
    "a trickled tree": (
        ANSWER + send(entry(b"f", stat.S_IFREG)) + send(frame(Type.DATA, b"x"), 10**6, 200),
        lambda box, scratch: box.copy_out("/f", scratch / "out"),
    ),
    "a write that is never read": (
        ANSWER_AND_READ_NOTHING + send(done()),
        lambda box, _: box.write("/f", bytes(8 * MIB), WRITE),
    ),
}


@pytest.fixture(scope="module", autouse=True)
def slow_lies(request, tmp_path_factory):
    """Only those that a selected test will look at."""
    selected = {
        getattr(item, "callspec", None) and item.callspec.id for item in request.session.items
    }

    def stall(box, act, scratch):
        with box:
            return failure(act, box, scratch)

    with ThreadPoolExecutor(len(STALLS) + len(OVERSTAYS)) as pool:
        outcomes = {}
        for name in STALLS.keys() & selected:
            scratch = tmp_path_factory.mktemp("stall")
            script, act = STALLS[name]
            outcomes[name] = pool.submit(stall, boot_liar(scratch, script), act, scratch)
        for name in OVERSTAYS.keys() & selected:
            environment = liar(tmp_path_factory.mktemp("overstay"), BOOT + OVERSTAYS[name])
            outcomes[name] = pool.submit(run_and_watch, environment, "--timeout", "1s")
        yield outcomes


# --- Commands ---


def test_the_liar_can_tell_the_truth(tmp_path):
    script = BOOT + ANSWER + send(frame(Type.STDOUT, b"hi") + verdict(code=7, stdout_bytes=2))
    script += ANSWER + send(directory(b"top", file(b"f"), link(b"l", b"f")))
    finished = run_liar(tmp_path, script, "--copy-out", f"/top:{tmp_path}/out")
    assert (finished.returncode, finished.stdout, finished.stderr) == (7, b"hi", b"")
    assert (tmp_path / "out/l").read_text() == "planted"


@each(
    {
        "a frame of 4 GiB": header(2**32 - 1, Type.STDOUT),
        "a frame one byte too large": frame(Type.STDOUT, bytes(FRAME_MAX + 1)),
        "another version": header(0, Type.VERDICT, version=2),
        "an unknown frame": frame(999),
        "the library's own frame": frame(Type.STDIN, b"x"),
        "another request's frame": done(),
        "empty output": frame(Type.STDOUT),
        "a value from a program": frame(Type.VALUE, b"1"),
        "credit for what was not sent": credit(1),
        "credit of nothing": credit(0),
        "a verdict cut short": frame(Type.VERDICT, verdict()[8:-1]),
        "an unknown ending": verdict(ending=6, code=1),
        "an exit code of 256": verdict(code=256),
        "death by signal 0": verdict(Ending.SIGNAL, 0),
        "success that never started": verdict(Ending.NEVER_STARTED, 0),
        "a timeout that was not set": verdict(Ending.TIMEOUT, 9),
        "a CPU limit that was not set": verdict(Ending.CPU_TIME, 9),
        "output that was not sent": verdict(stdout_bytes=1),
        "a time that JSON cannot hold": verdict(wall_ms=2**63),
    },
    "frames",
)
def test_a_false_frame_ends_the_sandbox(tmp_path, frames):
    script = BOOT + ANSWER + send(frames + verdict())
    assert refusal(run_liar(tmp_path, script)) == f"mayfly: {BROKE}"


def test_output_beyond_the_limit_is_not_passed_on(tmp_path):
    script = BOOT + ANSWER + flood(frame(Type.STDOUT, b"x" * 100))
    finished = run_liar(tmp_path, script, "--max-output", "1000")
    assert (finished.returncode, finished.stdout) == (125, b"x" * 1000)
    assert BROKE in finished.stderr.decode()


def test_a_guest_that_hangs_up_in_the_middle_of_a_frame(tmp_path):
    assert DROPPED in refusal(run_liar(tmp_path, BOOT + ANSWER + send(verdict()[:-1]) + HANG_UP))


def test_a_guest_that_was_caught_lying_is_gone(tmp_path):
    with boot_liar(tmp_path, ANSWER + send(frame(999)) + ANSWER + send(verdict())) as box:
        assert box.run("true").message == BROKE
        assert failure(box.run, "true") == (errno.EPIPE, "the sandbox was killed")


def test_false_credit_does_not_make_the_library_hold_more_input(tmp_path):
    script = ANSWER_AND_READ_NOTHING + send(credit(FRAME_MAX), 10**6, pause_ms=100)
    with boot_liar(tmp_path, script) as box, box.start("cat", open_stdin=True) as command:
        taken = 0
        while not command.result:
            with suppress(BlockingIOError):
                while True:
                    taken += command.write(bytes(FRAME_MAX))
            command.next()
    assert command.result.message == BROKE and STDIN_WINDOW < taken < 4 * MIB


def test_credit_from_a_guest_that_has_stopped_reading_wakes_nobody(tmp_path):
    will_not_receive = 1
    script = ANSWER + step(Action.RECEIVE, STDIN_WINDOW)
    script += step(Action.SHUTDOWN, will_not_receive, pause_ms=300)
    script += send(credit(STDIN_WINDOW), pause_ms=300)
    script += send(credit(STDIN_WINDOW - 1) + credit(1) + frame(Type.STDOUT, b"lied"))
    with boot_liar(tmp_path, script) as box, box.start("cat", input=bytes(4 * MIB)) as command:
        command.expect(b"lied")
        idle_wakings = 0
        while select.select([command], [], [], 0.2)[0]:
            idle_wakings += 1
            assert command.next(0) is None and idle_wakings < 1000


# --- Words ---


def test_a_verdicts_message_is_one_short_printable_line(tmp_path):
    message = NASTY + b"x" * 60000
    script = BOOT + ANSWER + send(verdict(Ending.NEVER_STARTED, 125, message=message))
    line = refusal(run_liar(tmp_path, script))
    assert line.startswith(f"mayfly: {TAMED}xxx") and len(line) < 2000


def test_a_verdict_with_no_words_is_given_some(tmp_path):
    script = BOOT + ANSWER + send(verdict(Ending.NEVER_STARTED, 125))
    assert refusal(run_liar(tmp_path, script)) == "mayfly: the command did not start"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_the_console_is_printable(tmp_path, flags):
    script = BOOT + ANSWER + on_console(bytes(range(256)) + NASTY) + CRASH
    finished = run_liar(tmp_path, script, *flags)
    shown = (
        json.loads(finished.stdout)["console"]
        if flags
        else finished.stderr.decode("utf-8", "replace")
    )
    assert finished.returncode == 125 and "?]0;title?\nmayfly: ??2J?%n" in shown
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", shown)


# --- Booting ---


@each(
    {
        "a frame of 4 GiB": (CALL + send(header(2**32 - 1, Type.DONE)), "its init is broken"),
        "the wrong frame": (CALL + send(verdict()), "its init is broken"),
        "endless news": (CALL + flood(done()), "its init is broken"),
        "no news": (CALL + HANG_UP, "its init is broken"),
        "an unknown errno": (CALL + send(done(2**31)) + HANG_UP, "its init is broken"),
        "a nasty failure": (CALL + send(done(errno.EIO, NASTY)) + HANG_UP, TAMED),
        "a failure with no words": (CALL + send(done(errno.EIO)) + HANG_UP, "Input/output error"),
        "a crash": (CRASH, "the guest's kernel stopped"),
        "a nasty panic": (on_console(b"Kernel panic" + NASTY) + CRASH, "Kernel panic?]0;title?"),
    },
    ("script", "cause"),
)
def test_a_lie_at_boot(tmp_path, script, cause):
    assert refusal(run_liar(tmp_path, script)) == f"mayfly: the guest did not boot: {cause}"


def test_a_lie_at_boot_leaves_no_template(tmp_path):
    environment = liar(tmp_path, CALL + flood(done()))
    assert "its init is broken" in refusal(mayfly("run", "true", env=environment))
    assert os.listdir(tmp_path / "cache/templates") == [".lock"]


# --- Forks and files ---

REGULAR = entry(b"f", stat.S_IFREG)
ACTS = {
    "fork": lambda box: box.fork(2),
    "save": lambda box: box.save("lie"),
    "stat": lambda box: box.stat("/f"),
    "list": lambda box: box.list("/"),
    "read": lambda box: box.read("/f"),
    "write": lambda box: box.write("/f", bytes(4 * MIB)),
}


@each(
    {
        "freeze: the wrong frame": ("fork", send(verdict()), BROKE),
        "freeze: a huge frame": ("save", send(header(2**31, Type.DONE)), BROKE),
        "freeze: a nasty failure": ("fork", send(done(errno.EIO, NASTY)), TAMED),
        "freeze: a failure with no words": ("save", send(done(errno.EIO)), "Input/output error"),
        "freeze: a hang-up": ("fork", HANG_UP, DROPPED),
        "freeze: a crash": ("save", CRASH, "the guest's kernel stopped"),
        "thaw: the wrong frame": ("fork", send(done()) + ANSWER + send(END), BROKE),
        "thaw: a crash": ("fork", send(done()) + ANSWER + CRASH, "the guest's kernel stopped"),
        "stat: no entry": ("stat", send(done()), BROKE),
        "stat: endless entries": ("stat", flood(REGULAR), BROKE),
        "list: a path for a name": ("list", send(entry(b"../f", stat.S_IFREG)), BROKE),
        "read: endless nothing": ("read", send(done()) + flood(frame(Type.DATA)), BROKE),
        "read: no end": ("read", send(done() + frame(Type.DATA, b"x")) + HANG_UP, DROPPED),
        "write: success too soon": ("write", send(done() * 2) + HANG_UP, BROKE),
    },
    ("act", "script", "message"),
)
def test_a_lie_in_answer_to_a_request(tmp_path, home, act, script, message):
    with boot_liar(tmp_path, ANSWER + script) as box:
        assert failure(ACTS[act], box)[1].startswith(message)
    assert not (home / "data/snapshots/lie").exists()


# --- Trees ---


def copy_out(tmp_path, tree, guest_path="/top"):
    """`outside`, which is beside the destination, must not be touched."""
    (tmp_path / "host/outside").mkdir(parents=True)
    (tmp_path / "host/out").mkdir()
    script = RAN + ANSWER + tree
    finished = run_liar(tmp_path, script, "--copy-out", f"{guest_path}:{tmp_path}/host/out")
    assert sorted(os.listdir(tmp_path / "host")) == ["out", "outside"]
    assert os.listdir(tmp_path / "host/outside") == []
    return finished


def within_top(*children):
    return send(directory(b"top", *children))


@each(
    {
        "a parent": (within_top(directory(b"..", directory(b"outside", file(b"f")))), BROKE),
        "a relative path": (within_top(file(b"../outside/f")), BROKE),
        "a name with a NUL": (within_top(directory(b"..\0x", file(b"f"))), BROKE),
        "no name": (within_top(file(b"")), BROKE),
        "a name too long": (within_top(file(b"x" * 256)), BROKE),
        "a device": (within_top(entry(b"disk", stat.S_IFBLK | 0o666)), BROKE),
        "a link for the top": (send(link(b"top", b"outside")), BROKE),
        "data for a directory": (within_top(frame(Type.DATA, b"x")), BROKE),
        "endless depth": (flood(opening(b"d")), BROKE),
        "endless nothing": (send(REGULAR) + flood(frame(Type.DATA)), BROKE),
        "success in the middle": (send(opening(b"top") + done()), BROKE),
        "no end": (send(opening(b"top") + file(b"f")) + HANG_UP, DROPPED),
        "a nasty failure": (send(done(errno.EIO, NASTY)), TAMED),
        "a failure with no words": (send(done(errno.EIO)), "Input/output error"),
        "a link and then a directory": (
            within_top(link(b"d", b"../outside"), directory(b"d", file(b"f"))),
            "/out/d: Not a directory",
        ),
        "a nasty name that fails": (
            within_top(directory(NASTY), file(NASTY)),
            f"/out/{TAMED}: Is a directory",
        ),
    },
    ("tree", "message"),
)
def test_a_hostile_tree_is_refused(tmp_path, tree, message):
    line = refusal(copy_out(tmp_path, tree))
    assert line.startswith("mayfly: --copy-out: ") and message in line


def test_a_hostile_tree_is_made_harmless(tmp_path):
    tree = within_top(link(b"f", b"../outside/f"), file(b"f", mode=0o6755))
    assert copy_out(tmp_path, tree).returncode == 0
    assert (tmp_path / "host/out/f").lstat().st_mode == stat.S_IFREG | 0o755


def test_the_guest_does_not_name_the_top_of_a_tree(tmp_path):
    assert copy_out(tmp_path, send(file(b".profile")), "/asked").returncode == 0
    assert os.listdir(tmp_path / "host/out") == ["asked"]


@each(
    {
        "bytes": (send(REGULAR) + flood(frame(Type.DATA, bytes(1000))), "size"),
        "entries": (send(opening(b"top")) + flood(file(b"f")), "entries"),
    },
    ("tree", "limit"),
)
def test_an_endless_tree_meets_its_limit(tmp_path, tree, limit):
    with boot_liar(tmp_path, ANSWER + tree) as box:
        code, message = failure(box.copy_out, "/top", tmp_path / "out", bytes=MIB, entries=100)
    assert code == errno.EFBIG and message.endswith(f"over the limit on its {limit}")


# --- A monitor that has been taken over ---


def report(told, code=0, message=b"", console=b"", version=1):
    return REPORT.pack(version, told, code, message) + console


RUNNING = report(Told.RUNNING)


@each(
    {
        "a short report": ([RUNNING[:-1]], "sent a malformed report"),
        "another version": ([report(Told.RUNNING, version=2)], "sent a malformed report"),
        "an unknown report": ([report(2**32 - 1)], "answered out of turn"),
        "a second start": ([RUNNING, RUNNING], "answered out of turn"),
        "a failure of 0": ([report(Told.FAILED, 0, NASTY)], TAMED),
        "words with no end": ([report(Told.FAILED, 2**31, b"x" * 244, b"y" * 7000)], "x" * 243),
        "an unknown call": ([report(Told.VIOLATION, 2**32 - 1)], "call unknown (4294967295)"),
        "silence": ([RUNNING], "the sandbox's monitor stopped answering"),
    },
    ("packets", "ending"),
)
def test_a_lying_monitor(tmp_path, packets, ending):
    script = b"".join(struct.pack("<I", len(packet)) + packet for packet in packets)
    usurper = {"mayfly-vmm": (GUESTS / "usurper").read_bytes()}
    environment = parts_with(tmp_path, vmlinux=script, **usurper)
    (environment["MAYFLY_LIBEXEC_DIR"] / "mayfly-vmm").chmod(0o755)
    assert refusal(mayfly(*RUN, "true", env=environment)).endswith(ending)


# --- The slow ones ---


@pytest.mark.parametrize("lie", OVERSTAYS)
def test_a_guest_cannot_put_off_its_timeout(slow_lies, lie):
    status, complaint, peak = slow_lies[lie].result()
    assert (status, complaint) == (124, f"mayfly: {LATE}\n")
    assert 0 < peak < 12 * MIB  # a flood is cut off only after 16


@pytest.mark.parametrize("lie", STALLS)
def test_a_guest_cannot_stall_a_request(slow_lies, lie):
    assert slow_lies[lie].result(PATIENCE) == (errno.ETIMEDOUT, SILENT)
