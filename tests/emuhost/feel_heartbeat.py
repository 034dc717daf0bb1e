"""Runs in the emulated host, and prints the CPUs whose APIC the heartbeat is still reaching.

A beat leaves its vector pending for good, so a later one shows only if it has another vector.
"""

import mmap
import os
import time

IOAPIC, LOCAL_APIC = 0xFEC00000, 0xFEE00000
SELECT, WINDOW, PENDING = 0x00 // 4, 0x10 // 4, 0x200 // 4
PIT_ROUTE = 0x14
FRESH_VECTOR = 0x1E
PATIENCE = 10


def registers(address):
    memory = os.open("/dev/mem", os.O_RDWR | os.O_SYNC)
    return memoryview(mmap.mmap(memory, mmap.PAGESIZE, offset=address)).cast("I")


ioapic, apic = registers(IOAPIC), registers(LOCAL_APIC)
ioapic[SELECT] = PIT_ROUTE
ioapic[WINDOW] = ioapic[WINDOW] & ~0xFF | FRESH_VECTOR

for cpu in sorted(os.sched_getaffinity(0)):
    os.sched_setaffinity(0, {cpu})
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        if apic[PENDING] >> FRESH_VECTOR & 1:
            print(cpu)
            break
        time.sleep(0.02)
