/* One connection from the library, which carries one request in init's protocol. */
#ifndef MAYFLY_WASM_REQUEST_H
#define MAYFLY_WASM_REQUEST_H

/* For a new child of the monitor's. `line` is its own in the ledger. */
_Noreturn void request_serve(int stream, unsigned line);

#endif
