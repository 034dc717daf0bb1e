/*
 * One thing that a sandbox is allowed, as a user writes it:
 *
 *   rule  := ( "public" | NAME | "*." NAME | ADDRESS | ADDRESS "/" BITS ) [ ":" ports ]
 *   ports := PORT [ "-" PORT ] [ "," ports ]
 *
 * An IPv6 address needs brackets if ports follow it directly.
 */
#ifndef MAYFLY_RULES_RULE_H
#define MAYFLY_RULES_RULE_H

#include <stddef.h>

#include "address.h"

#define HOST_NAME_SIZE  254 /* with its NUL */
#define MAX_PORT_RANGES 16
#define MAX_RULES       1024

struct rule {
    enum {
        RULE_PUBLIC,
        RULE_NAME,
        RULE_SUFFIX, /* any name below `name`, but not that one */
        RULE_ADDRESS,
        RULE_RANGE,
    } kind;
    char name[HOST_NAME_SIZE];
    struct range range;
    size_t port_range_count;
    struct port_range {
        uint16_t first, last;
    } ports[MAX_PORT_RANGES];
};

/* Returns NULL, or what is wrong with it. */
const char *rule_parse(const char *text, struct rule *rule);

/* Lower case, and no final dot. False if it is no host's name, or could be read as an address. */
bool name_normalize(const char *text, char name[HOST_NAME_SIZE]);

bool rule_has_port(const struct rule *rule, uint16_t port);

/* Takes a normalized name. */
bool rule_has_name(const struct rule *rule, const char *name);

#endif
