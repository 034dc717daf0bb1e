/*
 * The host's own hold on a command's timeout. Init enforces it first. If no verdict follows, the
 * guest gets a little longer, counted only while it is the guest that we are waiting for: a caller
 * who reads slowly must not get a healthy sandbox killed.
 */
#ifndef MAYFLY_LIB_OVERTIME_H
#define MAYFLY_LIB_OVERTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_DEADLINE INT64_MAX

struct overtime {
    int64_t deadline_us;
    int64_t waiting_left_us;
    int64_t bytes_left;
    int64_t waiting_since_us; /* 0 while we are not */
};

struct overtime overtime_from(int64_t now_us, uint64_t timeout_ms, bool emulated);

/* Returns when to look again. */
int64_t overtime_begin_wait(struct overtime *overtime, int64_t now_us);
void overtime_end_wait(struct overtime *overtime, int64_t now_us);

/* Each returns whether the guest has now had all that it will get. */
bool overtime_spend_bytes(struct overtime *overtime, int64_t now_us, size_t size);
bool overtime_is_up(const struct overtime *overtime);

#endif
