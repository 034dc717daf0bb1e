/* Keeps QEMU from sleeping on an interrupt that it has forgotten. */
#pragma once

/* Needs /dev/mem, and must not overlap the loading of a driver, which also programs the IOAPIC. */
void heartbeat_start(void);
