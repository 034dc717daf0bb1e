/* Reads a monitor's files in /proc. */
#include "monitors.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "probe.h"
#include "sandbox.h"

static int pid_of(const mayfly_sandbox *sandbox)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", sandbox->monitor.process);
    return (int)number_in(path, "Pid:");
}

double monitor_wakeups(const mayfly_sandbox *sandbox)
{
    char pattern[64];
    glob_t threads;
    snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/status", pid_of(sandbox));
    if (glob(pattern, 0, NULL, &threads) != 0)
        die("a monitor has gone");
    double total = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++)
        total += number_in(threads.gl_pathv[i], "voluntary_ctxt_switches:");
    globfree(&threads);
    return total;
}

/* Guest RAM is all that lies between the two largest mappings that cannot be touched. */
bool monitor_memory(const mayfly_sandbox *sandbox, double *guest_kib, double *own_kib)
{
    char line[PATH_MAX];
    snprintf(line, sizeof(line), "/proc/%d/smaps", pid_of(sandbox));
    FILE *mappings = fopen(line, "re");
    if (!mappings)
        return false;
    *guest_kib = *own_kib = 0;
    for (bool in_guest = false; fgets(line, sizeof(line), mappings);) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (*rest == '-' && strstr(rest, " ---p ") && strtoull(rest + 1, NULL, 16) - start > MIB)
            in_guest = !in_guest;
        else if (strncmp(line, "Anonymous:", 10) == 0)
            *(in_guest ? guest_kib : own_kib) += strtod(line + 10, NULL);
    }
    fclose(mappings);
    return true;
}
