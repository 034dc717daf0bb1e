/* The guest's RAM: one private mapping between guard regions, and KVM's log of its changes. */
#ifndef MAYFLY_MONITOR_RAM_H
#define MAYFLY_MONITOR_RAM_H

#include <stdbool.h>

#include "memory.h"

struct ram {
    struct guest_memory guest;
    uint64_t pages;
    uint64_t *scratch; /* a second bitmap of pages, as nothing can be allocated once confined */
};

/*
 * `size` is a whole number of MiB. A guest that is booting fills memory in long runs, and so gets
 * huge pages. A clone writes a page here and there, and would pay two megabytes for each.
 */
int ram_create(struct ram *ram, int vm, uint64_t size, bool booting);

/* Adds the guest's own writes to `guest.written`. Those since the last call are left in `scratch`.
 */
int ram_collect_writes(struct ram *ram, int vm);

#endif
