/* What the seccomp policy and the monitor must agree on. */
#ifndef MAYFLY_MONITOR_POLICY_CONSTANTS_H
#define MAYFLY_MONITOR_POLICY_CONSTANTS_H

#include <signal.h>

enum thread_role {
    VCPU_THREAD = 1,    /* runs the guest, and the device work that the guest asks for */
    CONTROL_THREAD = 2, /* takes the library's requests, and what arrives on sockets */
};

#define KICK_SIGNAL SIGUSR1

/* Descriptors are all below this but the lifeline, which is here and so cannot be closed. */
#define DESCRIPTOR_LIMIT 640

/* Stands in the compiled filters for the monitor's own process ID. */
#define OWN_PROCESS_ID 0x6d617966

#endif
