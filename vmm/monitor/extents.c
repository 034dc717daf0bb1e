/* Turns bitmaps of pages into runs, and back. */
#include "extents.h"

#include <stddef.h>

static bool add_page(struct extents *extents, uint64_t page, uint64_t gap)
{
    struct extent *last = extents->count ? &extents->runs[extents->count - 1] : NULL;
    if (last && page - (last->first + last->pages) <= gap)
        last->pages = page - last->first + 1;
    else if (extents->count < MAX_EXTENTS)
        extents->runs[extents->count++] = (struct extent){page, 1};
    else
        return false;
    return true;
}

static bool cover(struct extents *extents, const uint64_t *bitmap, uint64_t pages, uint64_t gap)
{
    *extents = (struct extents){0};
    for (uint64_t word = 0; word < pages / 64; word++) {
        for (uint64_t bits = bitmap[word]; bits; bits &= bits - 1) {
            if (!add_page(extents, word * 64 + __builtin_ctzll(bits), gap))
                return false;
        }
    }
    return true;
}

void extents_from_bitmap(struct extents *extents, const uint64_t *bitmap, uint64_t pages,
                         uint64_t gap)
{
    while (!cover(extents, bitmap, pages, gap))
        gap = 2 * gap + 1;
}

void extents_add_to_bitmap(const struct extents *extents, uint64_t *bitmap)
{
    for (const struct extent *run = extents->runs; run < extents->runs + extents->count; run++) {
        for (uint32_t page = run->first; page < run->first + run->pages; page++)
            bitmap[page / 64] |= UINT64_C(1) << page % 64;
    }
}

bool extents_valid(const struct extents *extents, uint64_t pages)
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

uint64_t extents_total_pages(const struct extents *extents)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < extents->count; i++)
        total += extents->runs[i].pages;
    return total;
}
