/* A runner is the process that compiles and runs one module. It is taken to be hostile. */
#ifndef MAYFLY_WASM_RUNNER_H
#define MAYFLY_WASM_RUNNER_H

#include "messages.h"

/*
 * For a new child. `descriptors` become its three streams and SUPERVISOR_FD, on which it first
 * waits for a byte.
 */
_Noreturn void runner_become(const struct command *command, uint64_t memory_bytes,
                             const int descriptors[4]);

#endif
