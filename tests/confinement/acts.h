/* What a monitor that had been taken over would try. */
#ifndef MAYFLY_TESTS_ACTS_H
#define MAYFLY_TESTS_ACTS_H

#include "targets.h"

/* How a copy of the probe exits when it is given no arguments. */
#define PROGRAM_RAN 42

struct act {
    const char *name;
    long (*try)(const struct targets *targets); /* returns -1 with errno if it is refused */
};

/* Ends with an empty one. */
extern const struct act acts[];

#endif
