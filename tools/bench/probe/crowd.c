/* Many live sandboxes that have each run a command: what they cost, and how they slow the next. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "monitors.h"
#include "probe.h"

#define FEW             10
#define STARTS          20
#define QUIET_SECONDS   15 /* for what a command left to be cleared away */
#define WATCHED_SECONDS 20

/* Free pages that wait on the kernel's lists for each CPU are not in MemFree. */
static double free_mib(void)
{
    double kib = number_in("/proc/meminfo", "MemFree:");
    char line[128];
    FILE *zones = fopen("/proc/zoneinfo", "re");
    for (unsigned pages; zones && fgets(line, sizeof(line), zones);) {
        if (sscanf(line, " count: %u", &pages) == 1)
            kib += 4.0 * pages;
    }
    if (zones)
        fclose(zones);
    return kib / 1024;
}

/* Where the memory has gone. */
static const char *const shares[][2] = {
    {"AnonPages:", "idle_pages_mib"},
    {"Slab:", "idle_slab_mib"},
    {"PageTables:", "idle_page_tables_mib"},
    {"SecPageTables:", "idle_kvm_tables_mib"},
};

#define SHARES (sizeof(shares) / sizeof(shares[0]))

static double share_mib(size_t index)
{
    return number_in("/proc/meminfo", shares[index][0]) / 1024;
}

static void grow(mayfly_sandbox **crowd, int from, int to)
{
    for (int i = from; i < to; i++) {
        crowd[i] = create((struct mayfly_options){0});
        run(crowd[i], PROGRAM("/bin/true"));
    }
    sleep(QUIET_SECONDS);
}

static void time_starts(const char *series)
{
    for (int i = 0; i < STARTS; i++) {
        double began = now_ms();
        mayfly_sandbox *sandbox = create((struct mayfly_options){0});
        run(sandbox, PROGRAM("/bin/true"));
        emit(now_ms() - began, "%s", series);
        mayfly_destroy(sandbox);
        settle();
    }
}

static double wakeups(mayfly_sandbox *const *crowd, int count)
{
    double total = 0;
    for (int i = 0; i < count; i++)
        total += monitor_wakeups(crowd[i]);
    return total;
}

/* The template and the image are in the page cache beforehand, as they are there for any number. */
void probe_crowd(int count)
{
    mayfly_sandbox **crowd = calloc(count, sizeof(mayfly_sandbox *));
    if (!crowd || count <= FEW)
        die("a crowd is more than %d", FEW);
    crowd[0] = create((struct mayfly_options){0});
    run(crowd[0], PROGRAM("/bin/true"));
    mayfly_destroy(crowd[0]);
    settle();

    double free_before = free_mib(), shares_before[SHARES];
    for (size_t i = 0; i < SHARES; i++)
        shares_before[i] = share_mib(i);
    grow(crowd, 0, FEW);
    time_starts("among_few_ms");
    grow(crowd, FEW, count);
    emit((free_before - free_mib()) / count, "idle_mib");
    for (size_t i = 0; i < SHARES; i++)
        emit((share_mib(i) - shares_before[i]) / count, "%s", shares[i][1]);

    double began = now_ms(), before = wakeups(crowd, count);
    sleep(WATCHED_SECONDS);
    double seconds = (now_ms() - began) / 1000;
    emit((wakeups(crowd, count) - before) / count / seconds, "idle_wakeups_per_s");
    time_starts("among_many_ms");
    emit(count, "crowd");

    for (int i = 0; i < count; i++)
        mayfly_destroy(crowd[i]);
    settle();
    free(crowd);
}
