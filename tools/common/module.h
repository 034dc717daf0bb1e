/* What follows when the program to run is a WebAssembly module. */
#ifndef MAYFLY_TOOLS_MODULE_H
#define MAYFLY_TOOLS_MODULE_H

#include "mayfly.h"

/*
 * For a sandbox that is made to run `program`, which may be NULL. The library chooses a tier for a
 * risk without knowing what will run; for low risk and a *.wasm, the cheapest is the wasm tier.
 */
void choose_tier_for(const char *program, struct mayfly_options *options);

/* Whether the library will choose the wasm tier for these options. */
bool is_for_modules(const struct mayfly_options *options);

#endif
