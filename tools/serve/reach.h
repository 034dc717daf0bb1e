/* The operator's ceiling on the network. It depends on its arguments and on nothing else. */
#ifndef MAYFLY_SERVE_REACH_H
#define MAYFLY_SERVE_REACH_H

#include "policy.h"

/*
 * Whether `wanted` can be granted so that it opens nothing that `ceiling` does not.
 *
 * Only a rule for a single address opens an address of the host's own, and those are not known
 * here. So unless the ceiling names that address too, `wanted` becomes a range of one.
 */
bool reach_confine(const struct policy *ceiling, struct rule *wanted);

/* Writes a rule for an address or a range as rule_parse() would take it. */
#define RANGE_TEXT_SIZE (ADDRESS_TEXT_MAX + 8 + 12 * MAX_PORT_RANGES)
void reach_format_range(const struct rule *rule, char text[RANGE_TEXT_SIZE]);

#endif
