/* A set of pages, as a short list of runs. Each run costs a restored machine one mapping. */
#ifndef MAYFLY_MONITOR_EXTENTS_H
#define MAYFLY_MONITOR_EXTENTS_H

#include <stdbool.h>
#include <stdint.h>

#include "memory.h"
#include "page_lists.h"

_Static_assert(LISTED_PAGE_SIZE == GUEST_PAGE_SIZE, "lists count the guest's pages");

static inline uint64_t in_bytes(uint32_t pages)
{
    return (uint64_t)pages * GUEST_PAGE_SIZE;
}

/*
 * Covers every page whose bit is set. Runs with at most `gap` pages between them are joined, and
 * the gap is widened until they fit the list. `pages` is a multiple of 64.
 */
void extents_from_bitmap(struct extents *extents, const uint64_t *bitmap, uint64_t pages,
                         uint64_t gap);

void extents_add_to_bitmap(const struct extents *extents, uint64_t *bitmap);

/*
 * For hosts whose pages are each `ratio` of the guest's, a power of two up to 32. Spreading turns a
 * bitmap of the host's pages into one of the guest's, in place. Widening sets every bit of each
 * host page that has any set.
 */
void bitmap_spread(uint64_t *bitmap, uint64_t pages, unsigned ratio);
void bitmap_widen(uint64_t *bitmap, uint64_t pages, unsigned ratio);

/* Whether every run is made of whole host pages. */
bool extents_aligned(const struct extents *extents, unsigned ratio);

#endif
