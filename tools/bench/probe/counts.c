/* What a job makes the host do. Unlike times, these carry over from an emulator to hardware. */
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "monitors.h"
#include "probe.h"

#define TRACING "/sys/kernel/tracing"

static const struct {
    const char *series, *event, *filter;
} counters[] = {
    {"vm_exits", "kvm/kvm_exit", NULL},
    {"page_faults", "kvm/kvm_page_fault", NULL},
    {"host_syscalls", "raw_syscalls/sys_enter", NULL},
    {"vsock_round_trips", "kvm/kvm_set_irq", "gsi == 16 && level == 1"},
};

#define COUNTERS (sizeof(counters) / sizeof(counters[0]))

/* Counts in this process and all that it starts. */
static int open_counter(size_t index)
{
    char path[128];
    snprintf(path, sizeof(path), TRACING "/events/%s/id", counters[index].event);
    struct perf_event_attr what = {
        .type = PERF_TYPE_TRACEPOINT,
        .size = sizeof(what),
        .config = (uint64_t)number_in(path, ""),
        .inherit = 1,
    };
    int counter = check((int)syscall(SYS_perf_event_open, &what, 0, -1, -1, PERF_FLAG_FD_CLOEXEC),
                        counters[index].event);
    if (counters[index].filter)
        check(ioctl(counter, PERF_EVENT_IOC_SET_FILTER, counters[index].filter), "a filter");
    return counter;
}

static void read_all(const int fds[COUNTERS], uint64_t values[COUNTERS])
{
    for (size_t i = 0; i < COUNTERS; i++)
        check((int)read(fds[i], &values[i], sizeof(values[i])), "a counter");
}

/* Tracepoints are root's. Their file system is mounted where only this process sees it. */
void probe_counts(int count)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return;
    mount("tracefs", TRACING, "tracefs", 0, NULL);
    mayfly_destroy(create((struct mayfly_options){0}));
    int fds[COUNTERS];
    for (size_t i = 0; i < COUNTERS; i++)
        fds[i] = open_counter(i);

    for (int job = 0; job < count; job++) {
        uint64_t before[COUNTERS], after[COUNTERS];
        double guest_kib, own_kib;
        settle();
        read_all(fds, before);
        mayfly_sandbox *sandbox = create((struct mayfly_options){0});
        run(sandbox, PROGRAM("/bin/true"));
        read_all(fds, after);
        for (size_t i = 0; i < COUNTERS; i++)
            emit((double)(after[i] - before[i]), "%s", counters[i].series);
        if (monitor_memory(sandbox, &guest_kib, &own_kib)) {
            emit(guest_kib / 4, "pages_dirtied");
            emit(own_kib, "monitor_kib");
        }
        mayfly_destroy(sandbox);
    }
}
