"""The monitor's every path, many times over. Its own filter must never be what ends it."""

import platform

import pytest
from bare_metal import (
    HOSTS,
    SECTOR_SIZE,
    Ask,
    boot,
    contents_of,
    disk_contents,
    make_disks,
)

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the tiny guests are for x86-64"),
    pytest.mark.parametrize("host", HOSTS),
]


def test_an_honest_guest_reads_and_writes_its_disks(host):
    disks = make_disks()
    with boot(host, "honest", "read_and_write", disks=disks) as monitor:
        monitor.await_console("passed")
    expected = bytearray(disk_contents())
    expected[SECTOR_SIZE : 2 * SECTOR_SIZE] = b"\xcc" * SECTOR_SIZE
    assert [contents_of(disk) for disk in disks] == [disk_contents(), expected]


def test_a_guest_runs_nothing_until_it_is_resumed(host):
    with boot(host, "honest", "call_the_host", paused=True) as monitor:
        for _ in range(20):
            monitor.save().close()
            assert monitor.console() == ""
        with monitor.open_stream(Ask.ACCEPT, port=7) as stream:
            monitor.resume()
            assert stream.recv(5) == b"hello"
