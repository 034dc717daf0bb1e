/* Stands in for the one call by which tiers.c looks at the host, which these tests never reach. */
#include <stdlib.h>

#include "mayfly.h"

int mayfly_examine(const char *subject, mayfly_finding_fn *found, void *context)
{
    (void)subject, (void)found, (void)context;
    abort();
}
