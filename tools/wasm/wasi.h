/* All that a module is given. Each of these ends the command if it fails. */
#ifndef MAYFLY_WASM_WASI_H
#define MAYFLY_WASM_WASI_H

#include "wasmtime.h"

/* Its streams, arguments, variables and directories. Ours must be its working directory. */
struct wasi_config *wasi_describe(const struct command *command, const char *directory);

/* The functions that it may import: WASI preview 1, and nothing else. */
struct wasm_linker *wasi_link(void);

#endif
