/* Version 1 of cgroups, for a container whose host has no other. */
#include <fcntl.h>

#include "cgroup_kind.h"
#include "text_file.h"

#define PEAK "memory.max_usage_in_bytes"

#define TCP_LIMIT "memory.kmem.tcp.limit_in_bytes"

static uint64_t memory_number(const struct cgroup *cgroup, const char *name, const char *label)
{
    return text_number(cgroup->directories[HIERARCHY_MEMORY], name, label);
}

/* The kernel would kill one process and let the rest limp on. This has it wait for the survey. */
static int prepare(const int *roots, struct cgroup *payload)
{
    (void)roots;
    return text_write(payload->directories[HIERARCHY_MEMORY], "memory.oom_control", "1");
}

/* TCP's buffers are counted apart, and only in a cgroup whose limit on them has been written. */
static int configure(struct cgroup *cgroup)
{
    text_write(cgroup->directories[HIERARCHY_MEMORY], TCP_LIMIT, "-1");
    return 0;
}

static int limit_memory(struct cgroup *cgroup, uint64_t bytes)
{
    text_write_number(cgroup->directories[HIERARCHY_MEMORY], TCP_LIMIT, bytes / 4);
    return text_write_number(cgroup->directories[HIERARCHY_MEMORY], "memory.limit_in_bytes", bytes);
}

static bool is_waiting(const struct cgroup *cgroup)
{
    return memory_number(cgroup, "memory.oom_control", "under_oom ");
}

/* When the sandbox is full, every cgroup says that it is waiting, and only the largest is to go. */
static void survey(const struct cgroup *payload, struct cgroup *all)
{
    (void)payload;
    struct cgroup *largest = NULL;
    uint64_t most = 0;
    for (struct cgroup *cgroup = all; cgroup; cgroup = cgroup->next) {
        if (!is_waiting(cgroup) ||
            !text_number(cgroup->directories[HIERARCHY_PIDS], "pids.current", ""))
            continue;
        uint64_t bytes = memory_number(cgroup, "memory.usage_in_bytes", "");
        if (bytes > most) {
            most = bytes;
            largest = cgroup;
        }
    }
    if (largest)
        largest->out_of_memory = true;
}

static bool ran_out_of_memory(const struct cgroup *cgroup)
{
    return cgroup->out_of_memory || memory_number(cgroup, "memory.oom_control", "oom_kill ");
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
    .prepare = prepare,
    .configure = configure,
    .survey = survey,
    .limit_memory = limit_memory,
    .ran_out_of_memory = ran_out_of_memory,
    .restart_peak = restart_peak,
    .cpu_us = cpu_us,
};
