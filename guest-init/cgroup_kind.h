/* The three kinds of cgroup that init may be given. Functions return -1 with errno on failure. */
#ifndef MAYFLY_INIT_CGROUP_KIND_H
#define MAYFLY_INIT_CGROUP_KIND_H

#include "cgroup.h"
#include "oci.h"

struct cgroup {
    int directories[HIERARCHY_COUNT]; /* -1 beyond those that its kind has */
    char name[12];
    bool has_job, killed, retired;
    struct cgroup *next;

    int peak_file;

    /* Where init does the counting. */
    uint64_t memory_limit, memory_peak;
    uint32_t pids_limit;
    bool out_of_memory, overcrowded;
};

struct cgroup_kind {
    size_t hierarchies;

    /* The kernel will not kill a cgroup whole, so init keeps looking for what it has to finish. */
    bool needs_patrol;

    /* Readies /payload, which has just been made under `roots`, and a command's. Both may be NULL.
     */
    int (*prepare)(const int *roots, struct cgroup *payload);
    int (*configure)(struct cgroup *cgroup);

    int (*limit_memory)(struct cgroup *cgroup, uint64_t bytes);
    bool (*ran_out_of_memory)(const struct cgroup *cgroup);
    void (*restart_peak)(struct cgroup *cgroup);
    uint64_t (*cpu_us)(const struct cgroup *cgroup);

    /* Notes peaks, and decides which are over a limit. May be NULL. */
    void (*survey)(const struct cgroup *payload, struct cgroup *all);
};

extern const struct cgroup_kind cgroups_v2, cgroups_v1, cgroups_gvisor;

/* `memory_bytes` is for init and the payloads together. */
int cgroups_prepare(const struct cgroup_kind *kind, const int *roots, uint64_t memory_bytes,
                    struct outcome *outcome);

/* Says that what the root file system holds is in memory. */
void cgroups_gvisor_count_files(void);

#endif
