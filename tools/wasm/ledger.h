/*
 * Keeps a sandbox's commands and files together within its memory. Each connection has a line, in
 * which its supervisor writes what its runner uses, and every supervisor can read every line.
 */
#ifndef MAYFLY_WASM_LEDGER_H
#define MAYFLY_WASM_LEDGER_H

#include <stdbool.h>
#include <stdint.h>

/* Twice as many as the library opens at once, as one that it has closed takes a moment to go. */
#define LEDGER_LINES 512

/* Returns -1 with errno on failure. */
int ledger_create(uint64_t memory_bytes);

/* Children that are forked from now on have no ledger. Returns -1 with errno on failure. */
int ledger_withhold(void);

/* The sandbox's memory. */
uint64_t ledger_total(void);

void ledger_write(unsigned line, uint64_t bytes);

/* Whether the sandbox is over its memory, and no other line is larger. */
bool ledger_condemns(unsigned line);

#endif
