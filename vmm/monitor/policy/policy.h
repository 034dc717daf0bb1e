/* The seccomp policy, as data. It is read at build time and is not linked into the monitor. */
#ifndef MAYFLY_MONITOR_POLICY_POLICY_H
#define MAYFLY_MONITOR_POLICY_POLICY_H

#include <seccomp.h>
#include <stddef.h>

#include "constants.h"

struct rule {
    unsigned threads; /* thread_role bits */
    const char *call;
    const char *only; /* the conditions, in words; NULL if there are none */
    struct scmp_arg_cmp conditions[2];
    const char *reason;
};

extern const struct rule policy[];
extern const size_t policy_length;

#endif
