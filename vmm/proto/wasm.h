/*
 * What the library and mayfly-wasm agree on, besides control.h.
 *
 *   mayfly-wasm LIBRARY MEMORY_BYTES   is a sandbox's monitor
 *   mayfly-wasm LIBRARY                prints one line, which starts with + if it could be one
 */
#ifndef MAYFLY_PROTO_WASM_H
#define MAYFLY_PROTO_WASM_H

/* Wasmtime's C API may change in any major version. tools/wasm/wasmtime.h is true of these. */
#define WASMTIME_OLDEST 48
#define WASMTIME_NEWEST 51
#define WASMTIME_CURE                                                                              \
    "run `pip install wasmtime==51.0.0`, or name a libwasmtime.so in MAYFLY_WASMTIME"

#endif
