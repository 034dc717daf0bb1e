/* What one sandbox is to be, and where its pieces go. */
#ifndef MAYFLY_OCI_PLAN_H
#define MAYFLY_OCI_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#include "control.h"

#define IMAGE_FD MONITOR_FILES_FD
#define DISK_FD  (MONITOR_FILES_FD + 1)

/* A tmpfs in this process's own mount namespace. It also hides the host's sockets. */
#define BUNDLE "/run"

/* The sandbox's user and group N are the host's FIRST_ID + N, which no distribution hands out. */
#define FIRST_ID 0x70000000u
#define ID_COUNT 0x0f000000u

struct plan {
    bool gvisor;
    bool has_disk;
    const char *runtime;
    const char *parts; /* the directory that holds init */
    const char *cache;
    const char *parent_cgroup; /* "" if the library knows of none */
    uint32_t cpus;
    uint64_t memory_bytes;
    char name[32]; /* unique on this host */
};

#endif
