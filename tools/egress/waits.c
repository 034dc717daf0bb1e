/* The event loop. There are a few hundred descriptors at most, so poll() will do. */
#include "waits.h"

#include <assert.h>

void waits_clear(struct waits *waits)
{
    waits->count = 0;
}

void waits_add(struct waits *waits, struct pollfd what, int64_t until_us, ready_fn *ready,
               void *context)
{
    assert(waits->count < MAX_WAITS);
    waits->fds[waits->count] = (struct pollfd){what.events ? what.fd : -1, what.events, 0};
    waits->each[waits->count].ready = ready;
    waits->each[waits->count].context = context;
    waits->each[waits->count++].until_us = until_us;
}

static int timeout_ms(const struct waits *waits)
{
    int64_t soonest = NEVER;
    for (size_t i = 0; i < waits->count; i++)
        soonest = waits->each[i].until_us < soonest ? waits->each[i].until_us : soonest;
    if (soonest == NEVER)
        return -1;
    int64_t left = soonest - monotonic_us();
    return left > 0 ? (int)(left / 1000 + 1) : 0;
}

void waits_serve(struct waits *waits)
{
    if (poll(waits->fds, waits->count, timeout_ms(waits)) < 0)
        return;
    int64_t now = monotonic_us();
    const void *served = NULL;
    for (size_t i = 0; i < waits->count; i++) {
        void *context = waits->each[i].context;
        if ((!waits->fds[i].revents && now < waits->each[i].until_us) ||
            (context && context == served))
            continue;
        served = context;
        waits->each[i].ready(context, waits->fds[i].fd, waits->fds[i].revents);
    }
}
