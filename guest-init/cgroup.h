/*
 * Each command has a cgroup, which limits, counts and kills all its descendants together.
 *
 *   /             init
 *   /payload      leaves init enough memory, and half the CPU if it wants it
 *   /payload/N    one command or session
 */
#ifndef MAYFLY_INIT_CGROUP_H
#define MAYFLY_INIT_CGROUP_H

#include "messages.h"

struct cgroup {
    int directory;
    char name[12];
    struct cgroup *next; /* once retired */
};

int cgroups_prepare(int root, struct outcome *outcome);

/* Makes the next command's cgroup now. */
void cgroups_keep_spare(void);

/* No payload executes another instruction of its own until it is thawed. */
int cgroups_freeze(bool frozen);

/* Returns NULL with errno on failure. A limit of 0 is none. */
struct cgroup *cgroup_create(uint64_t memory_bytes, uint32_t pids);

/* Like fork(), but the child starts out in the cgroup. */
pid_t cgroup_fork(const struct cgroup *cgroup);

void cgroup_kill(const struct cgroup *cgroup);
uint64_t cgroup_cpu_us(const struct cgroup *cgroup);
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);

/* Returns a descriptor from which cgroup_peak_bytes() reads the most used from now on. */
int cgroup_watch_peak(const struct cgroup *cgroup);
uint64_t cgroup_peak_bytes(int watch);

/* Takes ownership. A sweep removes those retired cgroups in which nothing lives any more. */
void cgroup_retire(struct cgroup *cgroup);
void cgroups_sweep(void);

#endif
