/* The control thread's work: the library's requests, and the host's side of vsock. */
#ifndef MAYFLY_MONITOR_REQUESTS_H
#define MAYFLY_MONITOR_REQUESTS_H

#include "machine.h"

struct request {
    struct control_request body;
    unsigned fd_count;
    int fds[CONTROL_MAX_FDS];
};

/* Returns -EPIPE when the library has hung up. `flags` are recvmsg()'s. */
int request_receive(struct request *request, int flags);

/* The last step that needs a wider filter. */
int requests_watch(const struct machine *machine);

/* Serves until the library hangs up (-EPIPE) or something fails. */
int requests_serve(struct machine *machine);

#endif
