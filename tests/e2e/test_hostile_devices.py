"""Guests that break the devices' rules. Each checks for itself what the monitor did about it.

Kinds of bug that other monitors have had, and the scenarios in tests/guests that would find them:

Kind                                Such as            Guest and scenario
----------------------------------  -----------------  -------------------------------------------
buffer past the end of RAM          CVE-2019-18960     rings: buffer_that_runs_off_the_end_of_ram
                                                       packets: data_that_runs_off_the_end_of_ram
queue changed after activation      CVE-2026-5747      registers: queue_changed_while_live
                                                       races: queue_resized_as_it_becomes_ready
unbounded console buffer            CVE-2020-27174     floods: print_without_end
chain's length sizes an allocation                     rings: chain_of_one_byte_too_many
unchecked configuration offset      CVE-2021-45464     registers: configuration_beyond_its_end
unchecked or negative queue index   CVE-2011-2512      registers: queue_that_does_not_exist
block request not validated         CVE-2011-1750      block: part_of_a_sector, short_header
unbounded requests in flight        CVE-2016-5403      rings: more_requests_than_the_queue_holds
a kick that never ends                                 rings: requests_that_offer_more_requests
loop of empty descriptors           CVE-2016-6490      rings: loop_of_empty_descriptors
huge descriptor                     CVE-2016-7422      rings: huge_length
lengths that overflow               CVE-2019-14835     rings: lengths_whose_sum_wraps
ring that was never set up          CVE-2017-17381     registers: kick_before_the_queue_is_placed,
                                                       impossible_queue_size, misaligned_ring
leak on an error path               CVE-2022-26354     floods: spoil_every_stream
used length beyond what was written CVE-2024-8612      block: request_of_a_kind_that_was_not_offered
one head in flight twice            CVE-2026-45782     rings: one_head_offered_many_times_at_once
request outlives a reset                               races: reset_in_the_middle_of_a_request
field fetched again after its check                    races: address_rewritten, length_rewritten,
                                                       link_rewritten, sector_rewritten
credit arithmetic                                      floods: false_credit, overrun_the_window
saved state that is trusted         CVE-2013-4151      test_a_snapshot_is_checked_as_a_guest_is
symbolic link followed on the host  CVE-2026-1386      The monitor opens no path. For copies, see
                                                       test_lying_init.py
"""

import errno
import struct

import pytest
from bare_metal import (
    HOSTS,
    LOCAL,
    Ask,
    Monitor,
    Told,
    boot,
    contents_of,
    disk_contents,
    make_disks,
    nameless_file,
    on_each_host,
    only_x86,
    read_only,
    read_to_end,
    restore,
    scenarios,
)
from harness import MIB

pytestmark = only_x86

# RAM is then in two parts for the guest, which lie side by side in the monitor.
SPLIT_RAM = (3072 + 32) * MIB

RACES = [name for name in scenarios("races") if not name.startswith(("hold_", "all_"))]


def passes(host, guest, scenario, **shape):
    """The monitor must also still pause the guest, and save a state that it will take back."""
    disks = make_disks()
    with boot(host, guest, scenario, disks=disks, **shape) as monitor:
        if host == LOCAL and guest == "races":
            monitor.spread_threads()
        monitor.await_console("passed\n")  # or the clone might have the newline left to print
        with monitor.save() as snapshot, restore(host, snapshot, disks=disks, **shape) as clone:
            assert clone.console() == ""
    assert [contents_of(disk) for disk in disks] == [disk_contents()] * 2


@pytest.mark.parametrize("scenario", scenarios("rings"))
@on_each_host
def test_a_bad_ring(host, scenario):
    passes(host, "rings", scenario)


@pytest.mark.parametrize(
    ("guest", "scenario"),
    [
        ("rings", "buffer_that_runs_off_the_end_of_ram"),
        ("rings", "buffer_outside_ram"),
        ("rings", "huge_length"),
        ("rings", "lengths_whose_sum_wraps"),
        ("registers", "ring_outside_ram"),
    ],
)
@on_each_host
def test_a_bad_range_in_a_large_guest(host, guest, scenario):
    with boot(host, guest, scenario, disks=make_disks(), memory=SPLIT_RAM) as monitor:
        monitor.await_console("passed")


@pytest.mark.parametrize("scenario", scenarios("registers"))
@on_each_host
def test_a_misused_register(host, scenario):
    passes(host, "registers", scenario)


@pytest.mark.parametrize("scenario", scenarios("block"))
@on_each_host
def test_a_bad_block_request(host, scenario):
    passes(host, "block", scenario)


@pytest.mark.parametrize("scenario", RACES)
def test_a_race_with_a_second_processor(scenario):
    passes(HOSTS[0], "races", scenario, cpus=2)


@pytest.mark.parametrize("scenario", scenarios("packets"))
@on_each_host
def test_a_bad_packet(host, scenario):
    with boot(host, "packets", scenario) as monitor, monitor.open_stream() as stream:
        monitor.await_console("passed")
        assert read_to_end(stream) == b"before"


@pytest.mark.parametrize(
    ("offset", "layout", "value"),
    [
        (0, "Q", 32 * MIB - 16),  # descriptors
        (8, "Q", 1 << 63),  # available
        (16, "Q", 0xD0000000),  # used
        (24, "I", 0),  # size
        (24, "I", 1 << 16),
    ],
)
@on_each_host
def test_a_snapshot_is_checked_as_a_guest_is(host, offset, layout, value):
    disks = make_disks()
    with boot(host, "honest", "read_and_write", disks=disks) as monitor:
        monitor.await_console("passed")
        saved = bytearray(contents_of(monitor.save()))
    queue = saved.index(struct.pack("<II", 256, 1)) - 24  # found by its size, and being ready
    struct.pack_into("<" + layout, saved, queue + offset, value)
    with nameless_file(saved) as forged, Monitor(host) as monitor:
        monitor.start(Ask.RESTORE, [read_only(forged)], disks)
        report = monitor.expect(Told.FAILED)
    assert report.code == errno.EBADMSG and "a device in an impossible state" in report.message


@on_each_host
def test_the_guest_is_shown_no_virtualization_and_no_counters(host):
    with boot(host, "processor", "report_features") as monitor:
        facts = dict(line.split("=") for line in monitor.await_console("(?s)(.*)passed")[1].split())
    assert {"vmx", "svm", "intel_pmu", "amd_pmu"} < facts.keys()
    assert {name for name, value in facts.items() if value != "0"} == {"long_mode", "hypervisor"}


@pytest.mark.parametrize("scenario", scenarios("processor")[1:])
@on_each_host
def test_what_is_not_shown_cannot_be_used(host, scenario):
    stopped = pytest.raises(AssertionError, match=r"GUEST_HALTED.*console='trying\\n'")
    with boot(host, "processor", scenario) as monitor, stopped:
        monitor.await_console("passed")
