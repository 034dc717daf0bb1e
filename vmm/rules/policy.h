/* The decision. It depends on its arguments and on nothing else. */
#ifndef MAYFLY_RULES_POLICY_H
#define MAYFLY_RULES_POLICY_H

#include "rule.h"

struct policy {
    const struct rule *rules;
    size_t count;
};

/* Whether a normalized name may so much as be looked up. */
bool policy_allows_name(const struct policy *policy, const char *name, uint16_t port);

struct destination {
    const char *name; /* what the address was looked up from, or NULL if the guest gave it */
    struct address address;
    uint16_t port;
    bool is_own; /* the address is one of the host's */
};

enum decision {
    ALLOWED,
    REFUSED_NO_RULE,
    REFUSED_SPECIAL,
    REFUSED_OWN,
    REFUSED_METADATA,
};

enum decision policy_decide(const struct policy *policy, const struct destination *destination);

/* Whether any rule opens an address of the host's loopback. */
bool policy_opens_loopback(const struct policy *policy);

#endif
