/*
 * Firecracker's vsock convention. The host calls the guest by connecting to PATH and sending
 * "CONNECT PORT\n"; the guest's calls to a port go to whoever listens at PATH_PORT.
 */
#ifndef MAYFLY_FIRECRACKER_BRIDGE_H
#define MAYFLY_FIRECRACKER_BRIDGE_H

#include "monitor.h"

/* Call it while the guest is paused. Once it has succeeded, it borrows all three for ever. */
int bridge_start(struct monitor *monitor, int listener, const char *path);

/* After the monitor's end, gives what the guest had sent a few seconds to be delivered. */
void bridge_finish(void);

#endif
