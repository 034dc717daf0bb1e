/* The guest RAM that a proof is about, and how it states a claim. LOW_SIZE and HIGH_SIZE are the
 * includer's. */
#ifndef MAYFLY_PROOF_MACHINE_H
#define MAYFLY_PROOF_MACHINE_H

#include "memory.h"

#define HIGH_ADDRESS (UINT64_C(4) << 30)
#define RAM_SIZE     (LOW_SIZE + HIGH_SIZE)

static uint8_t mapping[RAM_SIZE];
static uint64_t written[(RAM_SIZE / GUEST_PAGE_SIZE + 63) / 64];

static const struct guest_memory ram = {
    .host = mapping,
    .size = RAM_SIZE,
    .regions = {{0, LOW_SIZE, 0}, {HIGH_ADDRESS, HIGH_SIZE, LOW_SIZE}},
    .written = written,
};

/* Eva takes each read of a volatile object to give every possible value. */
static volatile uint64_t anything;

/* Eva raises an alarm unless it can show that this holds at every call. */
static inline void check(int holds)
{
    //@ assert holds != 0;
    (void)holds;
}

#endif
