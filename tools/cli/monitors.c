/* Reads /proc for the walls round each thread of a monitor. */
#include "monitors.h"

#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STATUS_MAX (64 << 10) /* it lists every group of the user's */

/* False for a thread that has ended, or has given up its memory on the way there. */
static bool read_status(const char *path, char status[STATUS_MAX])
{
    FILE *file = fopen(path, "re");
    status[file ? fread(status, 1, STATUS_MAX - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return strstr(status, "\nVmSize:");
}

static long long number(const char *status, const char *label, int base)
{
    const char *found = strstr(status, label);
    return found ? strtoll(found + strlen(label), NULL, base) : -1;
}

/* In a container, every process starts with a filter. A monitor must have added its own. */
static const char *fault_in(const char *status, long long inherited_filters)
{
    if (number(status, "\nSeccomp_filters:", 10) <= inherited_filters)
        return "a thread of the monitor has no seccomp filter of its own";
    if (number(status, "\nNoNewPrivs:", 10) != 1)
        return "a thread of the monitor could gain privileges";
    if (number(status, "\nCapPrm:", 16) != 0)
        return "a thread of the monitor has capabilities";
    return NULL;
}

/* KVM's worker goes by another name. It never leaves the kernel, so it needs no filter. */
static bool is_of_our_monitor(const char *status)
{
    static const char name[] = "Name:\tmayfly-vmm\n";
    return strncmp(status, name, strlen(name)) == 0 && number(status, "\nPPid:", 10) == getpid();
}

const char *find_fault_in_monitors(void)
{
    char status[STATUS_MAX];
    read_status("/proc/self/status", status);
    long long inherited_filters = number(status, "\nSeccomp_filters:", 10);

    glob_t threads = {0};
    glob("/proc/[0-9]*/task/*/status", GLOB_NOSORT, NULL, &threads);
    const char *fault = NULL;
    bool seen = false;
    for (size_t i = 0; i < threads.gl_pathc && !fault; i++) {
        if (read_status(threads.gl_pathv[i], status) && is_of_our_monitor(status)) {
            seen = true;
            fault = fault_in(status, inherited_filters);
        }
    }
    globfree(&threads);
    return seen ? fault
                : "unknown, as /proc does not show the monitor; is it mounted with hidepid?";
}
