/* Finds out whether this machine's KVM can run Linux. */
#include "accel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "error.h"

/* The first whose KVM can refuse a guest the paravirtual features that it was not shown. */
#define OLDEST_KERNEL "5.10"

static int check_kernel(void)
{
    struct utsname host;
    if (uname(&host) < 0 || strverscmp(host.release, OLDEST_KERNEL) >= 0)
        return 0;
    return fail(ENODEV, "this host runs Linux %.40s, and mayfly needs " OLDEST_KERNEL " or later",
                host.release);
}

int accel_probe_kvm(void)
{
    int error = check_kernel();
    if (error || (error = arch_probe_processor()) || access("/dev/kvm", R_OK | W_OK) == 0)
        return error;
    if (errno == ENOENT)
        return fail(ENODEV, "there is no /dev/kvm; " ARCH_WAY_TO_KVM ", or pass the device to this "
                            "container");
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
    if (accel >= 0 && check_kernel())
        return -ENODEV;
    if (accel == MAYFLY_ACCEL_EMULATED && !ARCH_HAS_EMULATED_HOST)
        return fail(ENOTSUP, NO_EMULATED_HOST "; use the accelerator kvm");
    if (accel < 0 || accel == MAYFLY_ACCEL_EMULATED)
        return accel;
    int error = accel_probe_kvm();
    if (error)
        return accel == MAYFLY_ACCEL_AUTO && ARCH_HAS_EMULATED_HOST ? MAYFLY_ACCEL_EMULATED : error;
    return MAYFLY_ACCEL_KVM;
}

const char *accel_name(enum mayfly_accel accel)
{
    return accel == MAYFLY_ACCEL_KVM ? "kvm" : accel == MAYFLY_ACCEL_EMULATED ? "emulated" : "auto";
}

void accel_describe_processor(enum mayfly_accel accel, char name[PROCESSOR_NAME_MAX])
{
    snprintf(name, PROCESSOR_NAME_MAX, "%s",
             accel == MAYFLY_ACCEL_KVM ? arch_processor_name() : "the emulated host");
}
