/* The x86-64 machine's addresses, and what a snapshot keeps of it. */
#ifndef MAYFLY_MONITOR_ARCH_TYPES_H
#define MAYFLY_MONITOR_ARCH_TYPES_H

#include <elf.h>
#include <linux/kvm.h>
#include <stdint.h>

#define ARCH_ELF_MACHINE       EM_X86_64
#define ARCH_EXIT_STOPPED      KVM_EXIT_SHUTDOWN
#define ARCH_LARGEST_HOST_PAGE 4096u

/* RAM starts at 0. What does not fit below the devices goes on above them. */
#define LOW_RAM_ADDRESS  UINT64_C(0)
#define LOW_RAM_LIMIT    (UINT64_C(3) << 30)
#define HIGH_RAM_ADDRESS (UINT64_C(4) << 30)
#define DEVICES_ADDRESS  UINT64_C(0xd0000000)

/* Lines below 16 also reach the PIC, which nothing in this machine programs. */
#define FIRST_DEVICE_IRQ 16u

#define MAX_CPUID_ENTRIES 128u
#define MAX_SAVED_MSRS    32u

/* KVM's own structures end in flexible arrays. These have the same layout, and a size. */
struct cpuid_table {
    uint32_t count, padding;
    struct kvm_cpuid_entry2 entries[MAX_CPUID_ENTRIES];
};

struct msr_list {
    uint32_t count, padding;
    struct kvm_msr_entry entries[MAX_SAVED_MSRS];
};

/* These two are part of the snapshot format. Their members' layouts are Linux's ABI. */
struct arch_vm_state {
    struct kvm_clock_data clock;
    struct kvm_irqchip chips[3];
};

struct arch_vcpu_state {
    uint32_t tsc_khz;
    struct kvm_mp_state activity;
    struct kvm_regs registers;
    struct kvm_sregs system_registers;
    uint32_t xsave[1024];
    struct kvm_xcrs xcrs;
    struct kvm_debugregs debug_registers;
    struct kvm_lapic_state lapic;
    struct kvm_vcpu_events events;
    struct msr_list msrs;
    struct cpuid_table cpuid;
};

#endif
