/*
 * A tier is a kind of boundary. Each has a monitor that answers the control protocol, and behind it
 * something that answers init's, so the rest of the library cannot tell them apart.
 */
#ifndef MAYFLY_LIB_TIER_H
#define MAYFLY_LIB_TIER_H

#include "sandbox.h"

struct tier {
    const char *name;

    /* Starts nothing. Whether or not it succeeds, the message says what was found. */
    int (*probe)(void);

    /* The options are checked, and the shape is theirs. As sandbox_new() on failure. */
    int (*start)(const struct mayfly_options *options, struct shape *shape,
                 mayfly_sandbox **sandbox);
};

extern const struct tier tier_microvm, tier_gvisor, tier_container, tier_wasm;

/* Settles the tier, and for a microVM `options->accel` too. */
int tier_choose(struct mayfly_options *options, const struct tier **tier);

/* Fails, in words that name the feature, unless this is the microVM. */
int tier_require_microvm(const struct tier *tier, const char *feature);

/* Each fails likewise for what takes Linux, which the wasm tier alone is without. */
int tier_check_command(const struct tier *tier, const struct command *command);
int tier_check_publishing(const struct tier *tier);

#endif
