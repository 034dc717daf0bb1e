/* Gives up everything that a process can do without, before the machine even exists. */
#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "confine.h"
#include "control.h"
#include "failure.h"

/* The main thread's stack is the one mapping that grows without a system call. */
#define STACK_LIMIT (1u << 20)

/* RELRO is a request to a dynamic loader. A static musl program has none, and ignores it. */
static int seal_relocations(void)
{
    extern char __ehdr_start[];
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)__ehdr_start;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(__ehdr_start + header->e_phoff);
    const uint64_t page = getpagesize();
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        uint64_t start = segment->p_vaddr / page * page;
        uint64_t end = (segment->p_vaddr + segment->p_memsz) / page * page;
        if (segment->p_type == PT_GNU_RELRO &&
            mprotect(__ehdr_start + start, end - start, PROT_READ) < 0)
            return fail_errno("cannot protect the monitor's relocations");
    }
    return 0;
}

/* The kernel sends the signal, so it does not depend on this process still being honest. */
static int tie_to_owner(void)
{
    const struct rlimit room = {DESCRIPTOR_LIMIT + 1, DESCRIPTOR_LIMIT + 1};
    if (setrlimit(RLIMIT_NOFILE, &room) < 0)
        return fail(EMFILE, "a monitor needs %d descriptors; raise `ulimit -Hn`",
                    DESCRIPTOR_LIMIT + 1);

    struct pollfd lifeline = {.fd = dup2(MONITOR_LIFELINE_FD, DESCRIPTOR_LIMIT)};
    if (lifeline.fd < 0 || fcntl(lifeline.fd, F_SETOWN, getpid()) < 0 ||
        fcntl(lifeline.fd, F_SETSIG, SIGKILL) < 0 || fcntl(lifeline.fd, F_SETFL, O_ASYNC) < 0)
        return fail_errno("cannot tie the monitor to its owner");
    close(MONITOR_LIFELINE_FD);
    return poll(&lifeline, 1, 0) == 0 ? 0 : fail(EPIPE, "the monitor's owner has gone");
}

/*
 * True only once the host's root is gone. A host that allows some steps and not the rest leaves the
 * monitor no worse off, and counts as allowing none.
 *
 * There is no PID namespace, as its first process would be deaf to the lifeline's signal.
 */
static bool enter_namespaces(void)
{
    int others = CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    if (unshare(CLONE_NEWUSER | others) < 0 && unshare(others) < 0)
        return false;

    /* Any directory would do to mount the empty root on, and every host has this one. */
    int flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("empty", "/proc", "tmpfs", flags, NULL) == 0 && chdir("/proc") == 0 &&
           syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0;
}

/* A ruleset that handles every right that both we and this kernel know, and grants none. */
static bool enter_landlock(void)
{
    static const struct {
        uint64_t files, network, scopes;
    } rights_by_version[] = {
        {0x1fff, 0, 0},   {0x3fff, 0, 0},   {0x7fff, 0, 0},
        {0x7fff, 0x3, 0}, {0xffff, 0x3, 0}, {0xffff, 0x3, 0x3},
    };
    const long known = sizeof(rights_by_version) / sizeof(rights_by_version[0]);
    const int ask_version = 1;

    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, ask_version);
    if (version < 1)
        return false;
    const void *rights = &rights_by_version[(version < known ? version : known) - 1];
    int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, rights, sizeof(rights_by_version[0]), 0);
    if (ruleset < 0)
        return false;
    bool entered = syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
    close(ruleset);
    return entered;
}

/* The bounding set can be emptied only with a capability. Without any, no_new_privs is enough. */
static int drop_capabilities(void)
{
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++)
        continue;

    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) < 0 ? fail_errno("cannot drop capabilities") : 0;
}

int confine_process(uint32_t *layers)
{
    int error;
    if ((error = seal_relocations()) || (error = tie_to_owner()))
        return error;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno("cannot set no_new_privs");
    *layers = enter_namespaces() ? JAIL_NAMESPACES : 0;
    *layers |= enter_landlock() ? JAIL_LANDLOCK : 0;
    if ((error = drop_capabilities()))
        return error;
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? fail_errno("cannot stop core dumps") : 0;
}

int confine_resources(uint64_t largest_file)
{
    const struct {
        int resource;
        rlim_t most;
    } limits[] = {
        {RLIMIT_NOFILE, DESCRIPTOR_LIMIT},
        {RLIMIT_FSIZE, largest_file},
        {RLIMIT_STACK, STACK_LIMIT},
        {RLIMIT_CORE, 0},
        {RLIMIT_MEMLOCK, 0},
        {RLIMIT_MSGQUEUE, 0},
    };
    for (size_t i = 0; i < sizeof(limits) / sizeof(limits[0]); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) < 0)
            return fail_errno("getrlimit");
        limit.rlim_max = limit.rlim_cur =
            limit.rlim_cur < limits[i].most ? limit.rlim_cur : limits[i].most;
        if (setrlimit(limits[i].resource, &limit) < 0)
            return fail_errno("setrlimit");
    }
    return 0;
}
