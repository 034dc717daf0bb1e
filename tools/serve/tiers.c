/*
 * The rules on risk are the library's, kept within the operator's offer. The library cannot be left
 * to apply them: it would choose among all that the host has, and a pooled sandbox is made before
 * the request that it will serve.
 */
#include "tiers.h"

#include <stdio.h>

#include "config.h"
#include "say.h"
#include "values.h"

/* Why this host lacks each tier, or "". Written only before the server listens. */
static char lacks[TIER_LIMIT][800];

static bool is_in(const struct offer *offer, enum mayfly_tier tier)
{
    for (unsigned i = 0; i < offer->count; i++) {
        if (offer->tiers[i] == tier)
            return true;
    }
    return false;
}

void offer_add(struct offer *offer, enum mayfly_tier tier)
{
    if (!is_in(offer, tier))
        offer->tiers[offer->count++] = tier;
}

bool tier_is_ready(enum mayfly_tier tier)
{
    return is_in(&config.ceilings.offer, tier) && !*lacks[tier];
}

const char *tier_isolation(enum mayfly_tier tier)
{
    if (tier != MAYFLY_TIER_MICROVM)
        return tier_name(tier);
    return config.accel == MAYFLY_ACCEL_EMULATED ? "emulated" : "kvm";
}

/* --- This host --- */

static void note_lack(void *context, const struct mayfly_finding *finding)
{
    enum mayfly_tier tier = *(const enum mayfly_tier *)context;
    if (finding->ok)
        return;
    if (tier == MAYFLY_TIER_MICROVM)
        snprintf(lacks[tier], sizeof(lacks[tier]),
                 "a microVM needs hardware KVM, and %s. The gvisor tier is a boundary that needs "
                 "none. Setting MAYFLY_ACCEL=emulated, or `--accel emulated`, does without too, "
                 "but is no security boundary",
                 finding->detail);
    else
        snprintf(lacks[tier], sizeof(lacks[tier]), "%s", finding->detail);
}

int tiers_examine(void)
{
    const struct offer *offer = &config.ceilings.offer;
    bool has_any = false;
    for (unsigned i = 0; i < offer->count; i++) {
        enum mayfly_tier tier = offer->tiers[i];
        if (tier != MAYFLY_TIER_MICROVM || config.accel != MAYFLY_ACCEL_EMULATED)
            mayfly_examine(tier_isolation(tier), note_lack, &tier);
        has_any |= tier_is_ready(tier);
    }
    if (!has_any)
        return say("%s", lacks[offer->tiers[0]]);
    for (unsigned i = 0; i < offer->count; i++) {
        enum mayfly_tier tier = offer->tiers[i];
        if (!tier_is_ready(tier))
            say("warning: requests for %s will be refused: %s", tier_name(tier), lacks[tier]);
    }
    return 0;
}

/* --- A request --- */

static bool meets(enum mayfly_tier tier, enum mayfly_risk risk)
{
    if (risk == MAYFLY_RISK_UNSTATED)
        return true;
    if (tier == MAYFLY_TIER_MICROVM)
        return config.accel == MAYFLY_ACCEL_KVM;
    return risk == MAYFLY_RISK_LOW && tier != MAYFLY_TIER_CONTAINER;
}

/* The cheapest that is ready, or else one whose lack is worth telling, or else none. */
static enum mayfly_tier tier_for(enum mayfly_risk risk)
{
    static const enum mayfly_tier by_cost[] = {MAYFLY_TIER_MICROVM, MAYFLY_TIER_GVISOR};
    enum mayfly_tier lacking = MAYFLY_TIER_DEFAULT;
    for (size_t i = 0; i < sizeof(by_cost) / sizeof(by_cost[0]); i++) {
        if (!is_in(&config.ceilings.offer, by_cost[i]) || !meets(by_cost[i], risk))
            continue;
        if (tier_is_ready(by_cost[i]))
            return by_cost[i];
        lacking = by_cost[i];
    }
    return lacking;
}

bool tier_settle(struct mayfly_options *options, struct problem *problem)
{
    enum mayfly_risk risk = options->risk;
    enum mayfly_tier tier = options->tier ? options->tier
                            : risk        ? tier_for(risk)
                                          : config.ceilings.offer.tiers[0];
    if (!tier)
        return refuse(problem, OVER_CEILING, "risk",
                      "%s risk needs %sa microVM on hardware, which this server does not offer",
                      risk_name(risk), risk == MAYFLY_RISK_LOW ? "gVisor or " : "");
    if (!is_in(&config.ceilings.offer, tier))
        return refuse(problem, OVER_CEILING, "tier", "this server does not offer the tier %s",
                      tier_name(tier));
    if (!meets(tier, risk))
        return refuse(problem, INVALID_REQUEST, "risk", "%s isolation is too weak for %s risk",
                      tier_isolation(tier), risk_name(risk));
    if (!tier_is_ready(tier) && tier == MAYFLY_TIER_MICROVM && risk)
        return refuse(problem, UNAVAILABLE, "risk",
                      "%s risk needs a microVM on hardware, and this server's host has no KVM",
                      risk_name(risk));
    if (!tier_is_ready(tier))
        return refuse(problem, UNAVAILABLE, "tier", "%s", lacks[tier]);
    options->tier = tier;
    options->accel = config.accel;
    return true;
}
