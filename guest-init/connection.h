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
    struct connection *next;
};

int connections_listen(void);

/* Sends what the channel has queued, now or as room appears. Never closes the connection. */
void connection_flush(struct connection *connection);

/* Grows each time this guest wakes as a new clone. */
uint64_t current_epoch(void);

#endif
