/* What a child takes of the host, as the kernel counts it. */
#ifndef MAYFLY_WASM_USAGE_H
#define MAYFLY_WASM_USAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Memory leaves out the pages of Wasmtime's own code, which every runner shares. */
struct usage {
    uint64_t memory_bytes, peak_memory_bytes, cpu_us, threads;
    bool is_hidden;
};

/* Keeps a way to /proc, so it must come before the jail. Returns -1 with errno on failure. */
int usage_prepare(void);

/* That is a way to the host's files too, so a process drops it before it walks a sandbox's. */
void usage_forswear(void);

/* Returns a descriptor for usage_read(), or -1 with errno. */
int usage_open(pid_t child);

/* The peak and the CPU time never go down, even once the child is dead. */
void usage_read(int status, pid_t child, struct usage *usage);

#endif
