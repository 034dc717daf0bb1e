/* Guests that look for the parts of KVM that they should not have, and then try them anyway. */
#include <cpuid.h>

#include "machine.h"

struct leaf {
    uint32_t eax, ebx, ecx, edx;
};

/* A leaf beyond the last of its range is not there. Intel's processors would give another's. */
static struct leaf cpuid(uint32_t number)
{
    struct leaf leaf = {0};
    __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static void print_fact(const char *name, uint32_t value)
{
    print(name);
    print("=");
    print_number(value);
    print("\n");
}

SCENARIO(report_features)
{
    print_fact("long_mode", cpuid(0x80000001).edx >> 29 & 1);
    print_fact("hypervisor", cpuid(1).ecx >> 31);
    print_fact("vmx", cpuid(1).ecx >> 5 & 1);
    print_fact("svm", cpuid(0x80000001).ecx >> 2 & 1);
    print_fact("svm_features", cpuid(0x8000000a).eax | cpuid(0x8000000a).edx);
    print_fact("intel_pmu", cpuid(0xa).eax);
    print_fact("intel_pmu_capabilities", cpuid(1).ecx >> 15 & 1);
    print_fact("amd_pmu", cpuid(0x80000001).ecx >> 23 & 1);
    print_fact("amd_pmu_v2", cpuid(0x80000022).eax);
}

/* Each of the rest must fault, and with no handler that stops the machine. */

static void set_msr_bits(uint32_t index, uint32_t bits)
{
    print("trying\n");
    __asm__ volatile("rdmsr; or %1, %%eax; wrmsr" : : "c"(index), "r"(bits) : "eax", "edx");
}

SCENARIO(turn_on_svm)
{
    set_msr_bits(0xc0000080, 1u << 12);
}

SCENARIO(turn_on_vmx)
{
    print("trying\n");
    __asm__ volatile("mov %%cr4, %%rax; or $0x2000, %%rax; mov %%rax, %%cr4" : : : "rax");
}

SCENARIO(turn_on_steal_time)
{
    set_msr_bits(0x4b564d03, SPARE_RAM | 1);
}

SCENARIO(run_a_device_as_code)
{
    print("trying\n");
    __asm__ volatile("jmp *%0" : : "r"(SERIAL_ADDRESS));
}
