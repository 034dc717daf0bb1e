/* Mounts gVisor's own cgroups, and mends what an old gVisor gets wrong. */
#include "gvisor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catcher.h"
#include "cgroup_kind.h"
#include "plain_terminal.h"
#include "privilege.h"
#include "relay.h"
#include "tree.h"

/* Returns the hierarchy's root, which is then mounted nowhere. */
static int open_hierarchy(const char *controllers)
{
    const char *path = "/dev/cgroup";
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) ||
        mount("cgroup", path, "cgroup", 0, controllers) < 0)
        return -1;
    int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return umount2(path, MNT_DETACH) < 0 || rmdir(path) < 0 ? -1 : root;
}

/*
 * gVisor charges a fork to a hierarchy that it picks at random, so pids.max holds only if there is
 * just one. A newer gVisor has already made one for each controller, and the patrol must step in.
 */
static int open_hierarchies(int roots[HIERARCHY_COUNT])
{
    int *pids = &roots[HIERARCHY_PIDS], *cpu_time = &roots[HIERARCHY_CPU_TIME];
    *pids = *cpu_time = open_hierarchy("pids,cpuacct");
    if (*pids < 0 && errno == EBUSY && (*pids = open_hierarchy("pids")) >= 0)
        *cpu_time = open_hierarchy("cpuacct");
    return *cpu_time < 0 ? -1 : 0;
}

/* tools/oci/shim says why. A gVisor that has no need of it is spared it. */
static int preload_shim_if_needed(void)
{
    struct stat status;
    if (fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) == 0)
        return unlink(OCI_SHIM);
    static const char line[] = "\n" OCI_SHIM "\n";
    int list = open("/etc/ld.so.preload", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    return list < 0 || write_fully(list, line, sizeof(line) - 1) < 0 ? -1 : close(list);
}

/*
 * gVisor lets anyone follow the links in init's /proc/1/fd, and so reach its cgroups. And it puts a
 * tmpfs on /tmp, which would have no size and would miss the scratch disk.
 */
static int correct_mounts(void)
{
    umount2("/tmp", MNT_DETACH);
    if (mount("tmpfs", "/proc/1/fd", "tmpfs", MS_RDONLY, "mode=0555") < 0)
        return -1;
    return mount("tmpfs", "/proc/1/task", "tmpfs", MS_RDONLY, "mode=0555");
}

/*
 * An old gVisor garbles what is spliced from a pipe to TCP. Raw sockets are on only because init
 * sets its rules through one, so no payload gets them.
 */
static void prepare_network(void)
{
    catcher = &catcher_redirect;
    relays_copy_instead();
    privilege_withhold(CAP_NET_RAW);
}

int gvisor_prepare(const struct oci_terms *terms, struct outcome *outcome)
{
    int roots[HIERARCHY_COUNT];
    if (open_hierarchies(roots) < 0)
        return outcome_fail(outcome, errno, "cannot mount gVisor's cgroups", NULL);
    if (correct_mounts() < 0)
        return outcome_fail(outcome, errno, "cannot hide init", NULL);
    if (preload_shim_if_needed() < 0)
        return outcome_fail(outcome, errno, "/etc/ld.so.preload", NULL);
    prepare_network();
    terminals_examine();
    if (terms->files_in_memory)
        cgroups_gvisor_count_files();
    return cgroups_prepare(&cgroups_gvisor, roots, terms->memory_bytes, outcome);
}
