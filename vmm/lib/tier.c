/* Chooses a tier. Where the one that was asked for cannot be had, no other takes its place. */
#include "tier.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "accel.h"

static const struct tier *const tiers[] = {
    [MAYFLY_TIER_MICROVM] = &tier_microvm,
    [MAYFLY_TIER_GVISOR] = &tier_gvisor,
    [MAYFLY_TIER_CONTAINER] = &tier_container,
    [MAYFLY_TIER_WASM] = &tier_wasm,
};

static int from_environment(void)
{
    const char *name = secure_getenv("MAYFLY_TIER");
    if (!name || !*name)
        return MAYFLY_TIER_MICROVM;
    for (int tier = MAYFLY_TIER_MICROVM; tier <= MAYFLY_TIER_WASM; tier++) {
        if (strcasecmp(name, tiers[tier]->name) == 0)
            return tier;
    }
    return fail(EINVAL, "MAYFLY_TIER is \"%.40s\", and must be microvm, gvisor, container or wasm",
                name);
}

/* A clone costs less than gVisor does. WebAssembly would cost less still, but runs no image. */
static int cheapest_for_low_risk(const struct mayfly_options *options)
{
    if (options->snapshot || accel_probe_kvm() == 0)
        return MAYFLY_TIER_MICROVM;
    char no_kvm[ERROR_MAX];
    snprintf(no_kvm, sizeof(no_kvm), "%s", mayfly_error());
    if (tier_gvisor.probe() == 0)
        return MAYFLY_TIER_GVISOR;
    return fail(ENODEV, "low risk needs gVisor or a microVM. For gVisor: %s. For a microVM: %s",
                mayfly_error(), no_kvm);
}

/* The environment has no say: it could only weaken what the caller has asked for. */
static int choose_for_risk(struct mayfly_options *options)
{
    bool high = options->risk == MAYFLY_RISK_HIGH;
    const char *risk = high ? "high" : "low";
    int tier = options->tier ? (int)options->tier
               : high        ? MAYFLY_TIER_MICROVM
                             : cheapest_for_low_risk(options);
    if (tier < 0)
        return tier;
    if (tier == MAYFLY_TIER_CONTAINER || (high && tier != MAYFLY_TIER_MICROVM))
        return fail(EINVAL, "the %s tier is too weak for %s risk", tiers[tier]->name, risk);
    if (tier != MAYFLY_TIER_MICROVM)
        return tier;

    if (options->accel == MAYFLY_ACCEL_EMULATED)
        return fail(EINVAL, "the emulated host is too weak for %s risk", risk);
    options->accel = MAYFLY_ACCEL_KVM;
    if (accel_probe_kvm())
        return fail(ENODEV, "a microVM for %s risk needs hardware virtualization, but %s", risk,
                    mayfly_error());
    return tier;
}

int tier_choose(struct mayfly_options *options, const struct tier **tier)
{
    if ((unsigned)options->tier > MAYFLY_TIER_WASM)
        return fail(EINVAL, "there is no tier number %d", options->tier);
    if ((unsigned)options->accel > MAYFLY_ACCEL_AUTO)
        return fail(EINVAL, "there is no accelerator number %d", options->accel);
    if ((unsigned)options->risk > MAYFLY_RISK_HIGH)
        return fail(EINVAL, "there is no risk number %d", options->risk);
    int chosen = options->risk   ? choose_for_risk(options)
                 : options->tier ? (int)options->tier
                                 : from_environment();
    if (chosen < 0)
        return chosen;
    *tier = tiers[chosen];
    if (chosen != MAYFLY_TIER_MICROVM)
        return 0;
    int accel = accel_choose(options->accel);
    options->accel = accel < 0 ? MAYFLY_ACCEL_DEFAULT : (enum mayfly_accel)accel;
    return accel < 0 ? accel : 0;
}

int tier_require_microvm(const struct tier *tier, const char *feature)
{
    if (tier == &tier_microvm)
        return 0;
    return fail(ENOTSUP, "the %s tier cannot %s; only a microVM can", tier->name, feature);
}
