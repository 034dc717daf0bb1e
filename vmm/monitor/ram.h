/* The guest's RAM: one private mapping between guard regions, and KVM's log of its changes. */
#ifndef MAYFLY_MONITOR_RAM_H
#define MAYFLY_MONITOR_RAM_H

#include "memory.h"

struct ram {
    struct guest_memory guest;
    uint64_t pages;
    unsigned page_ratio; /* how many of them make one of the host's */
    uint64_t *scratch;   /* a second bitmap of pages, as nothing can be allocated once confined */
};

/* `size` is a whole number of MiB. */
int ram_create(struct ram *ram, int vm, uint64_t size);

/*
 * Adds the guest's own writes to `guest.written`, which then holds only whole pages of the host's,
 * as nothing smaller can be mapped.
 */
int ram_collect_writes(struct ram *ram, int vm);

#endif
