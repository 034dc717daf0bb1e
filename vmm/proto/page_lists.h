/* Sets of a guest's pages, as the monitor and the library both see them in a snapshot. */
#ifndef MAYFLY_PROTO_PAGE_LISTS_H
#define MAYFLY_PROTO_PAGE_LISTS_H

#include <stdint.h>

#define MAX_EXTENTS 1024u

/* A short list of runs. 32 bits count the pages of far more RAM than a guest may have. */
struct extents {
    uint32_t count;
    uint32_t reserved;
    struct extent {
        uint32_t first;
        uint32_t pages;
    } runs[MAX_EXTENTS];
};

/* The pages that a clone will soon use. They are only hints, and either list may be empty. */
struct working_set {
    struct extents written;
    struct extents touched; /* read or written */
};

/* Where a whole snapshot has it. It is the one part that the library fills in. */
#define WORKING_SET_OFFSET 16

#endif
