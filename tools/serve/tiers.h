/* Which boundary a request gets: never one that the operator has not offered, nor a weaker one. */
#ifndef MAYFLY_SERVE_TIERS_H
#define MAYFLY_SERVE_TIERS_H

#include "mayfly.h"
#include "problem.h"

#define TIER_LIMIT (MAYFLY_TIER_WASM + 1)

/* In the operator's order. The first is the default. */
struct offer {
    enum mayfly_tier tiers[TIER_LIMIT];
    unsigned count;
};

void offer_add(struct offer *offer, enum mayfly_tier tier);

/* Finds which of those on offer this host lacks. Returns an exit status if it lacks them all. */
int tiers_examine(void);

/* Whether it is on offer, and this host has it. */
bool tier_is_ready(enum mayfly_tier tier);

/* What a result from that tier says. */
const char *tier_isolation(enum mayfly_tier tier);

/* Settles `options->tier` and `options->accel`, which then meet `options->risk`. */
bool tier_settle(struct mayfly_options *options, struct problem *problem);

#endif
