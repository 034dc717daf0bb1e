/* What the tier's processes give up, other than system calls. Failures are a negative errno. */
#ifndef MAYFLY_WASM_JAIL_H
#define MAYFLY_WASM_JAIL_H

#include "messages.h"

/*
 * For the monitor, and so for all of them: an empty root in memory, which holds `file_bytes` and
 * goes with the last process, no network, and no privilege but to act as root on those files.
 */
int jail_sandbox(uint64_t file_bytes, struct outcome *outcome);

/* For a runner: no privilege at all, and `memory_bytes` that it can write to. */
int jail_runner(uint64_t memory_bytes, struct outcome *outcome);

/*
 * Compiling leaves holes in the heap, which RLIMIT_DATA goes on counting. This gives their pages
 * back to the host, and as much room back to the runner, up to `memory_bytes` in all.
 */
void jail_refund_free_heap(void);

/* As fork(), but the kernel kills the child when the parent dies. */
pid_t fork_dependent(void);

#endif
