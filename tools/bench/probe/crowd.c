/* Many live sandboxes that have each run a command: what they cost, and how they slow the next. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "monitors.h"
#include "probe.h"

#define FEW             10
#define STARTS          40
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

/* The processor time of a fixed piece of work, which follows the machine's speed and nothing else.
 */
static double yardstick_ms(void)
{
    const size_t size = 4 * MIB;
    struct timespec began, ended;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        die("there is no memory for the yardstick");
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)pages)[at] = 1;
    munmap(pages, size);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ended);
    return (double)(ended.tv_sec - began.tv_sec) * 1e3 +
           (double)(ended.tv_nsec - began.tv_nsec) / 1e6;
}

/* The few and the many are minutes apart and cannot take turns, so each is set beside the
 * yardstick. */
static void time_starts(const char *among)
{
    for (int i = 0; i < STARTS; i++) {
        double before = yardstick_ms(), began = now_ms();
        mayfly_sandbox *sandbox = create((struct mayfly_options){0});
        run(sandbox, PROGRAM("/bin/true"));
        double took = now_ms() - began;
        mayfly_destroy(sandbox);
        settle();
        emit(took, "among_%s_ms", among);
        emit(2 * took / (before + yardstick_ms()), "among_%s_yardsticks", among);
    }
}

static double idle_seconds(void)
{
    double up, idle = 0;
    FILE *file = fopen("/proc/uptime", "re");
    if (!file || fscanf(file, "%lf %lf", &up, &idle) != 2)
        die("cannot read /proc/uptime");
    fclose(file);
    return idle;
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
    time_starts("few");
    grow(crowd, FEW, count);
    emit((free_before - free_mib()) / count, "idle_mib");
    for (size_t i = 0; i < SHARES; i++)
        emit((share_mib(i) - shares_before[i]) / count, "%s", shares[i][1]);

    double began = now_ms(), before = wakeups(crowd, count);
    double idle_before = idle_seconds(), asleep = now_ms();
    sleep(WATCHED_SECONDS);
    double idle = (idle_seconds() - idle_before) / ((now_ms() - asleep) / 1000);
    emit(1 - idle / (double)sysconf(_SC_NPROCESSORS_ONLN), "idle_share_of_host");
    double seconds = (now_ms() - began) / 1000;
    emit((wakeups(crowd, count) - before) / count / seconds, "idle_wakeups_per_s");
    time_starts("many");
    emit(count, "crowd");

    for (int i = 0; i < count; i++)
        mayfly_destroy(crowd[i]);
    settle();
    free(crowd);
}
