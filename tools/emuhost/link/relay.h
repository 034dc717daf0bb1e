/* Shares one link among many channels. */
#pragma once

#include "channel.h"

#define RELAY_BUCKETS 256

struct relay {
    struct link link;
    struct list table[RELAY_BUCKETS];
    struct list turns; /* the channels that may have work, first come first served */
    /* Handles the frames that are not a channel's. A failure is the link's. */
    int (*handle)(struct relay *, const struct frame *);
};

/* Takes fd. To close the relay, close its connections and then its link. */
int relay_open(struct relay *relay, int epoll, int fd,
               int (*handle)(struct relay *, const struct frame *));

/* Does a bounded amount of work, and returns the link's error. */
int relay_step(struct relay *relay);

/* Whether another step has work to do without a new event. */
bool relay_is_busy(const struct relay *relay);

/* Returns NULL if the id is unknown or a stream's. */
struct channel *relay_find_connection(struct relay *relay, uint64_t id);

void relay_register(struct channel *channel);
void relay_schedule(struct channel *channel);
