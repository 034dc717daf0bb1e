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

    /* State that a snapshot does not keep: SGX, WAITPKG, CET, AMX and FRED. */
    {0x7,        0,           .ebx = BIT(2), .ecx = BIT(5) | BIT(7) | BIT(30),
                              .edx = BIT(20) | BIT(22) | BIT(24) | BIT(25)},
    {0x7,        1,           .eax = BIT(17)},

    /* The host's topology. Each vCPU is a package of its own, with one core. */
    {0x1,        0,           .ebx = 0xffff0000, .edx = BIT(28)},
    {0x4,        ANY_SUBLEAF, .eax = 0xffffc000},
    {0xb,        ANY_SUBLEAF, ALL, ALL, ALL, ALL},
    {0x1f,       ANY_SUBLEAF, ALL, ALL, ALL, ALL},
    {0x80000001, 0,           .ecx = BIT(1) | BIT(22)},
    {0x80000008, 0,           .ecx = ALL},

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
