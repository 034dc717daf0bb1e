/* What a new guest is told of its processor. A restored one is told what it was before. */
#ifndef MAYFLY_MONITOR_CPUID_H
#define MAYFLY_MONITOR_CPUID_H

#include "vcpus.h"

int cpuid_set(const struct vcpus *vcpus);

/* Refuses more memory than the processor has address lines for. */
int cpuid_check_reach(uint64_t memory_bytes);

#endif
