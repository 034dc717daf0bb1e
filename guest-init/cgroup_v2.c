/* Version 2 of cgroups: a microVM's own, or those of a container's host. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup_kind.h"
#include "text_file.h"

#define CONTROLLERS "+cpu +memory +pids"

/* Only the true root may have both processes and controlled children, and it alone has no type. */
static int prepare(const int *roots, struct cgroup *payload)
{
    if (faccessat(roots[0], "cgroup.type", F_OK, 0) == 0 &&
        (mkdirat(roots[0], "init", 0700) < 0 || text_write(roots[0], "init/cgroup.procs", "0") < 0))
        return -1;
    if (text_write(roots[0], "cgroup.subtree_control", CONTROLLERS) < 0)
        return -1;
    return text_write(payload->directories[0], "cgroup.subtree_control", CONTROLLERS);
}

/* Out of memory, a command dies whole, instead of limping on without some part. */
static int configure(struct cgroup *cgroup)
{
    return text_write(cgroup->directories[0], "memory.oom.group", "1");
}

static int limit_memory(struct cgroup *cgroup, uint64_t bytes)
{
    return text_write_number(cgroup->directories[0], "memory.max", bytes);
}

static bool ran_out_of_memory(const struct cgroup *cgroup)
{
    return text_number(cgroup->directories[0], "memory.events", "oom_kill ") > 0;
}

/* From Linux 6.12, a write restarts the count for that descriptor. Before, it runs from birth. */
static void restart_peak(struct cgroup *cgroup)
{
    cgroup->peak_file = openat(cgroup->directories[0], "memory.peak", O_RDWR | O_CLOEXEC);
    if (cgroup->peak_file >= 0 && write(cgroup->peak_file, "0", 1) == 1)
        return;
    if (cgroup->peak_file < 0)
        cgroup->peak_file = openat(cgroup->directories[0], "memory.peak", O_RDONLY | O_CLOEXEC);
}

static uint64_t cpu_us(const struct cgroup *cgroup)
{
    return text_number(cgroup->directories[0], "cpu.stat", "usage_usec");
}

const struct cgroup_kind cgroups_v2 = {
    .hierarchies = 1,
    .prepare = prepare,
    .configure = configure,
    .limit_memory = limit_memory,
    .ran_out_of_memory = ran_out_of_memory,
    .restart_peak = restart_peak,
    .cpu_us = cpu_us,
};
