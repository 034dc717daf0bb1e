/* Takes what KVM can offer, and hides what would widen KVM's surface or a snapshot's state. */
#include "cpuid.h"

#include <asm/kvm_para.h>

#include "arch_types.h"
#include "failure.h"

#define BIT(n)      (1u << (n))
#define ALL         UINT32_MAX
#define ANY_SUBLEAF UINT32_MAX

#define HYPERVISOR   BIT(31)
#define TSC_DEADLINE BIT(24)

#define PARAVIRTUAL_FEATURES                                                                       \
    (BIT(KVM_FEATURE_CLOCKSOURCE2) | BIT(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT) |                     \
     BIT(KVM_FEATURE_NOP_IO_DELAY) | BIT(KVM_FEATURE_PV_EOI) | BIT(KVM_FEATURE_PV_UNHALT))

/* x87, SSE, AVX, the three parts of AVX-512, and PKRU: 2,696 of a snapshot's 4,096 bytes. */
#define KEPT_XSAVE_STATE 0x2e7u

#define FEWEST_ADDRESS_BITS 36

/* clang-format off */
static const struct hidden {
    uint32_t leaf, subleaf;
    uint32_t eax, ebx, ecx, edx;
} hidden[] = {
    /* Nested virtualization. */
    {0x1,        0,           .ecx = BIT(5)},
    {0x80000001, 0,           .ecx = BIT(2)},
    {0x8000000a, 0,           ALL, ALL, ALL, ALL},

    /* Performance counters, branch records and tracing. */
    {0x1,        0,           .ecx = BIT(2) | BIT(4) | BIT(15), .edx = BIT(21)},
    {0x7,        0,           .ebx = BIT(25), .edx = BIT(19)},
    {0xa,        0,           ALL, ALL, ALL, ALL},
    {0x80000001, 0,           .ecx = BIT(10) | BIT(23) | BIT(24) | BIT(28)},
    {0x80000022, 0,           ALL, ALL, ALL, ALL},

    /* State that a snapshot does not keep, whether or not it has been invented yet. */
    {0xd,        0,           .eax = ~KEPT_XSAVE_STATE, .edx = ALL},
    {0xd,        1,           .ecx = ALL, .edx = ALL},

    /* The features that have such state, there or in MSRs. */
    {0x7,        0,           .ebx = BIT(2), .ecx = BIT(30)},               /* SGX */
    {0x7,        0,           .ebx = BIT(14)},                              /* MPX */
    {0x7,        0,           .ecx = BIT(5)},                               /* WAITPKG */
    {0x7,        0,           .ecx = BIT(7), .edx = BIT(20)},               /* CET */
    {0x7,        0,           .ecx = BIT(24)},                              /* bus lock traps */
    {0x7,        1,           .eax = BIT(17)},                              /* FRED */
    {0x7,        1,           .edx = BIT(21)},                              /* APX */
    {0x7,        0,           .edx = BIT(22) | BIT(24) | BIT(25)},          /* AMX */
    {0x7,        1,           .eax = BIT(21), .edx = BIT(8)},
    {0xd,        1,           .eax = BIT(4)},
    {0x1d,       ANY_SUBLEAF, ALL, ALL, ALL, ALL},
    {0x1e,       ANY_SUBLEAF, ALL, ALL, ALL, ALL},
    {0x8000001f, 0,           ALL, ALL, ALL, ALL},                          /* SEV */

    /*
     * The invariant TSC. KVM offers it even where the host's counters disagree, and Linux would
     * keep time by it instead of by kvmclock, which is right on every host.
     */
    {0x80000007, 0,           .edx = BIT(8)},

    /* The host's topology. Each vCPU is a package of its own, with one core. */
    {0x1,        0,           .ebx = 0xffff0000, .edx = BIT(28)},
    {0x4,        ANY_SUBLEAF, .eax = 0xffffc000},
    {0xb,        ANY_SUBLEAF, ALL, ALL, ALL, ALL},
    {0x1f,       ANY_SUBLEAF, ALL, ALL, ALL, ALL},
    {0x80000001, 0,           .ecx = BIT(1) | BIT(22)},
    {0x80000008, 0,           .ecx = ALL},
    {0x8000001d, ANY_SUBLEAF, .eax = 0xffffc000},
    {0x8000001e, 0,           ALL, ALL, ALL, ALL},
    {0x7,        0,           .edx = BIT(15)}, /* cores of two kinds */

    {KVM_CPUID_FEATURES, 0,   .eax = ~PARAVIRTUAL_FEATURES, .edx = ALL},
};
/* clang-format on */

static void adjust(struct kvm_cpuid_entry2 *entry, uint32_t apic_id)
{
    for (const struct hidden *row = hidden; row < hidden + sizeof(hidden) / sizeof(*row); row++) {
        if (row->leaf != entry->function ||
            (row->subleaf != entry->index && row->subleaf != ANY_SUBLEAF))
            continue;
        entry->eax &= ~row->eax;
        entry->ebx &= ~row->ebx;
        entry->ecx &= ~row->ecx;
        entry->edx &= ~row->edx;
    }

    /* With the deadline timer, which KVM emulates but may not list, Linux needs no PIT. */
    if (entry->function == 0x1) {
        entry->ebx |= apic_id << 24 | 1 << 16;
        entry->ecx |= HYPERVISOR | TSC_DEADLINE;
    } else if (entry->function == 0xb || entry->function == 0x1f) {
        entry->edx = apic_id;
    }
}

int cpuid_set(const struct vcpus *vcpus)
{
    struct cpuid_table table = {.count = MAX_CPUID_ENTRIES};
    int error = kvm(MONITOR_KVM_FD, KVM_GET_SUPPORTED_CPUID, &table);
    for (unsigned apic_id = 0; apic_id < vcpus->count && !error; apic_id++) {
        for (uint32_t i = 0; i < table.count; i++)
            adjust(&table.entries[i], apic_id);
        error = kvm(vcpus->each[apic_id].fd, KVM_SET_CPUID2, &table);
    }
    return error;
}

int cpuid_check_reach(uint64_t memory_bytes)
{
    const uint64_t hole = HIGH_RAM_ADDRESS - LOW_RAM_LIMIT;
    uint64_t most = (UINT64_C(1) << FEWEST_ADDRESS_BITS) - hole;
    if (memory_bytes <= most)
        return 0;
    struct cpuid_table table = {.count = MAX_CPUID_ENTRIES};
    int error = kvm(MONITOR_KVM_FD, KVM_GET_SUPPORTED_CPUID, &table);
    for (uint32_t i = 0; i < table.count && !error; i++) {
        if (table.entries[i].function == 0x80000008)
            most = (UINT64_C(1) << (table.entries[i].eax & 0x3f)) - hole;
    }
    if (error || memory_bytes <= most)
        return error;
    return fail(ERANGE, "that is too much memory: this processor can address %u GiB for a sandbox",
                (unsigned)(most >> 30));
}
