"""Guests that try to make the monitor hold more and more, or keep it from its owner."""

import os
import re
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bare_metal import (
    CONSOLE_SIZE,
    HOSTS,
    LOCAL,
    Ask,
    Told,
    boot,
    needs_local_monitor,
    on_each_host,
    only_x86,
    read_to_end,
)
from harness import MIB, wait_until

pytestmark = only_x86

MOST_STREAMS = 512
WINDOW = 256 << 10
OPEN_PORT = 7


@contextmanager
def endless_input(monitor):
    """Gives a list whose one item counts the bytes that a new stream has taken."""
    taken = [0]

    def send():
        with suppress(OSError):
            while True:
                taken[0] += stream.send(bytes(16 << 10))

    with monitor.open_stream() as stream:
        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield taken
        finally:
            stream.shutdown(socket.SHUT_RDWR)
            sender.join()


@on_each_host
def test_false_credit_gets_no_more_than_it_claims(host):
    with boot(host, "floods", "false_credit") as monitor, endless_input(monitor):
        monitor.await_console("passed")


@on_each_host
def test_endless_credit_does_not_make_the_monitor_read_ahead(host):
    with (
        boot(host, "floods", "endless_credit_and_no_buffers") as monitor,
        endless_input(monitor) as taken,
    ):
        monitor.await_console("passed")
        for _ in range(100):
            monitor.console()
        assert MIB // 2 < taken[0] < 4 * MIB  # the guest's buffers, and the sockets on the way


@on_each_host
def test_a_guest_that_overruns_its_credit_loses_the_stream(host):
    with boot(host, "floods", "overrun_the_window") as monitor, monitor.open_stream() as stream:
        monitor.await_console("passed")
        assert 0 < len(read_to_end(stream)) < 4 * MIB


@on_each_host
def test_refusals_are_not_kept_without_limit(host):
    with boot(host, "floods", "call_a_closed_port_without_end") as monitor:
        monitor.await_console("passed")


@on_each_host
def test_one_socket_takes_one_call(host):
    with (
        boot(host, "floods", "call_an_open_port_without_end", paused=True) as monitor,
        monitor.open_stream(Ask.ACCEPT, OPEN_PORT) as stream,
    ):
        monitor.resume()
        monitor.await_console("passed")
        assert stream.recv(100) == b"first"


def test_no_way_of_failing_leaks_a_stream():
    """There are four ways, so any one that leaked would fill the table."""
    with boot(HOSTS[0], "floods", "spoil_every_stream") as monitor:
        for _ in range(4 * MOST_STREAMS + 60):
            with monitor.open_stream() as stream:
                assert read_to_end(stream) == b"x"


@on_each_host
def test_calls_that_are_never_answered_cost_only_the_table(host):
    with boot(host, "honest", "hello") as monitor:
        for _ in range(MOST_STREAMS):
            monitor.open_stream().close()
        for _ in range(200):  # past the monitor's limit on descriptors
            with monitor.open_stream() as stream:
                assert read_to_end(stream) == b""
        monitor.await_console("passed")


def lines_printed(monitor):
    console = monitor.console()
    numbers = [int(number) for number in re.findall(r"\n(\d+) ", console)] or [0]
    assert len(console) <= CONSOLE_SIZE
    return numbers[-1]


@on_each_host
def test_the_console_keeps_only_its_last_page(host):
    with boot(host, "floods", "print_without_end") as monitor:
        wait_until(lambda: lines_printed(monitor) > 200)
        monitor.save().close()
        console = monitor.console()
    numbers = [int(number) for number in re.findall(r"\n(\d+) ", console)]
    assert len(console) == CONSOLE_SIZE
    assert numbers[0] > 100 and numbers == list(range(numbers[0], numbers[-1] + 1))


def kicks_while_a_stream_opens(monitor):
    """The guest prints a count of its kicks, as one byte."""
    before = monitor.console()
    wait_until(lambda: monitor.console() != before)
    os.kill(monitor.pid, signal.SIGSTOP)  # so that it finds all three requests waiting
    monitor.send(Ask.CONSOLE)
    monitor.open_stream().close()
    monitor.send(Ask.CONSOLE)
    os.kill(monitor.pid, signal.SIGCONT)
    earlier, later = (ord(monitor.expect(Told.CONSOLE).console[-1]) for _ in range(2))
    return (later - earlier) % 256


@needs_local_monitor
def test_a_guest_that_holds_a_device_cannot_shut_out_the_owner():
    with boot(LOCAL, "races", "hold_the_vsock_device") as monitor:
        monitor.spread_threads()
        waits = sorted(kicks_while_a_stream_opens(monitor) for _ in range(20))
    assert waits[14] <= 2, waits  # the host may have preempted it during a few


def resident(monitor):
    status = Path(f"/proc/{monitor.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+) kB", status)[1]) << 10


@needs_local_monitor
def test_the_monitors_memory_is_bounded():
    """The figures include what these guests touch of their own RAM, which is about a MiB."""
    with boot(LOCAL, "floods", "print_without_end") as monitor:
        wait_until(lambda: lines_printed(monitor) > 100)
        before = resident(monitor)
        wait_until(lambda: lines_printed(monitor) > 1100)
        assert resident(monitor) - before < 32 << 10  # half of what was printed

    for scenario in ["call_a_closed_port_without_end", "endless_credit_and_no_buffers"]:
        with boot(LOCAL, "floods", scenario) as monitor, ExitStack() as input:
            if "credit" in scenario:
                input.enter_context(endless_input(monitor))
            monitor.await_console("passed")
            assert resident(monitor) < 2 * MIB

    # The most that a guest can make it hold: a full window on every stream that the host opens.
    with boot(LOCAL, "floods", "fill_every_stream") as monitor:
        with ExitStack() as streams:
            for number in range(1, MOST_STREAMS + 1):
                streams.enter_context(monitor.open_stream())
                monitor.await_console(rf"\b{number} filled")
            with monitor.open_stream() as one_too_many:
                assert read_to_end(one_too_many) == b""
        assert MOST_STREAMS * WINDOW <= resident(monitor) < MOST_STREAMS * WINDOW + 2 * MIB
