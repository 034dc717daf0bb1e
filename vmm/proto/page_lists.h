/* Sets of a guest's pages, as the monitor and the library both see them in a snapshot. */
#ifndef MAYFLY_PROTO_PAGE_LISTS_H
#define MAYFLY_PROTO_PAGE_LISTS_H

#include <stdbool.h>
#include <stdint.h>

#define LISTED_PAGE_SIZE 4096u
#define MAX_EXTENTS      1024u

/* A short list of runs. 32 bits count the pages of far more RAM than a guest may have. */
struct extents {
    uint32_t count;
    uint32_t reserved;
    struct extent {
        uint32_t first;
        uint32_t pages;
    } runs[MAX_EXTENTS];
};

/* Whether the runs are in order, apart, not empty, and among the first `pages`. */
static inline bool extents_valid(const struct extents *extents, uint64_t pages)
{
    if (extents->count > MAX_EXTENTS)
        return false;
    uint64_t end = 0;
    for (const struct extent *run = extents->runs; run < extents->runs + extents->count; run++) {
        if (run->first < end || run->pages == 0)
            return false;
        end = (uint64_t)run->first + run->pages;
    }
    return end <= pages;
}

static inline uint64_t extents_total_pages(const struct extents *extents)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < extents->count; i++)
        total += extents->runs[i].pages;
    return total;
}

/* The pages that a clone will soon use. They are only hints, and either list may be empty. */
struct working_set {
    struct extents written;
    struct extents touched; /* read or written */
};

/* Where a whole snapshot has it. In a template's, the library fills it in. */
#define WORKING_SET_OFFSET 16

#endif
