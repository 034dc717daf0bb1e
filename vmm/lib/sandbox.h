/* A sandbox's insides, for the parts of the library that start, copy and talk to one. */
#ifndef MAYFLY_LIB_SANDBOX_H
#define MAYFLY_LIB_SANDBOX_H

#include <stdatomic.h>

#include "messages.h"
#include "monitor.h"
#include "network.h"

/* How long a guest may keep a request waiting, other than a command. */
#define GUEST_PATIENCE_MS 60000

struct mayfly_sandbox {
    const struct tier *tier;
    struct shape shape;
    struct monitor monitor;
    struct network network;
    uint64_t epoch;

    int image;
    int disk;     /* -1 if it has none */
    int ancestor; /* the whole snapshot that its memory is mapped from; -1 if it booted */

    atomic_uint references; /* the owner's, and one for each request */
    atomic_bool destroyed;
    atomic_bool paused;
    pthread_mutex_t copying; /* one fork or save at a time */
};

/* A sandbox with a monitor and no guest yet. If `*sandbox` is set, destroy it even on failure. */
int sandbox_new(const struct shape *shape, mayfly_sandbox **sandbox);

/* Likewise in another tier, whose monitor is as for monitor_start_other() and has a guest. */
int sandbox_new_in(const struct tier *tier, const struct shape *shape, const char *const *argv,
                   const int files[2], mayfly_sandbox **sandbox);

/* A connection to init, which keeps its sandbox's handle alive. */
struct request {
    mayfly_sandbox *sandbox;
    struct channel channel;
};

/* Queues the HELLO. A request that failed to open needs no closing, but is not harmed by it. */
int request_open(struct request *request, mayfly_sandbox *sandbox);
void request_close(struct request *request);

/* Words a failure of the channel. A guest that broke the protocol is killed. */
int request_broke(struct request *request, int error);

/* Returns what a DONE says, with its text as the message. */
int request_take_done(struct request *request, const struct frame *frame);

/* Flushes, and then waits for a DONE. */
int request_finish(struct request *request);

/* Opens a request that has no body, and finishes it. It must still be closed. */
int request_simply(struct request *request, mayfly_sandbox *sandbox, enum frame_type type);

#endif
