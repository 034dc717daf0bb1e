/* The cgroup that the runtime makes for the sandbox on the host, in version 1 or 2. */
#ifndef MAYFLY_OCI_HOST_LIMITS_H
#define MAYFLY_OCI_HOST_LIMITS_H

#include <sys/types.h>

#include "oci.h"
#include "plan.h"

struct limits {
    size_t count; /* 1 in version 2 */
    int directories[HIERARCHY_COUNT];
};

/* Where to have it made, as the runtime specification spells that. */
const char *limits_cgroup_path(const struct plan *plan);

/* Opens those of a process, and fails unless they are the sandbox's own and limit it. */
int limits_open(const struct plan *plan, pid_t process, struct limits *limits);

/* Lets the sandbox's root make cgroups below them. It can neither change them nor see above them.
 */
int limits_delegate(const struct limits *limits);

bool limits_ran_out_of_memory(const struct limits *limits);

/* Removes all that the runtime made, in any hierarchy, and all that init made below them. */
void limits_remove(const struct plan *plan);

#endif
