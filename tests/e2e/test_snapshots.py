"""Saved sandboxes: starting from them, replacing them, and refusing them."""

import ctypes
import errno
import itertools
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, MIB, PATIENCE, output, refusal, run
from libmayfly import Sandbox, call, failure

SMALL = {"memory_bytes": 64 * MIB}


@pytest.fixture(scope="module")
def saves(home):
    (home / "data/snapshots").mkdir(exist_ok=True)
    return home / "data/snapshots"


def read_from(name, path="/state"):
    with Sandbox(snapshot=name) as box:
        return box.read(path)


def test_a_save_has_the_processes_memory_and_files_of_its_instant(keep):
    with Sandbox(cpus=2, disk_bytes=64 * MIB) as original:
        original.shell("word=saved; echo saved >/state; sync; sleep 1000 & server=$!")
        original.save("Whole")
        original.shell("word=later; echo later >/state; sync; kill $server")
        assert original.shell("echo $word").out == b"later\n"
    report = "echo $word $(dd if=/state iflag=direct) $(cat /proc/$server/comm) $(nproc)"
    for _ in range(2):
        box = keep(Sandbox(snapshot="whole"))
        assert box.shell(report).out == b"saved saved sleep 2\n"
        box.shell("word=changed; echo changed >/state; sync")
    assert output("--snapshot", "WHOLE", "cat", "/state") == "saved\n"


def test_saves_and_forks_may_follow_each_other_in_any_order(keep):
    box = keep(Sandbox(**SMALL, cold=True))
    for step in "sfsffs":
        box.shell(f"steps=${{steps}}{step}")
        if step == "s":
            box.save("chain")
        with box:
            box = keep(Sandbox(snapshot="chain") if step == "s" else box.fork()[0])
    call("forget", "chain")
    assert keep(box.fork()[0]).shell("echo $steps").out == b"sfsffs\n"


def test_each_start_from_a_warm_python_has_new_random_numbers_and_the_right_time(keep):
    with Sandbox(image="dev") as original:
        warm = "import numpy, os, random, time; random.seed(1); numpy.random.seed(1)"
        original.python(warm + "; own = numpy.random.default_rng(); began = time.monotonic()")
        original.save("warm")
    time.sleep(2)
    drawn, own = [], set()
    for _ in range(2):
        before = time.time()
        box = keep(Sandbox(snapshot="warm"))
        assert before <= float(box.python("time.time()").value) <= time.time() + 1
        assert box.python("time.monotonic() > began, int(numpy.eye(3).sum())").value == "(True, 3)"
        for source in ("random.random()", "numpy.random.rand()", "os.urandom(16)"):
            drawn.append(box.python(source).value)
        own.add(box.python("own.random()").value)
    assert all(drawn) and len(set(drawn)) == len(drawn)
    assert len(own) == 1, "docs/snapshots.md says that the user's own generators are shared"
    box.python("random.seed(5); first = random.random(); random.seed(5)")
    assert box.python("random.random() == first").value == "True"


def test_a_name_is_checked(box):
    for name in ("", "../up", ".hidden", "a b", "x" * 101, None):
        assert failure(box.save, name)[0] == failure(call, "forget", name)[0] == errno.EINVAL
    missing = (errno.ENOENT, "there is no snapshot called none")
    assert failure(Sandbox, snapshot="none") == failure(call, "forget", "none") == missing
    assert missing[1] in refusal(run("--snapshot", "none", "true"))
    assert "its own image" in refusal(run("--snapshot", "none", "--cpus", "2", "true"))


# --- Replacing ---


def test_a_snapshot_can_be_started_while_it_is_being_replaced(keep):
    box = keep(Sandbox(**SMALL))

    def save(number):
        box.write("/state", b"%d" % number)
        box.save("busy")

    save(0)
    seen = []
    with ThreadPoolExecutor(1) as pool:
        saving = [pool.submit(save, number) for number in range(1, 5)]
        while not saving[-1].done():
            seen.append(int(read_from("busy")))
    assert [future.result() for future in saving] == [None] * 4
    assert seen == sorted(seen) and read_from("busy") == b"4"


def test_a_kill_at_any_moment_leaves_the_old_snapshot_or_the_new(saves):
    """What is on disk changes only in system calls, so a kill before each one tries every state."""
    with Sandbox(**SMALL) as box:
        box.write("/state", b"0")
        box.save("atomic")
    state, outcomes = b"0", []
    for moment in itertools.count(1):
        saver = [BUILD / "tests/library/doomed_save", "atomic", str(moment)]
        status = subprocess.run(saver, timeout=PATIENCE).returncode
        assert status in (0, -signal.SIGKILL)
        before, state = state, read_from("atomic")
        assert state in (before, b"%d" % moment)
        outcomes.append(state != before)
        if status == 0:
            break
    assert outcomes == sorted(outcomes) and outcomes.count(False) > 5 and outcomes.count(True) > 2
    assert list(saves.glob(".*")) == []


# --- Refusing ---


def manifest_with(path, version=1, processor=None):
    """Rewrites a manifest, following docs/snapshots.md."""
    old = path.read_bytes()
    magic = struct.pack("<I", 16) + b"mayfly snapshot\0"
    assert old.startswith(magic + struct.pack("<I", 1))
    shape_at, name_at = len(magic) + 4, len(magic) + 4 + struct.calcsize("<IIQQQQ")
    seals_at = len(old) - struct.calcsize("<9QQ")
    name = struct.pack("<I", len(processor) + 1) + processor + b"\0" if processor else None
    new = magic + struct.pack("<I", version) + old[shape_at:name_at]
    new += (name or old[name_at:seals_at]) + old[seals_at:-8]
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    path.write_bytes(new + struct.pack("<Q", xxh3(new, ctypes.c_size_t(len(new)))))


def flip(path):
    """One bit, and the file's time is put back, as it would be by the tools that copy files."""
    before = path.stat()
    with open(path, "r+b") as file:
        byte = os.pread(file.fileno(), 1, before.st_size // 2)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), before.st_size // 2)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_with_flipped_copy(path):
    """The image is a link to one that other tests use."""
    copy = Path(shutil.copy2(path, path.with_name("copy")))
    copy.chmod(0o600)
    flip(copy)
    copy.replace(path)


@pytest.fixture(scope="module")
def with_disk(home):
    with Sandbox(cpus=2, disk_bytes=64 * MIB) as box:
        box.write("/state", b"sound")
        yield box


@pytest.mark.parametrize(
    ("part", "harm", "code", "reason"),
    [
        ("memory", flip, errno.EBADMSG, "its memory is damaged"),
        ("memory", lambda path: os.truncate(path, MIB), errno.EBADMSG, "its memory is damaged"),
        ("disk", flip, errno.EBADMSG, "its disk is damaged"),
        ("disk", Path.unlink, errno.EBADMSG, "its disk is missing"),
        ("image", replace_with_flipped_copy, errno.EBADMSG, "its image is damaged"),
        ("manifest", flip, errno.EBADMSG, "its manifest is damaged"),
        ("manifest", Path.unlink, errno.EBADMSG, "its manifest is missing"),
        ("manifest", lambda path: manifest_with(path, 2), errno.ENOTSUP, "newer than this mayfly"),
        (
            "manifest",
            lambda path: manifest_with(path, processor=b"a 486"),
            errno.ENOTSUP,
            "it was saved on a 486, and this is",
        ),
    ],
)
def test_a_snapshot_that_cannot_be_used_is_refused(with_disk, saves, part, harm, code, reason):
    with_disk.save("harmed")
    harm(saves / "harmed" / part)
    refused, message = failure(Sandbox, snapshot="harmed")
    assert refused == code and "snapshot harmed" in message and reason in message
    assert message in refusal(run("--snapshot", "harmed", "true"))
    call("forget", "harmed")
    assert not (saves / "harmed").exists()


def test_a_snapshot_can_be_copied_with_ordinary_tools(with_disk, saves):
    with_disk.save("original")
    shutil.copytree(saves / "original", saves / "copy", copy_function=shutil.copyfile)
    call("forget", "original")
    assert read_from("copy") == b"sound"
    call("forget", "copy")


def test_what_is_saved_is_not_the_file_that_the_monitor_wrote(home):
    """inotify calls a file with no name by its inode's number."""
    libc, modified = ctypes.CDLL(None), 2
    (home / "data/snapshots").mkdir(exist_ok=True)
    with open(libc.inotify_init(), "rb", buffering=0) as events, Sandbox() as box:
        libc.inotify_add_watch(events.fileno(), bytes(home / "data/snapshots"), modified)
        box.save("copied")
        first_written = re.search(rb"#(\d+)\0", events.read(4096))[1]
    assert int(first_written) != (home / "data/snapshots/copied/memory").stat().st_ino
