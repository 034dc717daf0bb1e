/* Makes, enters, kills and removes cgroups of any kind. */
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cgroup_kind.h"
#include "loop.h"
#include "text_file.h"

/* For init's buffers, and for what the kernel allocates on a payload's behalf without charging. */
#define RESERVE_BYTES(available) ((UINT64_C(6) << 20) + (available) / 64)

#define BUSY_PATROL_US 50000
#define IDLE_PATROL_US 500000

static const struct cgroup_kind *kind;
static struct cgroup payload = {.name = "payload"};
static struct cgroup *spare; /* made in the template, so that a clone's first command need not */
static struct cgroup *cgroups;

/* --- Making --- */

/* Two controllers may share a hierarchy, and the directory is then there already. */
static int make_directories(const int *parents, struct cgroup *cgroup)
{
    cgroup->peak_file = -1;
    for (size_t i = 0; i < HIERARCHY_COUNT; i++)
        cgroup->directories[i] = -1;
    for (size_t i = 0; i < kind->hierarchies; i++) {
        if ((mkdirat(parents[i], cgroup->name, 0700) < 0 && errno != EEXIST) ||
            (cgroup->directories[i] = openat(parents[i], cgroup->name, O_RDONLY | O_CLOEXEC)) < 0)
            return -1;
    }
    return 0;
}

static struct cgroup *make_unlimited(void)
{
    static unsigned made;
    struct cgroup *cgroup = calloc(1, sizeof(*cgroup));
    if (!cgroup)
        return NULL;
    snprintf(cgroup->name, sizeof(cgroup->name), "%u", made++);
    cgroup->next = cgroups;
    cgroups = cgroup;

    if (make_directories(payload.directories, cgroup) == 0 &&
        (!kind->configure || kind->configure(cgroup) == 0))
        return cgroup;
    cgroup_retire(cgroup);
    return NULL;
}

int cgroups_prepare(const struct cgroup_kind *given, const int *roots, uint64_t memory_bytes,
                    struct outcome *outcome)
{
    kind = given;
    if (memory_bytes < 2 * RESERVE_BYTES(memory_bytes))
        return outcome_fail(outcome, ENOMEM, "the guest",
                            "it has too little memory to run anything");
    if (make_directories(roots, &payload) < 0 ||
        (kind->prepare && kind->prepare(roots, &payload) < 0) ||
        kind->limit_memory(&payload, memory_bytes - RESERVE_BYTES(memory_bytes)) < 0 ||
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
    return text_write_number(payload.directories[0], "cgroup.freeze", frozen);
}

struct cgroup *cgroup_create(uint64_t memory_bytes, uint32_t pids)
{
    const uint32_t most_pids = 1u << 22;
    struct cgroup *cgroup = spare ? spare : make_unlimited();
    spare = NULL;
    if (!cgroup)
        return NULL;
    cgroup->pids_limit = pids;
    if ((memory_bytes && kind->limit_memory(cgroup, memory_bytes) < 0) ||
        (pids && pids < most_pids &&
         text_write_number(cgroup->directories[HIERARCHY_PIDS], "pids.max", pids) < 0)) {
        cgroup_retire(cgroup);
        return NULL;
    }
    return cgroup;
}

/* --- Entering --- */

static bool was_born_inside;

/* A container has no clone3, since seccomp cannot see its flags. */
pid_t cgroup_fork(const struct cgroup *cgroup)
{
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .cgroup = cgroup->directories[0],
    };
    pid_t pid =
        kind == &cgroups_v2 ? (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments)) : -1;
    was_born_inside = kind == &cgroups_v2 && (pid >= 0 || errno != ENOSYS);
    return was_born_inside ? pid : fork();
}

/* To move one thread, as `tasks` does, Linux needs no host-wide lock. */
int cgroup_enter(const struct cgroup *cgroup)
{
    const char *file = kind == &cgroups_v2 ? "cgroup.procs" : "tasks";
    for (size_t i = 0; i < kind->hierarchies && !was_born_inside; i++) {
        if (text_write(cgroup->directories[i], file, "0") < 0)
            return -1;
    }
    return 0;
}

struct pids cgroup_members(const struct cgroup *cgroup)
{
    struct byte_queue found = {0};
    int fd = openat(cgroup->directories[0], "cgroup.procs", O_RDONLY | O_CLOEXEC);
    FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
    for (char line[16]; list && fgets(line, sizeof(line), list);) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 1)
            queue_append(&found, &pid, sizeof(pid));
    }
    if (list)
        fclose(list);
    else if (fd >= 0)
        close(fd);
    return (struct pids){(pid_t *)found.memory, found.size / sizeof(pid_t)};
}

/* --- Killing --- */

/* One by one, once none can fork. A fork that was already under way is left to the patrol. */
void cgroup_kill(struct cgroup *cgroup)
{
    cgroup->killed = true;
    if (!kind->needs_patrol && text_write(cgroup->directories[0], "cgroup.kill", "1") == 0)
        return;
    text_write(cgroup->directories[HIERARCHY_PIDS], "pids.max", "0");
    struct pids members = cgroup_members(cgroup);
    for (size_t i = 0; i < members.count; i++)
        kill(members.each[i], SIGKILL);
    free(members.each);
}

bool cgroup_ran_out_of_memory(struct cgroup *cgroup)
{
    bool ran_out = kind->ran_out_of_memory(cgroup);
    if (ran_out)
        cgroup_kill(cgroup);
    return ran_out;
}

bool cgroup_got_overcrowded(struct cgroup *cgroup)
{
    if (cgroup->overcrowded)
        cgroup_kill(cgroup);
    return cgroup->overcrowded;
}

/* A new job must not put the patrol off, or a stream of them would stop it. */
static bool patrol_is_soon;

static void patrol(struct watch *timer)
{
    if (kind->survey)
        kind->survey(&payload, cgroups);
    bool any = false, busy = false;
    for (struct cgroup *cgroup = cgroups; cgroup; cgroup = cgroup->next) {
        if (cgroup->killed || cgroup->overcrowded)
            cgroup_kill(cgroup);
        else
            cgroup_ran_out_of_memory(cgroup);
        any |= cgroup != spare;
        busy |= cgroup->has_job;
    }
    patrol_is_soon = busy;
    if (any)
        watch_clock(timer, monotonic_us() + (busy ? BUSY_PATROL_US : IDLE_PATROL_US));
    else
        watch_close(timer);
    cgroups_sweep();
}

/* --- Measuring --- */

uint64_t cgroup_cpu_us(const struct cgroup *cgroup)
{
    return kind->cpu_us(cgroup);
}

void cgroup_begin_job(struct cgroup *cgroup)
{
    static struct watch timer = {.fd = -1, .ready = patrol};
    cgroup->has_job = true;
    kind->restart_peak(cgroup);
    if (kind->needs_patrol && !patrol_is_soon)
        patrol_is_soon = watch_clock(&timer, monotonic_us() + BUSY_PATROL_US) == 0;
}

void cgroup_note_peak(struct cgroup *cgroup, uint64_t bytes)
{
    if (bytes > cgroup->memory_peak)
        cgroup->memory_peak = bytes;
}

uint64_t cgroup_end_job(struct cgroup *cgroup)
{
    cgroup->has_job = false;
    if (kind->survey) /* a short job may have fallen between two patrols */
        kind->survey(&payload, cgroups);
    if (cgroup->peak_file < 0)
        return cgroup->memory_peak;
    char text[24] = "";
    ssize_t size = pread(cgroup->peak_file, text, sizeof(text) - 1, 0);
    close(cgroup->peak_file);
    cgroup->peak_file = -1;
    return size > 0 ? strtoull(text, NULL, 10) : 0;
}

/* --- Removing --- */

void cgroup_retire(struct cgroup *cgroup)
{
    cgroup->retired = true;
}

static bool has_members(const struct cgroup *cgroup)
{
    struct pids members = cgroup_members(cgroup);
    free(members.each);
    return members.count > 0;
}

/* Linux refuses to remove one that is in use. gVisor does not, and the patrol would lose it. */
static bool remove_if_empty(const struct cgroup *cgroup)
{
    if (kind->needs_patrol && has_members(cgroup))
        return false;
    for (size_t i = 0; i < kind->hierarchies; i++) {
        if (unlinkat(payload.directories[i], cgroup->name, AT_REMOVEDIR) < 0 && errno == EBUSY)
            return false;
    }
    for (size_t i = 0; i < kind->hierarchies && cgroup->directories[i] >= 0; i++)
        close(cgroup->directories[i]);
    return true;
}

void cgroups_sweep(void)
{
    for (struct cgroup **link = &cgroups; *link;) {
        struct cgroup *cgroup = *link;
        if (cgroup->retired && remove_if_empty(cgroup)) {
            *link = cgroup->next;
            free(cgroup);
        } else {
            link = &cgroup->next;
        }
    }
}
