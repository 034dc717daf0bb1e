/* Caps what a monitor can take from the host, whatever its guest has made of it. */
#include "host_cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "descriptors.h"
#include "error.h"
#include "paths.h"
#include "small_files.h"

#define HIERARCHY     "/sys/fs/cgroup"
#define CPU_PERIOD_US 100000u

/* Beyond guest RAM: page tables, vsock backlogs, and page cache on its way to a snapshot or disk.
 */
#define MEMORY_ALLOWANCE(guest) ((UINT64_C(192) << 20) + (guest) / 64)

/* The control thread, and the helper that KVM starts inside the process. */
#define TASK_ALLOWANCE 4u

/* Turns the controllers on for its children, if they are not. Returns NULL, or what is wrong. */
static const char *prepare_parent(const char *parent)
{
    struct statfs system;
    SCOPED int directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || fstatfs(directory, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC)
        return "is not the directory of a cgroup (v2)";
    if (access(parent, W_OK) < 0)
        return "you may not write to";

    char enabled[200];
    read_text(directory, "cgroup.subtree_control", enabled, sizeof(enabled));
    if ((strstr(enabled, "cpu ") && strstr(enabled, "memory") && strstr(enabled, "pids")) ||
        write_text(directory, "cgroup.subtree_control", "+cpu +memory +pids") == 0)
        return NULL;
    return errno == EBUSY ? "has processes of its own; move them to a child of it"
                          : "has not been delegated the cpu, memory and pids controllers";
}

/* systemd marks what it delegates. Nothing else is ours to rearrange, though root could. */
static bool is_delegated(const char *path)
{
    char mark;
    return getxattr(path, "user.delegate", &mark, 1) == 1 ||
           getxattr(path, "trusted.delegate", &mark, 1) == 1;
}

/* A cgroup with processes can have no controlled children, so monitors go beside ours. */
int host_cgroup_find_parent(char parent[PATH_MAX])
{
    const char *named = secure_getenv("MAYFLY_CGROUP");
    if (named && *named) {
        int error = path_format(parent, "%s", named);
        if (error)
            return error;
        const char *fault = prepare_parent(parent);
        return fault ? fail(EPERM, "MAYFLY_CGROUP is %s, which %s", named, fault) : 1;
    }

    char membership[PATH_MAX];
    read_text(AT_FDCWD, "/proc/self/cgroup", membership, sizeof(membership));
    char *own = strstr(membership, "0::/");
    if (own) {
        own[strcspn(own, "\n")] = '\0';
        *strrchr(own, '/') = '\0';
        if (path_format(parent, HIERARCHY "%s", own + strlen("0::")) == 0 && is_delegated(parent) &&
            !prepare_parent(parent))
            return 1;
    }
    error_set("no cgroup is delegated to this process, so only the guest's own size limits a "
              "monitor; name one in MAYFLY_CGROUP");
    return 0;
}

/* An owner that was killed, or that exited at once, leaves its monitors' cgroups empty. */
static void sweep(const char *parent)
{
    DIR *directory = opendir(parent);
    if (!directory)
        return;
    for (const struct dirent *child; (child = readdir(directory));) {
        long owner = strncmp(child->d_name, "mayfly-", 7) ? 0 : strtol(child->d_name + 7, NULL, 10);
        if (owner > 0 && kill((pid_t)owner, 0) < 0 && errno == ESRCH)
            unlinkat(dirfd(directory), child->d_name, AT_REMOVEDIR);
    }
    closedir(directory);
}

static int set_limits(int directory, uint32_t cpus, uint64_t memory_bytes)
{
    char cpu[32], memory[24], tasks[12];
    snprintf(cpu, sizeof(cpu), "%u %u", cpus * CPU_PERIOD_US + CPU_PERIOD_US / 4, CPU_PERIOD_US);
    snprintf(memory, sizeof(memory), "%" PRIu64, memory_bytes + MEMORY_ALLOWANCE(memory_bytes));
    snprintf(tasks, sizeof(tasks), "%u", cpus + TASK_ALLOWANCE);
    if (write_text(directory, "cpu.max", cpu) < 0 ||
        write_text(directory, "memory.max", memory) < 0)
        return -1;
    return write_text(directory, "pids.max", tasks);
}

/* Process IDs come round again, and repeat across containers, so a name may be another's. */
static int make_child(const char *parent, char path[PATH_MAX])
{
    static atomic_uint made;
    for (;;) {
        unsigned number = made++;
        if (number == 0)
            sweep(parent);
        int error = path_format(path, "%s/mayfly-%d-%u", parent, getpid(), number);
        if (error || mkdir(path, 0755) == 0)
            return error;
        if (errno != EEXIST)
            return fail_errno("cannot make the cgroup %s", path);
        if (rmdir(path) == 0 && mkdir(path, 0755) == 0)
            return 0;
    }
}

int host_cgroup_create(struct host_cgroup *cgroup, uint32_t cpus, uint64_t memory_bytes,
                       int *directory)
{
    char parent[PATH_MAX], path[PATH_MAX];
    int found = host_cgroup_find_parent(parent);
    if (found <= 0)
        return found;
    int error = make_child(parent, path);
    if (error)
        return error;
    if (!(cgroup->path = strdup(path)) || (*directory = open(path, O_RDONLY | O_CLOEXEC)) < 0 ||
        set_limits(*directory, cpus, memory_bytes) < 0)
        return fail_errno("cannot make the cgroup %s", path);
    return 0;
}

void host_cgroup_remove(struct host_cgroup *cgroup)
{
    if (cgroup->path)
        rmdir(cgroup->path);
    free(cgroup->path);
    cgroup->path = NULL;
}
