/*
 * A name or `public` reaches only public addresses. Any other address needs a rule that means it:
 * the address itself, or a range that is no wider than its special block. So 0.0.0.0/0 opens no
 * private address, and as a metadata address is a block of its own, no range opens that.
 */
#include "policy.h"

bool policy_allows_name(const struct policy *policy, const char *name, uint16_t port)
{
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        if (rule_has_port(rule, port) && rule_has_name(rule, name))
            return true;
    }
    return false;
}

static bool covers(const struct rule *rule, const struct address *address)
{
    return (rule->kind == RULE_ADDRESS || rule->kind == RULE_RANGE) &&
           range_holds(&rule->range, address);
}

enum decision policy_decide(const struct policy *policy, const struct destination *destination)
{
    const struct address *address = &destination->address;
    if (destination->name && !policy_allows_name(policy, destination->name, destination->port))
        return REFUSED_NO_RULE;

    unsigned block_bits;
    enum address_kind kind = address_classify(address, &block_bits);
    bool open_to_all = kind == ADDRESS_PUBLIC && !destination->is_own;
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        if (!rule_has_port(rule, destination->port))
            continue;
        if (open_to_all &&
            (destination->name || rule->kind == RULE_PUBLIC || covers(rule, address)))
            return ALLOWED;
        bool means_it = rule->kind == RULE_ADDRESS ||
                        (kind == ADDRESS_SPECIAL && rule->range.bits >= block_bits);
        if (means_it && covers(rule, address))
            return ALLOWED;
    }
    if (kind != ADDRESS_PUBLIC)
        return kind == ADDRESS_METADATA ? REFUSED_METADATA : REFUSED_SPECIAL;
    return destination->is_own ? REFUSED_OWN : REFUSED_NO_RULE;
}

bool policy_opens_loopback(const struct policy *policy)
{
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        if (address_is_loopback(&rule->range.first))
            return true;
    }
    return false;
}
