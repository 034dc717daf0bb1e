/* Version 1 of cgroups, for a container whose host has no other. */
#include <fcntl.h>

#include "cgroup_kind.h"
#include "text_file.h"

#define PEAK "memory.max_usage_in_bytes"

static int limit_memory(struct cgroup *cgroup, uint64_t bytes)
{
    return text_write_number(cgroup->directories[HIERARCHY_MEMORY], "memory.limit_in_bytes", bytes);
}

static bool ran_out_of_memory(const struct cgroup *cgroup)
{
    return text_number(cgroup->directories[HIERARCHY_MEMORY], "memory.oom_control", "oom_kill ") >
           0;
}

static void restart_peak(struct cgroup *cgroup)
{
    text_write(cgroup->directories[HIERARCHY_MEMORY], PEAK, "0");
    cgroup->peak_file = openat(cgroup->directories[HIERARCHY_MEMORY], PEAK, O_RDONLY | O_CLOEXEC);
}

static uint64_t cpu_us(const struct cgroup *cgroup)
{
    return text_number(cgroup->directories[HIERARCHY_CPU_TIME], "cpuacct.usage", "") / 1000;
}

const struct cgroup_kind cgroups_v1 = {
    .hierarchies = HIERARCHY_COUNT,
    .needs_patrol = true,
    .limit_memory = limit_memory,
    .ran_out_of_memory = ran_out_of_memory,
    .restart_peak = restart_peak,
    .cpu_us = cpu_us,
};
