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

static uint64_t host_page_at(unsigned bit, unsigned ratio)
{
    return ((UINT64_C(1) << ratio) - 1) << (bit - bit % ratio);
}

/* From the top down, as each word is made from one that lies no higher. */
void bitmap_spread(uint64_t *bitmap, uint64_t pages, unsigned ratio)
{
    const unsigned per_word = 64 / ratio;
    for (uint64_t word = pages / 64; ratio > 1 && word-- > 0;) {
        uint64_t bits = bitmap[word / ratio] >> word % ratio * per_word, spread = 0;
        for (bits &= (UINT64_C(1) << per_word) - 1; bits; bits &= bits - 1)
            spread |= host_page_at(__builtin_ctzll(bits) * ratio, ratio);
        bitmap[word] = spread;
    }
}

void bitmap_widen(uint64_t *bitmap, uint64_t pages, unsigned ratio)
{
    for (uint64_t word = 0; ratio > 1 && word < pages / 64; word++) {
        for (uint64_t bits = bitmap[word]; bits; bits &= bits - 1)
            bitmap[word] |= host_page_at(__builtin_ctzll(bits), ratio);
    }
}

bool extents_aligned(const struct extents *extents, unsigned ratio)
{
    for (const struct extent *run = extents->runs; run < extents->runs + extents->count; run++) {
        if (run->first % ratio || run->pages % ratio)
            return false;
    }
    return true;
}
