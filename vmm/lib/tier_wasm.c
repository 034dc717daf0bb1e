/* The WebAssembly tier. */
#include "tier.h"

static int probe(void)
{
    return fail(ENOTSUP, "this mayfly has no wasm tier");
}

static int start(const struct mayfly_options *options, struct shape *shape,
                 mayfly_sandbox **sandbox)
{
    (void)options, (void)shape, (void)sandbox;
    return probe();
}

const struct tier tier_wasm = {"wasm", probe, start};
