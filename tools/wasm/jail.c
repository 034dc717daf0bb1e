/* Namespaces, capabilities, rlimits and Landlock. */
#include "jail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tree.h"

/* An inode takes about a kilobyte that tmpfs does not count as a file's. */
#define BYTES_FOR_EACH_FILE 4096u

#define RUNNER_STACK_BYTES (8u << 20)
#define RUNNER_OPEN_FILES  1024

static int keep_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, 0}};
    return (int)syscall(SYS_capset, &header, sets);
}

/* --- The sandbox --- */

static int write_setting(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    int error = write_fully(file, text, strlen(text));
    close(file);
    return error;
}

/* Root can do without a user namespace. In one, no file can be made until its owner has a name. */
static int enter_namespaces(void)
{
    const int others = CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    char user[32], group[32];
    snprintf(user, sizeof(user), "0 %u 1", geteuid());
    snprintf(group, sizeof(group), "0 %u 1", getegid());
    if (unshare(CLONE_NEWUSER | others) < 0)
        return unshare(others);
    if (write_setting("/proc/self/setgroups", "deny") < 0 ||
        write_setting("/proc/self/uid_map", user) < 0)
        return -1;
    return write_setting("/proc/self/gid_map", group);
}

/* Any directory would do to mount the root on. Once the host's is gone, no link can lead to it. */
static int replace_root(uint64_t file_bytes)
{
    char options[80];
    snprintf(options, sizeof(options), "mode=755,size=%" PRIu64 ",nr_inodes=%" PRIu64, file_bytes,
             file_bytes / BYTES_FOR_EACH_FILE);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("sandbox", "/proc", "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, options) < 0 ||
        chdir("/proc") < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return -1;
    return chdir("/");
}

int jail_sandbox(uint64_t file_bytes, struct outcome *outcome)
{
    if (enter_namespaces() < 0 || replace_root(file_bytes) < 0)
        return outcome_fail(outcome, EPERM, "the wasm tier cannot make a root of its own",
                            "allow user namespaces and mounts in them (the sysctls "
                            "user.max_user_namespaces and "
                            "kernel.apparmor_restrict_unprivileged_userns)");
    umask(022);
    if (mkdir("/tmp", 0) < 0 || chmod("/tmp", 01777) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || keep_capabilities(1u << CAP_DAC_OVERRIDE) < 0)
        return outcome_fail(outcome, errno, "cannot confine the wasm tier", NULL);
    return 0;
}

/* --- A runner --- */

/*
 * Handles every right that both we and this kernel know, and grants only plain work on the
 * sandbox's files. Version 1 is passed over, as it forbids any rename between directories.
 */
static int enter_landlock(void)
{
    static const struct {
        uint64_t files, network, scopes;
    } rights_from_version_2[] = {
        {0x3fff, 0, 0}, {0x7fff, 0, 0}, {0x7fff, 0x3, 0}, {0xffff, 0x3, 0}, {0xffff, 0x3, 0x3},
    };
    const long newest = 1 + sizeof(rights_from_version_2) / sizeof(rights_from_version_2[0]);
    const uint64_t withheld = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |
                              LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                              LANDLOCK_ACCESS_FS_MAKE_FIFO;

    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 2)
        return 0;
    size_t row = (version < newest ? version : newest) - 2;
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights_from_version_2[row],
                               sizeof(rights_from_version_2[row]), 0);
    struct landlock_path_beneath_attr root = {rights_from_version_2[row].files & ~withheld,
                                              open("/", O_PATH | O_CLOEXEC)};
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &root, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return -1;
    close(root.parent_fd);
    return close(ruleset);
}

/* A hard limit that is lower already stays. */
static int limit_softly(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit now;
    if (getrlimit(resource, &now) < 0)
        return -1;
    hard = hard < now.rlim_max ? hard : now.rlim_max;
    return setrlimit(resource, &(struct rlimit){soft < hard ? soft : hard, hard});
}

static int limit(int resource, rlim_t most)
{
    return limit_softly(resource, most, most);
}

int jail_runner(uint64_t memory_bytes, struct outcome *outcome)
{
    if (enter_landlock() < 0 || keep_capabilities(0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || limit(RLIMIT_CORE, 0) < 0 ||
        limit(RLIMIT_NOFILE, RUNNER_OPEN_FILES) < 0 ||
        limit(RLIMIT_STACK, RUNNER_STACK_BYTES) < 0 ||
        limit_softly(RLIMIT_DATA, memory_bytes, 2 * memory_bytes) < 0)
        return outcome_fail(outcome, errno, "cannot confine the module", NULL);
    return 0;
}

void jail_refund_free_heap(void)
{
    struct rlimit now;
    malloc_trim(0);
    if (getrlimit(RLIMIT_DATA, &now) == 0)
        limit_softly(RLIMIT_DATA, now.rlim_cur + mallinfo2().fordblks, now.rlim_max);
}

pid_t fork_dependent(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != parent))
        _exit(1);
    return child;
}
