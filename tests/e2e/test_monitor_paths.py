"""The monitor's every path, many times over. Its own filter must never be what ends it."""

import errno
import itertools
import os
import random
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from bare_metal import (
    GUESTS,
    HOSTS,
    LOCAL,
    REQUEST,
    SECTOR_SIZE,
    Ask,
    Monitor,
    Told,
    boot,
    contents_of,
    disk_contents,
    echoes,
    make_disks,
    nameless_file,
    needs_local_monitor,
    on_each_host,
    only_x86,
    read_only,
    read_to_end,
    restore,
)
from harness import BUILD, MIB

pytestmark = only_x86

BUSY = "echo_on_four_busy_processors"


def rounds(host, count):
    """The emulated host is about ten times slower. It does more if it is all that there is."""
    return range(count if host == LOCAL else count // (10 if LOCAL in HOSTS else 3))


def last_words(monitor):
    """All that it says until it has gone."""
    return list(iter(monitor.receive, None))


@on_each_host
def test_an_honest_guest_reads_and_writes_its_disks(host):
    disks = make_disks()
    with boot(host, "honest", "read_and_write", disks=disks) as monitor:
        monitor.await_console("passed")
    expected = bytearray(disk_contents())
    expected[SECTOR_SIZE : 2 * SECTOR_SIZE] = b"\xcc" * SECTOR_SIZE
    assert [contents_of(disk) for disk in disks] == [disk_contents(), expected]


@on_each_host
def test_disks_and_snapshots_are_written_whatever_call_libc_prefers(host):
    newer = BUILD / "tests/hosts/vmm-on-newer-musl"
    with boot(host, "honest", "read_and_write", disks=make_disks(), executable=newer) as monitor:
        monitor.await_console("passed")
        monitor.save().close()


@on_each_host
def test_a_guest_runs_nothing_until_it_is_resumed(host):
    with boot(host, "honest", "call_the_host", paused=True) as monitor:
        for _ in range(20):
            monitor.save().close()
            assert monitor.console() == ""
        with monitor.open_stream(Ask.ACCEPT, port=7) as stream:
            monitor.resume()
            assert stream.recv(5) == b"hello"


@on_each_host
def test_starting_and_stopping(host):
    for turn in rounds(host, 100):
        with boot(host, "honest", "stop", cpus=1 + turn % 4) as monitor:
            assert last_words(monitor) == [
                (Told.GUEST_HALTED, 0, "the guest's kernel stopped", "stopping\n")
            ]


@on_each_host
def test_processors_that_crash_together(host):
    for _ in rounds(host, 30):
        with boot(host, "races", "all_processors_crash_at_once", cpus=4) as monitor:
            assert {report.type for report in last_words(monitor)} == {Told.GUEST_HALTED}


@on_each_host
def test_the_most_processors(host):
    with boot(host, "honest", "echo", cpus=64) as monitor:
        assert echoes(monitor)
        with monitor.save() as snapshot, restore(host, snapshot, cpus=64) as clone:
            assert echoes(clone)


@on_each_host
def test_pausing_a_busy_guest_while_streams_come_and_go(host):
    """Each processor checks its own work, so an instruction lost or done twice stops the guest."""
    message = random.Random(1).randbytes(20_000)
    with boot(host, "honest", BUSY, cpus=4, disks=make_disks()) as monitor:
        for turn in rounds(host, 200):
            with monitor.open_stream() as stream, monitor.open_stream() as abandoned:
                abandoned.sendall(message)
                stream.sendall(message)
                for _ in range(1 + turn % 2):
                    monitor.save(Ask.SAVE if turn % 3 else Ask.SAVE_CHANGES).close()
                for _ in range(1 + turn % 5 // 4):
                    monitor.resume()
                stream.shutdown(socket.SHUT_WR)
                assert read_to_end(stream) == message


@on_each_host
def test_each_clone_is_saved_and_restored_in_its_turn(host):
    shape = {"cpus": 4, "disks": make_disks()}
    with boot(host, "honest", BUSY, **shape) as monitor:
        assert echoes(monitor)
        sources = [monitor.save()]
    for turn in rounds(host, 100):
        with restore(host, *sources, **shape) as clone:
            assert echoes(clone)
            sources = [sources[0], clone.save(Ask.SAVE_CHANGES)] if turn % 5 else [clone.save()]


@on_each_host
def test_a_save_that_fails_leaves_the_guest_running(host):
    with boot(host, "honest", "echo") as monitor, nameless_file() as file:
        for _ in rounds(host, 100):
            with read_only(file) as unwritable:
                monitor.send(Ask.SAVE, unwritable)
            report = monitor.expect(Told.SAVED)
            assert report.code != 0 and report.message.startswith("the snapshot: ")
            monitor.resume()
            assert echoes(monitor)


@on_each_host
def test_memory_that_kvm_cannot_reach_halts_the_guest_and_is_no_failure_of_the_monitors(host):
    unlucky = BUILD / "tests/hosts/vmm-with-lost-page"
    with boot(host, "honest", "hello", executable=unlucky) as monitor:
        (report,) = last_words(monitor)
    assert report.type == Told.GUEST_HALTED and "an access that KVM cannot serve" in report.message


MISTAKES = {
    "start twice": lambda monitor, file: monitor.start(Ask.BOOT, [file]),
    "unknown request": lambda monitor, file: monitor.send(99),
    "missing descriptor": lambda monitor, file: monitor.send(Ask.CONNECT),
    "too many descriptors": lambda monitor, file: monitor.send(Ask.SAVE, *[file] * 8),
    "short packet": lambda monitor, file: monitor.send_packet(b"\1"),
    "long packet": lambda monitor, file: monitor.send_packet(bytes(REQUEST.size + 1)),
}


@on_each_host
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_bad_request_is_named_under_the_filter(host, mistake):
    for _ in rounds(host, 10):
        with boot(host, "honest", "echo", cpus=2) as monitor, nameless_file() as file:
            MISTAKES[mistake](monitor, file)
            (report,) = last_words(monitor)
        assert (report.type, report.code) == (Told.FAILED, errno.EPROTO)
        assert report.message.startswith("the monitor ")


@on_each_host
def test_a_start_that_fails_is_named(host):
    kernel = (GUESTS / "honest.elf").read_bytes()
    for ask, source, memory, words in [
        (Ask.BOOT, kernel[:5000], 32 * MIB, "the kernel is truncated"),
        (Ask.BOOT, bytes(5000), 32 * MIB, "the kernel is not an uncompressed ELF file"),
        (Ask.BOOT, kernel, MIB, "too little memory to hold the kernel"),
        (Ask.RESTORE, kernel[:100], 32 * MIB, "the snapshot is truncated"),
        (Ask.RESTORE, bytes(MIB), 32 * MIB, "the snapshot is not one of mayfly's"),
    ]:
        with Monitor(host) as monitor, nameless_file(source) as file:
            monitor.start(ask, [file], memory=memory)
            (report,) = last_words(monitor)
        assert report.type == Told.FAILED and words in report.message


def hang_up_and_cut_the_lifeline():
    for turn in range(40):
        with boot(LOCAL, "honest", BUSY, cpus=4, disks=make_disks(), paused=turn < 4) as monitor:
            if turn % 2:
                monitor.control.close()
                assert monitor.wait() == 0
            else:
                os.close(monitor.lifeline)
                monitor.lifeline = None
                assert last_words(monitor) == []
                assert monitor.wait() == -signal.SIGKILL


def survive_signals():
    """Some stop it, some are ignored, and one is that with which it kicks its own processors."""
    harmless = [signal.SIGUSR1, signal.SIGWINCH, signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ]
    finished = threading.Event()

    def pester(pid):
        for sent in itertools.count():
            os.kill(pid, signal.SIGSTOP)
            os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            os.kill(pid, signal.SIGCONT)
            os.kill(pid, harmless[sent % len(harmless)])
            if finished.wait(0.002):
                return sent

    with ExitStack() as stack:
        monitor = stack.enter_context(boot(LOCAL, "honest", BUSY, cpus=4, disks=make_disks()))
        pestering = stack.enter_context(ThreadPoolExecutor()).submit(pester, monitor.pid)
        stack.callback(finished.set)
        for _ in range(100):
            assert echoes(monitor)
            monitor.save().close()
            monitor.resume()
    assert pestering.result() > len(harmless)


@needs_local_monitor
def test_signals_and_the_owners_going():
    survive_signals()
    hang_up_and_cut_the_lifeline()
