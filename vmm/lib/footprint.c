/* What a sandbox takes of the host, as the host's kernel counts it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sized.h"
#include "small_files.h"
#include "tier.h"

/* Adds up the numbers after `labels` in a file of /proc. Returns -1 if one is missing. */
static int64_t sum_of(const char *path, const char *const *labels)
{
    char text[4096];
    read_text(AT_FDCWD, path, text, sizeof(text));
    int64_t sum = 0;
    for (; *labels; labels++) {
        const char *found = strstr(text, *labels);
        if (!found)
            return -1;
        sum += strtoll(found + strlen(*labels), NULL, 10);
    }
    return sum;
}

/* A page of a template is a file's until the guest writes to it, and anonymous from then on. */
static int64_t private_kib(int process)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", process);
    int pid = (int)sum_of(path, (const char *[]){"\nPid:", NULL});
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    return sum_of(path, (const char *[]){"\nRssAnon:", "\nVmSwap:", "\nVmPTE:", NULL});
}

int mayfly_measure(const mayfly_sandbox *sandbox, struct mayfly_footprint *footprint)
{
    struct mayfly_footprint found;
    int error = read_sized(&found, sizeof(found), footprint, "mayfly_footprint");
    if (error)
        return error;
    const struct shape *shape = &sandbox->shape;
    bool is_in_monitor = sandbox->tier == &tier_microvm && sandbox->monitor.process >= 0;
    int64_t kib = is_in_monitor ? private_kib(sandbox->monitor.process) : -1;
    found.memory_bytes = shape->memory_bytes;
    found.disk_bytes = shape->disk_bytes;
    found.cpus = shape->cpus;
    found.host_memory_bytes = !mayfly_alive(sandbox) ? 0
                              : kib < 0              ? shape->memory_bytes
                                                     : (uint64_t)kib << 10;
    memcpy(footprint, &found, found.size < sizeof(found) ? found.size : sizeof(found));
    return 0;
}
