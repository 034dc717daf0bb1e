/* The arm64 machine's addresses, and what a snapshot keeps of it. */
#ifndef MAYFLY_MONITOR_ARCH_TYPES_H
#define MAYFLY_MONITOR_ARCH_TYPES_H

#include <elf.h>
#include <linux/kvm.h>
#include <stdint.h>

#include "control.h"
#include "registers.h"

#define ARCH_ELF_MACHINE       EM_AARCH64
#define ARCH_EXIT_STOPPED      KVM_EXIT_SYSTEM_EVENT
#define ARCH_LARGEST_HOST_PAGE 65536u

/* RAM and the devices are where x86-64 has them, so one command line finds the console on both. */
#define LOW_RAM_ADDRESS        UINT64_C(0)
#define LOW_RAM_LIMIT          (UINT64_C(3) << 30)
#define HIGH_RAM_ADDRESS       (UINT64_C(4) << 30)
#define DEVICES_ADDRESS        UINT64_C(0xd0000000)
#define DISTRIBUTOR_ADDRESS    UINT64_C(0xe0000000)
#define REDISTRIBUTORS_ADDRESS UINT64_C(0xe0010000)

/* The first shared interrupt. Those below it are each processor's own. */
#define FIRST_DEVICE_IRQ 32u

#define GIC_SHARED_REGISTERS  80u
#define GIC_PRIVATE_REGISTERS 28u

/* These two are part of the snapshot format. The tables in gic.c give the order of the first. */
struct arch_vm_state {
    uint64_t distributor[GIC_SHARED_REGISTERS];
    uint64_t processors[MONITOR_MAX_CPUS][GIC_PRIVATE_REGISTERS];
};

struct arch_vcpu_state {
    struct kvm_mp_state activity;
    struct kvm_vcpu_events events;
    struct register_list registers;
};

/* How KVM numbers a vCPU in MPIDR_EL1: sixteen to a cluster, which is all that one SGI can name. */
static inline uint32_t affinity_of(unsigned vcpu)
{
    return vcpu / 16 << 8 | vcpu % 16;
}

#endif
