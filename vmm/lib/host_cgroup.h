/* A cgroup on the host for each monitor, where this process has been delegated one to make it in.
 */
#ifndef MAYFLY_LIB_HOST_CGROUP_H
#define MAYFLY_LIB_HOST_CGROUP_H

#include <limits.h>
#include <stdint.h>

/* All zeros is none. */
struct host_cgroup {
    char *path;
};

/* Returns 1 with the cgroup to make them in, 0 with the reason that there is none, or an error. */
int host_cgroup_find_parent(char parent[PATH_MAX]);

/* Sets `directory` to the new cgroup, or leaves it if there is nowhere to make one. */
int host_cgroup_create(struct host_cgroup *cgroup, uint32_t cpus, uint64_t memory_bytes,
                       int *directory);

/* Once its monitor has been reaped. */
void host_cgroup_remove(struct host_cgroup *cgroup);

#endif
