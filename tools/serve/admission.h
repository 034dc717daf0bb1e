/* Decides when a new sandbox may start: now, after a wait in the queue, or not at all. */
#ifndef MAYFLY_SERVE_ADMISSION_H
#define MAYFLY_SERVE_ADMISSION_H

#include "clients.h"
#include "problem.h"

/*
 * Takes `count` places, all or none, and in the same step charges `bytes`, so that those who come
 * at once cannot all take the last room. Each is given back once.
 */
bool admission_enter(unsigned count, int64_t bytes, const struct client *client,
                     struct problem *problem);
void admission_leave(unsigned count);

/* Adds to the memory that is in use, or with a negative number takes from it. */
void admission_charge(int64_t bytes);

/* From now on refuses everything, those in the queue too. */
void admission_close(void);
bool admission_is_open(struct problem *problem);

struct occupancy {
    unsigned sandboxes, waiting;
    unsigned spare; /* places that could be had at once */
    int64_t memory_bytes;
};

struct occupancy admission_occupancy(void);

#endif
