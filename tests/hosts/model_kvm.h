/*
 * A stand-in for KVM on hosts that we have not got. It replaces syscall(), so the monitor's own
 * code runs on it unchanged. Each rule is that of Linux's arch/x86/kvm/x86.c, cpuid.c or lapic.c.
 */
#ifndef MAYFLY_TESTS_MODEL_KVM_H
#define MAYFLY_TESTS_MODEL_KVM_H

#include <stdbool.h>

#include "arch_types.h"

#define MODEL_VCPUS 3
#define VCPU_FD(i)  (100 + (i))
#define TSC         0x10

struct model_vcpu {
    struct cpuid_table cpuid;
    struct msr_list written; /* in order */
    uint64_t tsc_offset;
    uint32_t tsc_khz;
    struct kvm_mp_state activity;
    unsigned kicks; /* each ends a halt, now or to come */
};

extern struct model {
    /* The host, for a test to set. */
    struct cpuid_table offered;
    uint32_t tsc_khz;
    bool scales_tsc;
    uint64_t host_tsc;
    uint32_t unreadable_msr, unwritable_msr;
    unsigned interruptions; /* this many calls give EINTR */

    struct model_vcpu vcpus[MODEL_VCPUS];
    uint64_t last_tsc_offset;
} model;

/* A host of 2 GHz that refuses nothing. Every MSR but the counter reads as its own number. */
void model_reset(void);

#endif
