/*
 * One turn of the loop. Each part says afresh what it is waiting for, so nothing is registered
 * that could go stale. A handler may free its own context, and nobody else's.
 */
#ifndef MAYFLY_EGRESS_WAITS_H
#define MAYFLY_EGRESS_WAITS_H

#include <poll.h>

#include "egress.h"
#include "tunnels.h"

#define MAX_WAITS (2 * MAX_TUNNELS + MAX_PUBLISHED + 32)
#define NEVER     INT64_MAX

/* `events` is 0 if it was the time that came. */
typedef void ready_fn(void *context, int fd, short events);

struct waits {
    size_t count;
    struct pollfd fds[MAX_WAITS];
    struct {
        ready_fn *ready;
        void *context;
        int64_t until_us;
    } each[MAX_WAITS];
};

void waits_clear(struct waits *waits);

/* Of waits in a row with one context, only the first that is ready is served in a turn. */
void waits_add(struct waits *waits, struct pollfd what, int64_t until_us, ready_fn *ready,
               void *context);

void waits_serve(struct waits *waits);

#endif
