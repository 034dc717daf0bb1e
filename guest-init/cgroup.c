/* Makes, measures and removes cgroups. */
#include "cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "text_file.h"

#define CONTROLLERS "+cpu +memory +pids"

/* For init's buffers, and for what the kernel allocates on a payload's behalf without charging. */
#define RESERVE_BYTES(available) ((UINT64_C(6) << 20) + (available) / 64)

static int payload;
static struct cgroup *spare; /* made in the template, so that a clone's first command need not */
static struct cgroup *retired;

static int set_number(int directory, const char *name, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, number);
    return text_write(directory, name, text);
}

static int make_directory(int parent, const char *name)
{
    return mkdirat(parent, name, 0700) < 0 ? -1 : openat(parent, name, O_RDONLY | O_CLOEXEC);
}

static struct cgroup *make_unlimited(void)
{
    static unsigned made;
    struct cgroup *cgroup = calloc(1, sizeof(*cgroup));
    if (!cgroup)
        return NULL;
    snprintf(cgroup->name, sizeof(cgroup->name), "%u", made++);
    cgroup->directory = make_directory(payload, cgroup->name);

    /* Out of memory, a command dies whole, instead of limping on without some part. */
    if (cgroup->directory >= 0 && text_write(cgroup->directory, "memory.oom.group", "1") == 0)
        return cgroup;
    cgroup_retire(cgroup);
    return NULL;
}

int cgroups_prepare(int root, struct outcome *outcome)
{
    uint64_t available = text_number(AT_FDCWD, "/proc/meminfo", "MemFree:") * 1024;
    if (available < 2 * RESERVE_BYTES(available))
        return outcome_fail(outcome, ENOMEM, "the guest",
                            "it has too little memory to run anything");
    if (text_write(root, "cgroup.subtree_control", CONTROLLERS) < 0 ||
        (payload = make_directory(root, "payload")) < 0 ||
        set_number(payload, "memory.max", available - RESERVE_BYTES(available)) < 0 ||
        text_write(payload, "cgroup.subtree_control", CONTROLLERS) < 0 ||
        !(spare = make_unlimited()))
        return outcome_fail(outcome, errno, "cannot set up cgroups", NULL);
    return 0;
}

void cgroups_keep_spare(void)
{
    if (!spare)
        spare = make_unlimited();
}

int cgroups_freeze(bool frozen)
{
    return set_number(payload, "cgroup.freeze", frozen);
}

struct cgroup *cgroup_create(uint64_t memory_bytes, uint32_t pids)
{
    const uint32_t most_pids = 1u << 22;
    struct cgroup *cgroup = spare ? spare : make_unlimited();
    spare = NULL;
    if (!cgroup)
        return NULL;
    if ((memory_bytes && set_number(cgroup->directory, "memory.max", memory_bytes) < 0) ||
        (pids && pids < most_pids && set_number(cgroup->directory, "pids.max", pids) < 0)) {
        cgroup_retire(cgroup);
        return NULL;
    }
    return cgroup;
}

pid_t cgroup_fork(const struct cgroup *cgroup)
{
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .cgroup = cgroup->directory,
    };
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
}

void cgroup_kill(const struct cgroup *cgroup)
{
    text_write(cgroup->directory, "cgroup.kill", "1");
}

uint64_t cgroup_cpu_us(const struct cgroup *cgroup)
{
    return text_number(cgroup->directory, "cpu.stat", "usage_usec");
}

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
    return text_number(cgroup->directory, "memory.events", "oom_kill ") > 0;
}

/* Any write restarts the count, for that descriptor alone. */
int cgroup_watch_peak(const struct cgroup *cgroup)
{
    int watch = openat(cgroup->directory, "memory.peak", O_RDWR | O_CLOEXEC);
    if (watch >= 0 && write(watch, "0", 1) < 0) {
        close(watch);
        return -1;
    }
    return watch;
}

uint64_t cgroup_peak_bytes(int watch)
{
    char text[24] = "";
    return pread(watch, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
}

void cgroup_retire(struct cgroup *cgroup)
{
    if (cgroup->directory >= 0)
        close(cgroup->directory);
    cgroup->next = retired;
    retired = cgroup;
}

void cgroups_sweep(void)
{
    for (struct cgroup **link = &retired; *link;) {
        struct cgroup *cgroup = *link;
        if (unlinkat(payload, cgroup->name, AT_REMOVEDIR) < 0 && errno == EBUSY) {
            link = &cgroup->next;
        } else {
            *link = cgroup->next;
            free(cgroup);
        }
    }
}
