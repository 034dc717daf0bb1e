/* One connection from the library, which carries one request. */
#ifndef MAYFLY_INIT_CONNECTION_H
#define MAYFLY_INIT_CONNECTION_H

#include "loop.h"
#include "messages.h"

struct connection {
    struct watch watch; /* borrows the channel's socket */
    struct channel channel;
    uint64_t epoch; /* 0 until its HELLO */
    bool asked;     /* its request has arrived */
    bool freezing;
    struct job *job;
    struct watch hold; /* a timer, while what is queued waits for the network */
    int64_t held_for_us, held_until_us;
    struct connection *next;
};

int connections_listen(void);

/* Sends what the channel has queued, now or as room appears. Never closes the connection. */
void connection_flush(struct connection *connection);

/*
 * Likewise, once the network connections made since then have delivered what they were given, or at
 * the latest at `until_us`. A verdict waits so, as its reader may destroy the sandbox at once.
 */
void connection_flush_after_network(struct connection *connection, int64_t since_us,
                                    int64_t until_us);

/* Grows each time this guest wakes as a new clone. */
uint64_t current_epoch(void);

#endif
