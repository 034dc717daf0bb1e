/* The split virtqueue, against a second reading of the specification. */
#include "input.h"

static struct ring ring;
static struct virtq queue;

static bool is_usable(const struct virtq_state *place)
{
    uint64_t size = place->size;
    return __builtin_popcountll(size) == 1 && size <= VIRTQ_MAX_SIZE &&
           place->descriptors_address % VRING_DESC_ALIGN_SIZE == 0 &&
           place->available_address % VRING_AVAIL_ALIGN_SIZE == 0 &&
           place->used_address % VRING_USED_ALIGN_SIZE == 0 &&
           ram_holds(place->descriptors_address, 16 * size) &&
           ram_holds(place->available_address, 4 + 2 * size) &&
           ram_holds(place->used_address, 4 + 8 * size);
}

/* Returns how many descriptors the chain has, or 0 if it is malformed. */
static int read_chain(uint16_t index, struct vring_desc *found)
{
    const struct vring_desc *table = (const void *)ram_at(ring.place.descriptors_address);
    uint64_t total = 0;
    for (int count = 0; count < VIRTQ_MAX_CHAIN && index < ring.place.size; count++) {
        struct vring_desc descriptor = found[count] = table[index];
        bool follows_writable = count > 0 && (found[count - 1].flags & VRING_DESC_F_WRITE);
        total += descriptor.len;
        if (descriptor.flags >= VRING_DESC_F_INDIRECT || total > VIRTQ_MAX_CHAIN_BYTES ||
            !ram_holds(descriptor.addr, descriptor.len) ||
            (follows_writable && !(descriptor.flags & VRING_DESC_F_WRITE)))
            return 0;
        if (!(descriptor.flags & VRING_DESC_F_NEXT))
            return count + 1;
        index = descriptor.next;
    }
    return 0;
}

static void check_part(const struct buffers *part, const struct vring_desc *expected, bool writable)
{
    size_t size = 0;
    for (int i = 0; i < part->count; i++) {
        assert(part->pieces[i].iov_base == ram_at(expected[i].addr));
        assert(part->pieces[i].iov_len == expected[i].len);
        assert(!(expected[i].flags & VRING_DESC_F_WRITE) == !writable);
        size += expected[i].len;
    }
    assert(part->size == size);
}

static bool pop_and_check(struct virtq_chain *chain)
{
    const struct vring_avail *available = (const void *)ram_at(ring.place.available_address);
    uint16_t waiting = available->idx - queue.state.next_available;
    uint16_t head = available->ring[queue.state.next_available % ring.place.size];
    struct vring_desc expected[VIRTQ_MAX_CHAIN];
    int count = waiting > 0 && waiting <= ring.place.size ? read_chain(head, expected) : 0;

    enum virtq_result result = virtq_pop(&queue, chain);
    assert(result == (count ? VIRTQ_POPPED : waiting ? VIRTQ_MALFORMED : VIRTQ_EMPTY));
    if (count == 0) {
        /* A device would stop here. Skip what is waiting instead, so that the input goes on. */
        ring.offered = queue.state.next_available = available->idx;
        return false;
    }
    assert(chain->head == head && chain->readable.count + chain->writable.count == count);
    check_part(&chain->readable, expected, false);
    check_part(&chain->writable, expected + chain->readable.count, true);
    return true;
}

/* Copies a little from the readable part to the writable one, as a device might. */
static void serve(const struct virtq_chain *chain)
{
    uint8_t data[UINT8_MAX];
    size_t offset = take_usually(take_byte()), size = take_byte();
    memset(data, 0xff, size);
    bool fits = (unsigned __int128)offset + size <= chain->readable.size;
    assert(buffers_read(&chain->readable, offset, data, size) == fits);
    bool written = buffers_write(&chain->writable, offset, data, size);
    virtq_push(&queue, chain, written ? size : 0);

    const struct vring_used *used = (const void *)ram_at(ring.place.used_address);
    const struct vring_avail *available = (const void *)ram_at(ring.place.available_address);
    assert(used->idx == queue.state.next_used);
    assert(used->ring[(uint16_t)(used->idx - 1) % ring.place.size].id == chain->head);
    assert(virtq_wants_interrupt(&queue) == !(available->flags & VRING_AVAIL_F_NO_INTERRUPT));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    ram_reset();
    ring = ring_make(0, 0);
    take_place(&ring.place);
    ring.offered = ring.place.next_available = ring.place.next_used = -take_byte();
    queue = (struct virtq){.state = ring.place};
    bool active = virtq_activate(&queue, &ram);
    assert(active == is_usable(&ring.place));

    struct virtq_chain chain;
    assert(active || virtq_pop(&queue, &chain) == VIRTQ_EMPTY);
    while (active && input_left()) {
        take_ring_mischief(&ring);
        if (!pop_and_check(&chain))
            continue;
        if (take_rarely())
            virtq_unpop(&queue, 1);
        else
            serve(&chain);
    }
    assert(ram_changes_are_marked());
    return 0;
}
