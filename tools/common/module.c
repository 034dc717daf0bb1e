/* Tells which sandboxes are for WebAssembly. */
#include "module.h"

#include <stdlib.h>
#include <string.h>

/* Whoever names an image or a snapshot wants Linux, whatever the program is called. */
void choose_tier_for(const char *program, struct mayfly_options *options)
{
    const char *suffix = program ? strrchr(program, '.') : NULL;
    if (suffix && strcasecmp(suffix, ".wasm") == 0 && options->risk == MAYFLY_RISK_LOW &&
        options->tier == MAYFLY_TIER_DEFAULT && !options->image && !options->snapshot)
        options->tier = MAYFLY_TIER_WASM;
}

bool is_for_modules(const struct mayfly_options *options)
{
    if (options->tier || options->risk)
        return options->tier == MAYFLY_TIER_WASM;
    const char *named = getenv("MAYFLY_TIER");
    return named && strcasecmp(named, "wasm") == 0;
}
