/* The split virtqueue, with honest rings and with every kind of dishonest one. */
#include "driver.h"
#include "unit.h"

static struct ring ring;
static struct virtq queue;
static struct virtq_chain chain;

static bool activates(struct virtq_state place)
{
    queue = (struct virtq){.state = place};
    return virtq_activate(&queue, &ram);
}

static void start(uint16_t size)
{
    ram_reset();
    ring = ring_make(0, size);
    assert_true(activates(ring.place));
}

static enum virtq_result pop_offered(const struct vring_desc *descriptors, unsigned count)
{
    start(VIRTQ_MAX_SIZE);
    ring_offer(&ring, descriptors, count);
    return virtq_pop(&queue, &chain);
}

TEST(a_size_is_a_power_of_two_up_to_the_maximum)
{
    struct virtq_state place = ring_make(0, 0).place;
    unsigned accepted = 0;
    for (place.size = 0; place.size <= 0x10100; place.size++) {
        if (activates(place)) {
            assert_int_equal(place.size, 1u << accepted);
            accepted++;
        }
    }
    assert_int_equal(1u << (accepted - 1), VIRTQ_MAX_SIZE);
}

TEST(each_ring_is_aligned_and_wholly_in_ram)
{
    struct virtq_state place;
    const struct {
        uint64_t *address, size, alignment;
    } rings[] = {
        {&place.descriptors_address, 16 * 8, 16},
        {&place.available_address, 4 + 2 * 8, 2},
        {&place.used_address, 4 + 8 * 8, 4},
    };
    for (size_t i = 0; i < COUNT(rings); i++) {
        place = ring_make(0, 8).place;
        *rings[i].address = REGION_SIZE - rings[i].size;
        assert_true(activates(place));
        *rings[i].address += rings[i].alignment;
        assert_false(activates(place));
        *rings[i].address = DATA_ADDRESS + rings[i].alignment / 2;
        assert_false(activates(place));
        *rings[i].address = -rings[i].alignment;
        assert_false(activates(place));
        assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_EMPTY);
    }
}

TEST(a_chain_is_split_into_what_is_read_and_what_is_written)
{
    struct vring_desc descriptors[] = {READABLE(DATA_ADDRESS, 3), READABLE(DATA_ADDRESS, 0),
                                       WRITABLE(HIGH_ADDRESS, 5)};
    assert_int_equal(pop_offered(descriptors, 3), VIRTQ_POPPED);
    assert_true(chain.readable.count == 2 && chain.readable.size == 3);
    assert_true(chain.writable.count == 1 && chain.writable.size == 5);
    assert_ptr_equal(chain.readable.pieces[0].iov_base, ram_at(DATA_ADDRESS));
    assert_ptr_equal(chain.writable.pieces[0].iov_base, ram_at(HIGH_ADDRESS));
    assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_EMPTY);

    virtq_push(&queue, &chain, 4);
    struct vring_used_elem used;
    assert_true(ring_collect(&ring, &used) && used.id == 0 && used.len == 4);
    assert_true(ram_is_marked(HIGH_ADDRESS) && !ram_is_marked(DATA_ADDRESS));
    assert_true(ram_changes_are_marked());
}

TEST(bad_descriptors_are_malformed)
{
    const struct vring_desc pairs[][2] = {
        {WRITABLE(DATA_ADDRESS, 1), READABLE(DATA_ADDRESS, 1)},
        {READABLE(DATA_ADDRESS, 1), READABLE(REGION_SIZE - 1, 2)},
        {READABLE(DATA_ADDRESS, 1), WRITABLE(REGION_SIZE, 0)},
        {READABLE(DATA_ADDRESS, 1), WRITABLE(UINT64_MAX, 2)},
        {READABLE(DATA_ADDRESS, 1), WRITABLE(DATA_ADDRESS, UINT32_MAX)},
        {READABLE(DATA_ADDRESS, 1), {DATA_ADDRESS, 16, VRING_DESC_F_INDIRECT, 0}},
        {READABLE(DATA_ADDRESS, 1), {DATA_ADDRESS, 16, 0x8000, 0}},
    };
    for (size_t i = 0; i < COUNT(pairs); i++)
        assert_int_equal(pop_offered(pairs[i], 2), VIRTQ_MALFORMED);
}

TEST(links_may_neither_leave_the_table_nor_loop)
{
    static const uint16_t links[] = {0, 8, UINT16_MAX};
    for (size_t i = 0; i < COUNT(links); i++) {
        start(8);
        ring_set_descriptor(&ring, 0, (struct vring_desc){0, 0, VRING_DESC_F_NEXT, links[i]});
        ring_offer_head(&ring, links[i]);
        assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_MALFORMED);
        ring.offered = 0;
        ring_offer_head(&ring, 0);
        assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_MALFORMED);
    }
}

TEST(a_chain_is_limited_in_length_and_in_bytes)
{
    struct vring_desc descriptors[VIRTQ_MAX_CHAIN + 1];
    for (size_t i = 0; i < COUNT(descriptors); i++)
        descriptors[i] = WRITABLE(HIGH_ADDRESS, 0);
    assert_int_equal(pop_offered(descriptors, VIRTQ_MAX_CHAIN), VIRTQ_POPPED);
    assert_int_equal(pop_offered(descriptors, VIRTQ_MAX_CHAIN + 1), VIRTQ_MALFORMED);

    unsigned full = VIRTQ_MAX_CHAIN_BYTES / REGION_SIZE;
    for (size_t i = 0; i < full; i++)
        descriptors[i] = READABLE(HIGH_ADDRESS, REGION_SIZE);
    assert_int_equal(pop_offered(descriptors, full + 1), VIRTQ_POPPED);
    descriptors[full].len = 1;
    assert_int_equal(pop_offered(descriptors, full + 1), VIRTQ_MALFORMED);
}

TEST(the_guest_may_not_run_more_than_a_ring_ahead)
{
    start(8);
    for (int i = 0; i < 8; i++)
        ring_offer_head(&ring, 0);
    assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_POPPED);
    virtq_unpop(&queue, 1);
    ring_offer_head(&ring, 0);
    assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_MALFORMED);
}

TEST(chains_keep_their_order_when_the_indices_wrap)
{
    start(8);
    for (unsigned total = 0; total < 3 * 0x10000;) {
        unsigned count = 1 + random_below(8), first = ring.next_descriptor;
        for (unsigned i = 0; i < count; i++)
            ring_offer(&ring, &WRITABLE(DATA_ADDRESS, 1), 1);
        unsigned peeked = random_below(count + 1);
        for (unsigned i = 0; i < peeked; i++)
            assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_POPPED);
        virtq_unpop(&queue, peeked);

        for (unsigned i = 0; i < count; i++, total++) {
            struct vring_used_elem used;
            assert_int_equal(virtq_pop(&queue, &chain), VIRTQ_POPPED);
            virtq_push(&queue, &chain, total);
            assert_true(ring_collect(&ring, &used));
            assert_true(used.id == (first + i) % 8 && used.len == total);
        }
    }
}

TEST(rewriting_the_rings_after_a_pop_changes_nothing)
{
    assert_int_equal(pop_offered(&WRITABLE(HIGH_ADDRESS, 1), 1), VIRTQ_POPPED);
    ring_set_descriptor(&ring, 0, WRITABLE(DATA_ADDRESS, UINT32_MAX));
    ram_put(ring.place.used_address + offsetof(struct vring_used, idx), &(uint16_t){999}, 2);
    virtq_push(&queue, &chain, 1);

    struct vring_used_elem used;
    assert_true(ring_collect(&ring, &used) && used.len == 1);
    assert_false(ring_collect(&ring, &used));
    assert_true(ram_is_marked(HIGH_ADDRESS) && !ram_is_marked(DATA_ADDRESS));
}

TEST(an_interrupt_is_wanted_once_and_only_if_the_guest_asks)
{
    assert_int_equal(pop_offered(&WRITABLE(HIGH_ADDRESS, 1), 1), VIRTQ_POPPED);
    assert_false(virtq_wants_interrupt(&queue));
    virtq_push(&queue, &chain, 0);
    assert_true(virtq_wants_interrupt(&queue));
    assert_false(virtq_wants_interrupt(&queue));

    ram_put(ring.place.available_address, &(uint16_t){VRING_AVAIL_F_NO_INTERRUPT}, 2);
    virtq_push(&queue, &chain, 0);
    assert_false(virtq_wants_interrupt(&queue));
}
