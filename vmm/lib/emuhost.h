/* Monitors on the emulated host. docs/emulated-host.md has the protocol. */
#ifndef MAYFLY_LIB_EMUHOST_H
#define MAYFLY_LIB_EMUHOST_H

/* Returns what serves as the monitor's control socket. Closing it kills the monitor. */
int emuhost_start_monitor(const char *executable);

#endif
