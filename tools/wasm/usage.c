/* Reads a child's status in /proc, and its CPU clock. */
#include "usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int proc = -1;

int usage_prepare(void)
{
    proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return proc < 0 ? -1 : 0;
}

void usage_forswear(void)
{
    close(proc);
    proc = -1;
}

int usage_open(pid_t child)
{
    char path[32];
    snprintf(path, sizeof(path), "%d/status", child);
    return openat(proc, path, O_RDONLY | O_CLOEXEC);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

void usage_read(int status, pid_t child, struct usage *usage)
{
    static char text[64 << 10]; /* the user's groups come first, and may be many */
    ssize_t length = pread(status, text, sizeof(text) - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    usage->threads = number_after(text, "\nThreads:");
    usage->memory_bytes = (number_after(text, "\nRssAnon:") + number_after(text, "\nVmSwap:") +
                           number_after(text, "\nVmPTE:"))
                          << 10;

    /* A runner whose first thread has gone shows no memory, whatever its others hold. */
    usage->is_hidden = usage->threads > 1 && !strstr(text, "\nRssAnon:");

    /* The kernel's mark also knows what came and went between two readings. */
    uint64_t mark = number_after(text, "\nVmHWM:"), shared = number_after(text, "\nRssFile:");
    uint64_t peak = mark > shared ? (mark - shared) << 10 : 0;
    if (peak > usage->peak_memory_bytes)
        usage->peak_memory_bytes = peak;

    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(child, &clock) == 0 && clock_gettime(clock, &used) == 0)
        usage->cpu_us = used.tv_sec * UINT64_C(1000000) + used.tv_nsec / 1000;
}
