/* A rule is within the ceiling if, for each of its ports, one rule there covers all its hosts. */
#include "reach.h"

#include <stdio.h>
#include <string.h>

static bool opens(const struct rule *rule, const struct address *address)
{
    struct destination destination = {.address = *address, .port = rule->ports[0].first};
    return policy_decide(&(struct policy){rule, 1}, &destination) == ALLOWED;
}

static struct address last_of(const struct range *range)
{
    struct address last = range->first;
    for (unsigned bit = range->bits; bit < 128; bit++)
        last.bytes[bit / 8] |= 0x80 >> bit % 8;
    return last;
}

/*
 * A range opens addresses that are not public only if it lies wholly within their block. One of its
 * ends is then such an address, and stands for the rest.
 */
static bool covers_range(const struct rule *outer, const struct rule *inner)
{
    const struct range *range = &inner->range;
    bool holds = (outer->kind == RULE_RANGE || outer->kind == RULE_ADDRESS) &&
                 outer->range.bits <= range->bits && range_holds(&outer->range, &range->first);
    struct address last = last_of(range);
    return (holds || outer->kind == RULE_PUBLIC) &&
           (!opens(inner, &range->first) || opens(outer, &range->first)) &&
           (!opens(inner, &last) || opens(outer, &last));
}

static bool covers_hosts(const struct rule *outer, const struct rule *inner)
{
    switch (inner->kind) {
    case RULE_PUBLIC:
        return outer->kind == RULE_PUBLIC;
    case RULE_NAME:
        return rule_has_name(outer, inner->name);
    case RULE_SUFFIX:
        return outer->kind != RULE_NAME &&
               (rule_has_name(outer, inner->name) || strcmp(outer->name, inner->name) == 0);
    case RULE_ADDRESS:
        return outer->kind == RULE_ADDRESS && range_holds(&outer->range, &inner->range.first);
    default:
        return covers_range(outer, inner);
    }
}

/* The first port from `port` on that no one covering rule takes us past. */
static unsigned past_covered(const struct policy *ceiling, const struct rule *wanted, unsigned port)
{
    unsigned past = port;
    for (const struct rule *rule = ceiling->rules; rule < ceiling->rules + ceiling->count; rule++) {
        for (size_t i = 0; i < rule->port_range_count; i++) {
            const struct port_range *ports = &rule->ports[i];
            if (ports->first <= port && ports->last >= past && covers_hosts(rule, wanted))
                past = ports->last + 1u;
        }
    }
    return past;
}

static bool is_within(const struct policy *ceiling, const struct rule *wanted)
{
    for (size_t i = 0; i < wanted->port_range_count; i++) {
        for (unsigned port = wanted->ports[i].first, past; port <= wanted->ports[i].last;
             port = past) {
            if ((past = past_covered(ceiling, wanted, port)) == port)
                return false;
        }
    }
    return true;
}

bool reach_confine(const struct policy *ceiling, struct rule *wanted)
{
    if (is_within(ceiling, wanted))
        return true;
    if (wanted->kind != RULE_ADDRESS)
        return false;
    wanted->kind = RULE_RANGE;
    return opens(wanted, &wanted->range.first) && is_within(ceiling, wanted);
}

void reach_format_range(const struct rule *rule, char text[RANGE_TEXT_SIZE])
{
    const struct range *range = &rule->range;
    char address[ADDRESS_TEXT_MAX];
    address_format(&range->first, address);
    text += sprintf(text, "%s/%u", address,
                    range->bits - (address_is_ipv4(&range->first) ? IPV4_OFFSET_BITS : 0));
    for (size_t i = 0; i < rule->port_range_count; i++)
        text += sprintf(text, "%c%u-%u", i ? ',' : ':', rule->ports[i].first, rule->ports[i].last);
}
