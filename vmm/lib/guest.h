/* The two ways to put a guest in a new sandbox, and the one way to get it out again. */
#ifndef MAYFLY_LIB_GUEST_H
#define MAYFLY_LIB_GUEST_H

#include "arch.h"
#include "sandbox.h"

/*
 * Errors alone reach the console, and a panic resets the machine at once. No device needs bounce
 * buffers. Without compaction an idle guest has no periodic wake-up, and with small slabs and a
 * small table of inodes, a clone copies fewer pages.
 */
#define KERNEL_OPTIONS                                                                             \
    "console=null loglevel=4 oops=panic panic=-1 swiotlb=noforce "                                 \
    "sysctl.vm.compaction_proactiveness=0 slab_max_order=0 "                                       \
    "ihash_entries=4096 " ARCH_KERNEL_OPTIONS

/* The kernel passes on what it does not know as a variable, here to init. */
#define FOR_TEMPLATE "MAYFLY_TEMPLATE=1"

/* Each borrows every descriptor, and leaves the sandbox with its own. */

/* A boot for a template spends time that its clones will save. */
int guest_boot(mayfly_sandbox *sandbox, int image, bool for_template);

struct origin {
    uint64_t epoch;
    int whole;
    int changes; /* -1 if there are none, as for the next */
    int disk;
    int image;
};

int guest_restore(mayfly_sandbox *sandbox, const struct origin *origin);

/*
 * Gives nameless files in `directory` with the guest's memory and disk as of one instant. The
 * caller closes them, even on failure.
 */
int guest_capture(mayfly_sandbox *sandbox, const char *directory, bool whole, int *memory,
                  int *disk);

/* The sum of what a boot depends on, to tell when a template is stale. */
int guest_boot_inputs(const struct shape *shape, int image, uint64_t *inputs);

#endif
