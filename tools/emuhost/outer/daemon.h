/* The process that keeps one emulated host running for as long as it is in use. */
#pragma once

#include "home.h"
#include "machine.h"

#include <stdint.h>

struct settings {
    unsigned idle_seconds;
    unsigned timeout_seconds; /* for the emulated host to boot, and later to show that it lives */
    unsigned cpus;
    unsigned memory_mib;
};

/* The daemon's one message to its launcher. */
struct report {
    bool failed;
    struct failure message; /* if it has not failed, a warning or nothing */
};

/*
 * Boots the emulated host, writes a report to `launcher` and closes it, and serves until it is
 * idle or told to stop. The caller has claimed the home, has /dev/null as its standard
 * descriptors, and exits afterwards.
 */
void daemon_run(const struct home *home, const struct settings *settings, int launcher);

int64_t monotonic_ms(void);
