/* Asks an x86-64 processor what it is, and whether it can run a guest. */
#include <cpuid.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "arch.h"
#include "error.h"

#define ELSEWHERE "use bare metal, or a VM with nested virtualization"

static struct {
    bool virtualizes;
    char name[PROCESSOR_NAME_MAX];
} processor;

struct leaf {
    unsigned eax, ebx, ecx, edx;
};

static struct leaf cpuid(unsigned number)
{
    struct leaf leaf;
    __cpuid_count(number, 0, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
    return leaf;
}

/* Once, as each CPUID is an exit when this machine is itself a guest. */
static void ask_processor(void)
{
    const unsigned vmx = 1u << 5, svm = 1u << 2;
    struct leaf vendor = cpuid(0), basic = cpuid(1), more = cpuid(7), extended = cpuid(0x80000001);
    processor.virtualizes = (basic.ecx & vmx) || (extended.ecx & svm);

    /* Leaf 7's EDX is left out: microcode updates add to it, and take no instruction away. */
    snprintf(processor.name, sizeof(processor.name),
             "%.4s%.4s%.4s model %x with features %08x %08x %08x %08x %08x", (char *)&vendor.ebx,
             (char *)&vendor.edx, (char *)&vendor.ecx, basic.eax >> 4, basic.ecx, basic.edx,
             more.ebx, more.ecx, extended.ecx);
}

static void know_processor(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_processor);
}

int arch_probe_processor(void)
{
    know_processor();
    if (access("/sys/module/kvm_pvm", F_OK) == 0)
        return fail(ENODEV, "this machine's KVM is the software kind (kvm_pvm), which cannot run "
                            "Linux; " ELSEWHERE);
    if (!processor.virtualizes)
        return fail(ENODEV, "this processor offers neither VT-x nor AMD-V; " ELSEWHERE);
    return 0;
}

const char *arch_processor_name(void)
{
    know_processor();
    return processor.name;
}
