/* A runtime may pass over a limit that the host cannot enforce, so what it did is checked. */
#include "host_limits.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "error.h"
#include "paths.h"
#include "small_files.h"

#define MOUNTS "/sys/fs/cgroup"

static const struct controller {
    const char *name;
    const char *limit_v1, *limit_v2;
} controllers[HIERARCHY_COUNT] = {
    [HIERARCHY_PIDS] = {"pids", "pids.max", "pids.max"},
    [HIERARCHY_CPU_TIME] = {"cpuacct", "cpuacct.usage", "cpu.stat"},
    [HIERARCHY_MEMORY] = {"memory", "memory.limit_in_bytes", "memory.max"},
    [HIERARCHY_CPU_SHARE] = {"cpu", "cpu.cfs_quota_us", "cpu.max"},
};

static bool is_version_2(void)
{
    struct statfs system;
    return statfs(MOUNTS, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

/* In version 1 it goes below ours. In version 2 it cannot, as ours has processes. */
const char *limits_cgroup_path(const struct plan *plan)
{
    static char path[PATH_MAX];
    bool has_parent = strncmp(plan->parent_cgroup, MOUNTS "/", strlen(MOUNTS "/")) == 0;
    snprintf(path, sizeof(path), "%s/%s", has_parent ? plan->parent_cgroup + strlen(MOUNTS) : "",
             plan->name);
    return is_version_2() ? path : plan->name;
}

/* Each line is NUMBER:CONTROLLER,...:PATH, with no controllers for version 2. */
static bool find_path(const char *membership, const char *controller, char path[PATH_MAX])
{
    char wanted[32];
    snprintf(wanted, sizeof(wanted), ",%s,", controller);
    for (const char *line = membership; line && *line; line = strchr(line + 1, '\n')) {
        const char *list = strchr(line, ':'), *place = list ? strchr(list + 1, ':') : NULL;
        if (place && !path_format(path, ",%.*s,", (int)(place - list - 1), list + 1) &&
            strstr(path, wanted))
            return !path_format(path, MOUNTS "/%s%.*s", controller, (int)strcspn(place + 1, "\n"),
                                place + 1);
    }
    return false;
}

/* A mount of its own has no "..". */
static int open_own(const struct plan *plan, const char *membership, const char *controller)
{
    char path[PATH_MAX];
    if (!find_path(membership, controller, path) || !strstr(path, plan->name))
        return -1;
    return open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

int limits_open(const struct plan *plan, pid_t process, struct limits *limits)
{
    char path[32], membership[2 * PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/cgroup", process);
    read_text(AT_FDCWD, path, membership, sizeof(membership));
    bool unified = is_version_2();
    for (size_t i = 0; i < HIERARCHY_COUNT; i++) {
        const struct controller *controller = &controllers[i];
        if (!unified || i == 0)
            limits->directories[limits->count++] =
                open_own(plan, membership, unified ? "" : controller->name);
        if (faccessat(limits->directories[limits->count - 1],
                      unified ? controller->limit_v2 : controller->limit_v1, F_OK, 0) < 0)
            return fail(ENOTSUP,
                        "this tier cannot enforce its limits on this host, which gives it "
                        "no cgroup with the %s controller",
                        controller->name);
    }
    return 0;
}

int limits_delegate(const struct limits *limits)
{
    static const char *const names[] = {".", "cgroup.procs", "cgroup.subtree_control"};
    if (limits->count == 1 &&
        (write_text(limits->directories[0], "cgroup.max.depth", "2") < 0 ||
         write_text(limits->directories[0], "cgroup.max.descendants", "16384") < 0))
        return fail_errno("cannot bound the container's cgroups");
    for (size_t i = 0; i < limits->count; i++) {
        for (size_t name = 0; name < (limits->count == 1 ? 3 : 1); name++) {
            if (fchownat(limits->directories[i], names[name], FIRST_ID, FIRST_ID, 0) < 0)
                return fail_errno("cannot delegate the container's cgroup");
        }
    }
    return 0;
}

bool limits_ran_out_of_memory(const struct limits *limits)
{
    char text[512] = "";
    if (limits->count == 1)
        read_text(limits->directories[0], "memory.events", text, sizeof(text));
    else if (limits->count == HIERARCHY_COUNT)
        read_text(limits->directories[HIERARCHY_MEMORY], "memory.oom_control", text, sizeof(text));
    const char *count = strstr(text, "oom_kill ");
    return count && strtol(count + strlen("oom_kill "), NULL, 10) > 0;
}

static int remove_cgroup(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)place;
    if (type == FTW_DP)
        rmdir(path);
    return 0;
}

static void remove_below(const char *parent, const char *name)
{
    char path[PATH_MAX];
    if (!path_format(path, "%s/%s", parent, name))
        nftw(path, remove_cgroup, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* On a host with both versions, runtimes differ on where they put it in the second. */
void limits_remove(const struct plan *plan)
{
    if (is_version_2()) {
        remove_below(MOUNTS, limits_cgroup_path(plan));
        return;
    }
    char membership[2 * PATH_MAX], path[PATH_MAX];
    read_text(AT_FDCWD, "/proc/self/cgroup", membership, sizeof(membership));
    for (char *rest = membership, *line; (line = strsep(&rest, "\n")) && strsep(&line, ":");) {
        const char *list = strsep(&line, ":");
        if (!line)
            continue;
        const char *mount = strncmp(list, "name=", strlen("name=")) ? list : list + strlen("name=");
        if (path_format(path, MOUNTS "/%s%s", *mount ? mount : "unified", line))
            continue;
        remove_below(path, plan->name);
        *strrchr(path, '/') = '\0';
        remove_below(path, plan->name);
    }
}
