/*
 * Each command has a cgroup, which limits, counts and kills all its descendants together.
 *
 *   /             init, or /init where the kernel insists
 *   /payload      leaves init enough memory, and half the CPU if it wants it
 *   /payload/N    one command or session
 */
#ifndef MAYFLY_INIT_CGROUP_H
#define MAYFLY_INIT_CGROUP_H

#include "messages.h"

struct cgroup;

struct pids {
    pid_t *each; /* the caller frees it */
    size_t count;
};

/* Makes the next command's cgroup now. */
void cgroups_keep_spare(void);

/* No payload executes another instruction of its own until it is thawed. Only in a microVM. */
int cgroups_freeze(bool frozen);

/* Returns NULL with errno on failure. A limit of 0 is none. */
struct cgroup *cgroup_create(uint64_t memory_bytes, uint32_t pids);

/* Like fork(). The child must then enter the cgroup, which costs nothing if it was born there. */
pid_t cgroup_fork(const struct cgroup *cgroup);
int cgroup_enter(const struct cgroup *cgroup);

struct pids cgroup_members(const struct cgroup *cgroup);
void cgroup_kill(struct cgroup *cgroup);
uint64_t cgroup_cpu_us(const struct cgroup *cgroup);

/* If either is so, all of it has been killed. Only gVisor lets a fork pass the cap. */
bool cgroup_ran_out_of_memory(struct cgroup *cgroup);
bool cgroup_got_overcrowded(struct cgroup *cgroup);

/* These bracket a job. The second gives the most memory that was in use since the first. */
void cgroup_begin_job(struct cgroup *cgroup);
uint64_t cgroup_end_job(struct cgroup *cgroup);

/* For where init does the counting, and may not have looked in time. */
void cgroup_note_peak(struct cgroup *cgroup, uint64_t bytes);

/* Takes ownership. A sweep removes those retired cgroups in which nothing lives any more. */
void cgroup_retire(struct cgroup *cgroup);
void cgroups_sweep(void);

#endif
