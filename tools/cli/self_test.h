/* `mayfly doctor --self-test`: what mayfly does on this host, found by doing it. */
#ifndef MAYFLY_CLI_SELF_TEST_H
#define MAYFLY_CLI_SELF_TEST_H

#include "mayfly.h"

/* Gives a finding for each check. Returns what the guests ran under, or NULL if none started. */
const char *self_test(mayfly_finding_fn *found, void *context);

#endif
