/* A supervisor is the process that serves one command. It calls nothing in Wasmtime. */
#ifndef MAYFLY_WASM_SUPERVISOR_H
#define MAYFLY_WASM_SUPERVISOR_H

#include "messages.h"

/* Exits when the library hangs up. `line` is its own in the ledger. */
_Noreturn void supervise(struct channel *channel, const struct command *command, unsigned line);

#endif
