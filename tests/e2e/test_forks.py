"""Forks: copies of one instant, which then have nothing to do with each other."""

import contextlib
import errno
import os
import random
import resource
import stat
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from harness import MIB, wait_until
from libmayfly import SHELL, WRITE, Sandbox, failure

NOISE = random.Random(0).randbytes(2 * MIB)

# Counts in memory and in two files, so a copy that mixed two instants would stop at once.
COUNTER = """
n=0; echo 0 >a; echo 0 >b; echo 0 >log; echo ready
while read -r a <a; read -r b <b; [ "$a $b" = "$n $n" ]; do
    n=$((n + 1)); echo $n >a; echo $n >b; echo $n >>log
done
"""


@pytest.fixture
def fork(keep):
    return lambda sandbox, count=1: [keep(copy) for copy in sandbox.fork(count)]


def assert_counting(box, directories):
    for log in (f"{directory}/log" for directory in directories):
        before = box.stat(log).size
        wait_until(lambda log=log, before=before: box.stat(log).size > before + 10)
        counted = box.read(log).split()
        assert counted == [b"%d" % n for n in range(len(counted))]


def test_forks_start_alike_and_then_go_their_own_ways(keep, fork):
    parent = keep(Sandbox())
    parent.write("/file", b"before")
    parent.shell("cd /tmp; word=before; sleep 1000 & server=$!")
    family = [parent, *fork(parent, 3)]
    report = "echo $word $(cat /file) $PWD $(cat /proc/$server/comm)"
    for n, member in enumerate(family):
        assert member.shell(report).out == b"before before /tmp sleep\n"
        member.shell(f"word={n}; echo {n} >/file" + "; kill $server; wait" * (n == 1))
    for n, member in enumerate(family):
        assert member.shell(report).out.decode() == f"{n} {n} /tmp{' sleep' * (n != 1)}\n"


@pytest.mark.parametrize("cold", [False, True])
def test_forks_of_forks_outlive_their_ancestors(keep, fork, cold):
    box = keep(Sandbox(cold=cold, memory_bytes=64 * MIB))
    for generation in range(5):
        box.shell(f"line=${{line}}{generation}")
        box.write(f"/{generation}", NOISE[generation::8])
        with box:
            [box] = fork(box)
    assert box.shell("echo $line").out == b"01234\n"
    assert [box.read(f"/{n}") for n in range(5)] == [NOISE[n::8] for n in range(5)]


@pytest.mark.parametrize("shape", [{}, {"cpus": 2, "disk_bytes": 64 * MIB}], ids=["plain", "big"])
def test_a_busy_sandbox_is_copied_at_one_instant(keep, fork, shape):
    box = keep(Sandbox(**shape))
    directories = [f"/{cpu}" for cpu in range(shape.get("cpus", 1))]
    for directory in directories:
        keep(box.start("sh", "-c", COUNTER, directory=directory)).expect(b"ready")
    for _ in range(2):
        with box:
            [child] = fork(box)
            assert_counting(box, directories)
        box = child
    assert_counting(box, directories)
    assert box.output("nproc") == f"{len(directories)}\n"


def test_each_fork_has_a_disk_of_its_own(keep, fork):
    parent = keep(Sandbox(cpus=2, disk_bytes=64 * MIB))
    parent.write("/flushed", NOISE)
    parent.sh("sync")
    parent.write("/cached", NOISE[::-1])
    family = [parent, *fork(parent, 2)]
    for n, member in enumerate(family):
        member.sh(f"printf {n} | dd of=/flushed conv=notrunc; sync")
    for n, member in enumerate(family):
        for path, data in [("/flushed", b"%d" % n + NOISE[1:]), ("/cached", NOISE[::-1])]:
            # A direct read comes from the disk, and not from the guest's memory.
            assert member.run("dd", f"if={path}", "bs=1M", "iflag=direct").out == data


def test_what_is_open_stays_with_the_parent_and_goes_on_unheard_in_a_fork(keep, fork):
    parent = keep(Sandbox())
    waiter = "echo ready; until [ -e /go ]; do sleep 0.05; done; head -c 1M /dev/zero; "
    program = keep(parent.start("sh", "-c", waiter + "touch /done")).expect(b"ready")
    command = keep(parent.start(language=SHELL, code=waiter + "ended=yes")).expect(b"ready")
    cat = keep(parent.start("cat", open_stdin=True))
    flood = keep(parent.start("seq", "300000")).expect(b"1\n")
    writer, reader = keep(parent.open("/half", WRITE)), keep(parent.open("/usr/bin/python3"))
    writer.write(NOISE)
    start = reader.read()

    [child] = fork(parent)
    child.write("/go", b"")
    assert child.shell("echo $ended").out == b"yes\n"
    wait_until(lambda: "done" in child.list("/"))
    assert NOISE.startswith(child.read("/half"))
    assert child.sh("cat /proc/[0-9]*/comm || true").split().count("init") == 1

    assert "done" not in parent.list("/")
    parent.write("/go", b"")
    assert program.wait().out == command.wait().out == b"ready\n" + bytes(MIB)
    cat.write(b"still here")
    cat.expect(b"still here")
    assert flood.wait().out.split() == [b"%d" % (n + 1) for n in range(300_000)]
    writer.write(b"end")
    writer.close()
    assert parent.read("/half") == NOISE + b"end"
    assert start + b"".join(iter(reader.read, b"")) == child.read("/usr/bin/python3")


def test_a_running_exec_keeps_its_limits_in_a_fork(keep, fork):
    parent = keep(Sandbox())
    script = "echo $$; until [ -e /go ]; do sleep 0.2; done; exec tail /dev/zero"
    running = keep(parent.start("sh", "-c", script, memory_bytes=16 * MIB)).expect(b"\n")
    [child] = fork(parent)
    child.write("/go", b"")
    wait_until(lambda: running.out.decode().strip() not in child.list("/proc"))
    assert running.next(0) is None


def captures():
    """The sizes of the nameless files that this process has open only for reading."""
    sizes = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if os.fspath(link.readlink()).startswith(os.environ["MAYFLY_CACHE_DIR"]):
                read_only, status = not link.lstat().st_mode & stat.S_IWUSR, link.stat()
                sizes |= {status.st_size} if read_only and status.st_nlink == 0 else set()
    return sizes


def cost_of_fork(box):
    """What a fork writes. It can be seen only while the copies are being started."""

    def watch_one():
        seen = set()
        with ThreadPoolExecutor() as pool:
            forking = pool.submit(box.fork)
            while not wait([forking], timeout=0.001).done:
                seen |= captures()
        forking.result()[0].close()
        return seen

    return max(wait_until(watch_one))


def test_the_cost_follows_the_pages_changed_and_not_the_size_of_memory(keep):
    box = keep(Sandbox(memory_bytes=2048 * MIB))
    box.sh("true")
    idle = cost_of_fork(box)
    box.sh("head -c 32M /dev/zero >/file")
    assert idle < 16 * MIB and 32 * MIB < cost_of_fork(box) < idle + 48 * MIB


def test_no_two_forks_draw_the_same_random_numbers(keep, fork):
    parent = keep(Sandbox())
    parent.python("import os, random; random.seed(1)")
    waiter = "echo ready; until [ -e /go ]; do sleep 0.2; done; od -N16 -An -x /dev/urandom >/drawn"
    keep(parent.start(language=SHELL, code=waiter)).expect(b"ready")
    family = [parent, *fork(parent, 2)]
    family += fork(family[1])
    drawn = []
    for member in family:
        member.write("/go", b"")
        drawn += [member.shell("cat /drawn").out, member.python("os.urandom(16)").value]
        drawn.append(member.python("random.random()").value)
    assert all(drawn) and len(set(drawn)) == len(drawn)
    assert drawn[2] == repr(random.Random(1).random())


def test_forks_may_be_made_from_many_threads_while_commands_run(box):
    def work(n):
        box.write(f"/{n}", b"%d" % n)
        with box.fork()[0] as copy:
            return copy.output("cat", f"/{n}"), box.output("cat", f"/{n}")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [(str(n), str(n)) for n in range(8)]


def test_a_fork_that_fails_makes_none_and_leaves_the_parent_running(box):
    assert failure(box.fork, 0)[0] == errno.EINVAL
    before = len(os.listdir("/proc/self/fd"))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before + 20, limits[1]))
    try:
        assert failure(box.fork, 100)[0] == errno.EMFILE
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    wait_until(lambda: len(os.listdir("/proc/self/fd")) <= before)
    assert box.output("echo", "thawed") == "thawed\n"
