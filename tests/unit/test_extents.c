/* Bitmaps of pages as runs. */
#include "unit.h"
#include "vmm/monitor/extents.h"

#define PAGES 16384u

static struct extents extents;
static uint64_t bitmap[PAGES / 64], covered[PAGES / 64];

static void round_trip(uint64_t gap)
{
    extents_from_bitmap(&extents, bitmap, PAGES, gap);
    assert_true(extents_valid(&extents, PAGES));
    memset(covered, 0, sizeof(covered));
    extents_add_to_bitmap(&extents, covered);
}

TEST(runs_join_across_the_gap_and_no_further)
{
    memset(bitmap, 0, sizeof(bitmap));
    round_trip(2);
    assert_int_equal(extents.count, 0);

    bitmap[0] = 1u << 1 | 1u << 4 | 1u << 8;
    bitmap[COUNT(bitmap) - 1] = UINT64_C(1) << 63;
    round_trip(2);
    const struct extent expected[] = {{1, 4}, {8, 1}, {PAGES - 1, 1}};
    assert_int_equal(extents.count, COUNT(expected));
    assert_memory_equal(extents.runs, expected, sizeof(expected));
}

TEST(a_bitmap_that_fits_comes_back_exactly)
{
    for (int round = 0; round < 200; round++) {
        memset(bitmap, 0, sizeof(bitmap));
        for (unsigned left = random_below(MAX_EXTENTS / 32); left > 0; left--)
            bitmap[random_below(COUNT(bitmap))] = random_below(4) ? random_u64() : UINT64_MAX;
        round_trip(0);
        assert_memory_equal(covered, bitmap, sizeof(bitmap));
    }
}

TEST(one_that_does_not_fit_loses_no_page)
{
    for (int round = 0; round < 100; round++) {
        for (size_t word = 0; word < COUNT(bitmap); word++) {
            bitmap[word] = random_u64();
            for (int thinning = round % 4; thinning > 0; thinning--)
                bitmap[word] &= random_u64();
        }
        round_trip(random_below(3));
        uint64_t total = 0;
        for (size_t word = 0; word < COUNT(bitmap); word++) {
            assert_int_equal(bitmap[word] & ~covered[word], 0);
            total += __builtin_popcountll(covered[word]);
        }
        assert_int_equal(extents_total_pages(&extents), total);
    }
}

TEST(runs_must_be_in_order_not_empty_and_in_range)
{
    static const struct extent invalid[][2] = {
        {{5, 1}, {2, 1}},     {{0, 3}, {2, 1}},          {{0, 1}, {2, 0}},
        {{0, 1}, {PAGES, 1}}, {{0, 1}, {2, UINT32_MAX}}, {{UINT32_MAX, 1}, {2, 1}},
    };
    extents.count = 2;
    for (size_t i = 0; i < COUNT(invalid); i++) {
        memcpy(extents.runs, invalid[i], sizeof(invalid[i]));
        assert_false(extents_valid(&extents, PAGES));
    }
    for (uint32_t i = 0; i < MAX_EXTENTS; i++)
        extents.runs[i] = (struct extent){2 * i, 1};
    extents.count = MAX_EXTENTS;
    assert_true(extents_valid(&extents, PAGES));
    extents.count++;
    assert_false(extents_valid(&extents, PAGES));
}

/* Hosts with pages of 4, 16 and 64 KiB. */
static const unsigned ratios[] = {1, 4, 16};

static bool is_set(const uint64_t *bits, uint64_t page)
{
    return bits[page / 64] >> page % 64 & 1;
}

static void fill_sparsely(void)
{
    for (size_t word = 0; word < COUNT(bitmap); word++) {
        bitmap[word] = random_u64();
        for (unsigned thinning = random_below(7); thinning > 0; thinning--)
            bitmap[word] &= random_u64();
    }
    memcpy(covered, bitmap, sizeof(bitmap));
}

/* KVM writes only as many words as it has pages for, so the rest hold whatever they did. */
TEST(a_hosts_dirty_page_becomes_each_of_the_guests_within_it)
{
    for (size_t i = 0; i < COUNT(ratios); i++) {
        const uint64_t one_mib = 256, sizes[] = {one_mib, 5 * one_mib, PAGES};
        for (size_t j = 0; j < COUNT(sizes); j++) {
            fill_sparsely();
            bitmap_spread(bitmap, sizes[j], ratios[i]);
            for (uint64_t page = 0; page < PAGES; page++)
                assert_int_equal(is_set(bitmap, page),
                                 is_set(covered, page < sizes[j] ? page / ratios[i] : page));
        }
    }
}

TEST(widened_pages_make_runs_that_the_host_can_map_whatever_the_gap)
{
    for (size_t i = 0; i < COUNT(ratios); i++) {
        const unsigned ratio = ratios[i];
        fill_sparsely();
        extents_from_bitmap(&extents, bitmap, PAGES, 2);
        assert_int_equal(extents_aligned(&extents, ratio), ratio == 1);

        bitmap_widen(bitmap, PAGES, ratio);
        for (uint64_t page = 0; page < PAGES; page++) {
            bool any = false;
            for (uint64_t near = page - page % ratio; near / ratio == page / ratio; near++)
                any |= is_set(covered, near);
            assert_int_equal(is_set(bitmap, page), any);
        }
        for (uint64_t gap = 0; gap < 70; gap++) {
            round_trip(gap);
            assert_true(extents_aligned(&extents, ratio));
        }
    }
}
