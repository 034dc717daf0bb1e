/* Address translation, and the record of written pages. */
#include "driver.h"
#include "unit.h"

TEST(each_region_is_reached_to_its_last_byte)
{
    assert_ptr_equal(guest_translate(&ram, 0, REGION_SIZE), ram.host);
    assert_ptr_equal(guest_translate(&ram, HIGH_ADDRESS, REGION_SIZE), ram.host + REGION_SIZE);
    assert_ptr_equal(guest_translate(&ram, HIGH_ADDRESS + REGION_SIZE - 1, 1),
                     ram.host + ram.size - 1);
}

TEST(a_range_may_not_leave_its_region)
{
    assert_null(guest_translate(&ram, REGION_SIZE - 1, 2));
    assert_null(guest_translate(&ram, REGION_SIZE, 0));
    assert_null(guest_translate(&ram, HIGH_ADDRESS - 1, 2));
    assert_null(guest_translate(&ram, 0, HIGH_ADDRESS + 1));
    assert_null(guest_translate(&ram, 1, UINT64_MAX));
    assert_null(guest_translate(&ram, UINT64_MAX, 2));
}

TEST(an_unused_region_holds_nothing)
{
    struct guest_memory small = ram;
    small.regions[1].size = 0;
    assert_null(guest_translate(&small, HIGH_ADDRESS, 0));
}

static uint64_t near_an_edge(void)
{
    static const uint64_t edges[] = {0, REGION_SIZE, HIGH_ADDRESS, HIGH_ADDRESS + REGION_SIZE,
                                     UINT64_C(1) << 63};
    uint64_t reach = UINT64_C(2) << random_below(20);
    uint64_t value = edges[random_below(COUNT(edges))] + random_below(2 * reach) - reach;
    return random_below(4) ? value : -value;
}

TEST(translation_agrees_with_arithmetic_that_cannot_wrap)
{
    unsigned inside = 0;
    for (int round = 0; round < 500000; round++) {
        uint64_t address = near_an_edge(), size = near_an_edge();
        const uint8_t *expected = ram_holds(address, size) ? ram_at(address) : NULL;
        assert_ptr_equal(guest_translate(&ram, address, size), expected);
        inside += expected != NULL;
    }
    assert_in_range(inside, 10000, 490000);
}

TEST(exactly_the_pages_of_a_write_are_marked)
{
    for (int round = 0; round < 300; round++) {
        ram_reset();
        uint64_t start = random_below(100) * GUEST_PAGE_SIZE + random_below(3);
        uint64_t end = start + random_below(20) * GUEST_PAGE_SIZE + random_below(3);
        assert_non_null(guest_translate_to_write(&ram, HIGH_ADDRESS + start, end - start));
        for (uint64_t page = 0; page < REGION_SIZE; page += GUEST_PAGE_SIZE) {
            bool touched = start < end && page < end && start < page + GUEST_PAGE_SIZE;
            assert_int_equal(ram_is_marked(HIGH_ADDRESS + page), touched);
            assert_false(ram_is_marked(page));
        }
    }
}

TEST(a_read_or_a_refused_write_marks_nothing)
{
    ram_reset();
    assert_non_null(guest_translate(&ram, 0, 1));
    assert_null(guest_translate_to_write(&ram, 0, REGION_SIZE + 1));
    assert_false(ram_is_marked(0));
}
