/* Finds out whether this machine's KVM can run Linux. */
#include "accel.h"

#include <cpuid.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

int accel_probe_kvm(void)
{
    know_processor();
    if (access("/sys/module/kvm_pvm", F_OK) == 0)
        return fail(ENODEV, "this machine's KVM is the software kind (kvm_pvm), which cannot run "
                            "Linux; " ELSEWHERE);
    if (!processor.virtualizes)
        return fail(ENODEV, "this processor offers neither VT-x nor AMD-V; " ELSEWHERE);
    if (access("/dev/kvm", R_OK | W_OK) == 0)
        return 0;
    if (errno == ENOENT)
        return fail(ENODEV, "there is no /dev/kvm; load kvm_intel or kvm_amd, or pass the device "
                            "to this container");
    return fail(ENODEV, "you may not open /dev/kvm; join the kvm group and log in again");
}

static int from_environment(void)
{
    const char *name = secure_getenv("MAYFLY_ACCEL");
    if (!name || !*name)
        return MAYFLY_ACCEL_KVM;
    for (int accel = MAYFLY_ACCEL_KVM; accel <= MAYFLY_ACCEL_AUTO; accel++) {
        if (strcasecmp(name, accel_name(accel)) == 0)
            return accel;
    }
    return fail(EINVAL, "MAYFLY_ACCEL is \"%.40s\", and must be auto, kvm or emulated", name);
}

int accel_choose(enum mayfly_accel wanted)
{
    if ((unsigned)wanted > MAYFLY_ACCEL_AUTO)
        return fail(EINVAL, "there is no accelerator number %d", wanted);
    int accel = wanted == MAYFLY_ACCEL_DEFAULT ? from_environment() : (int)wanted;
    if (accel < 0 || accel == MAYFLY_ACCEL_EMULATED)
        return accel;
    int error = accel_probe_kvm();
    if (error)
        return accel == MAYFLY_ACCEL_AUTO ? MAYFLY_ACCEL_EMULATED : error;
    return MAYFLY_ACCEL_KVM;
}

const char *accel_name(enum mayfly_accel accel)
{
    return accel == MAYFLY_ACCEL_KVM ? "kvm" : accel == MAYFLY_ACCEL_EMULATED ? "emulated" : "auto";
}

void accel_describe_processor(enum mayfly_accel accel, char name[PROCESSOR_NAME_MAX])
{
    if (accel == MAYFLY_ACCEL_KVM)
        know_processor();
    snprintf(name, PROCESSOR_NAME_MAX, "%s",
             accel == MAYFLY_ACCEL_KVM ? processor.name : "the emulated host");
}
