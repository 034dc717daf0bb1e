/* What each architecture's folder provides. Its arch_facts.h has the constants. */
#ifndef MAYFLY_LIB_ARCH_H
#define MAYFLY_LIB_ARCH_H

#include "arch_facts.h"

#define PROCESSOR_NAME_MAX 160

/* Fails, with the cause and the cure, if it is plain without /dev/kvm that no guest will run. */
int arch_probe_processor(void);

/* Processors with the same name can run each other's snapshots. */
const char *arch_processor_name(void);

struct clone_args;

/*
 * Returns the child's ID or a negative errno. The child calls `start`, which must not return, on
 * its new stack: C could not take that step, and libc has no wrapper that does.
 */
long arch_clone3(struct clone_args *arguments, int (*start)(void *), void *argument);

#endif
