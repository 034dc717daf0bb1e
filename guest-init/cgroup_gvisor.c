/*
 * gVisor's cgroups count CPU time, but do nothing about memory, and may let forks pass their cap.
 * So init looks at both on each patrol. What grows faster than it can look meets the host's limits
 * on all of gVisor.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cgroup_kind.h"
#include "text_file.h"

static bool files_are_in_memory;

void cgroups_gvisor_count_files(void)
{
    files_are_in_memory = true;
}

static uint64_t sandbox_bytes(void)
{
    uint64_t bytes = text_number(AT_FDCWD, "/proc/meminfo", "AnonPages:") << 10;
    struct statfs root;
    if (files_are_in_memory && statfs("/", &root) == 0)
        bytes += (root.f_blocks - root.f_bfree) * root.f_bsize;
    return bytes;
}

/* A shared page is counted twice. Not from `status`, where a process chooses some of the text. */
static uint64_t resident_bytes(const struct cgroup *cgroup)
{
    uint64_t bytes = 0;
    struct pids members = cgroup_members(cgroup);
    for (size_t i = 0; i < members.count; i++) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/%d/statm", members.each[i]);
        bytes += text_number(AT_FDCWD, path, " ") * (uint64_t)getpagesize();
    }
    free(members.each);
    return bytes;
}

static bool is_overcrowded(const struct cgroup *cgroup)
{
    return cgroup->pids_limit && text_number(cgroup->directories[HIERARCHY_PIDS], "pids.current",
                                             "") > cgroup->pids_limit;
}

/* As with Linux, the largest goes when the sandbox is full; but not while another is still going.
 */
static void survey(const struct cgroup *payload, struct cgroup *all)
{
    uint64_t total = sandbox_bytes(), most = 0;
    struct cgroup *largest = NULL;
    bool one_is_dying = false;
    for (struct cgroup *cgroup = all; cgroup; cgroup = cgroup->next) {
        uint64_t bytes = resident_bytes(cgroup);
        one_is_dying |= cgroup->killed && bytes;
        if (bytes > most) {
            most = bytes;
            largest = cgroup;
        }
        cgroup_note_peak(cgroup, bytes);
        cgroup->overcrowded |= is_overcrowded(cgroup);
        if (cgroup->memory_limit && bytes > cgroup->memory_limit && total > cgroup->memory_limit)
            cgroup->out_of_memory = true;
    }
    if (largest && !one_is_dying && total > payload->memory_limit)
        largest->out_of_memory = true;
}

static int limit_memory(struct cgroup *cgroup, uint64_t bytes)
{
    cgroup->memory_limit = bytes;
    return 0;
}

static bool ran_out_of_memory(const struct cgroup *cgroup)
{
    return cgroup->out_of_memory;
}

static void restart_peak(struct cgroup *cgroup)
{
    cgroup->memory_peak = resident_bytes(cgroup);
}

static uint64_t cpu_us(const struct cgroup *cgroup)
{
    return cgroups_v1.cpu_us(cgroup);
}

const struct cgroup_kind cgroups_gvisor = {
    .hierarchies = HIERARCHY_CPU_TIME + 1,
    .needs_patrol = true,
    .limit_memory = limit_memory,
    .ran_out_of_memory = ran_out_of_memory,
    .restart_peak = restart_peak,
    .cpu_us = cpu_us,
    .survey = survey,
};
