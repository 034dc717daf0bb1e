/*
 * Guests that spoil one thing in a queue. Each begins with a correct read, and where it can, leaves
 * it a request that a monitor without the check would serve.
 */
#include "disk.h"

#define SMALL_QUEUE   8
#define LONGEST_CHAIN 64
#define MOST_BYTES    (16 * MIB)

static volatile struct vring_desc *const descriptors = disk_queue.descriptors;

static void prepare(uint16_t queue_size)
{
    disk_start(DISK, queue_size);
    disk_prepare(VIRTIO_BLK_T_IN, 0);
}

static void expect_refusal(void)
{
    disk_submit();
    disk_expect_stopped();
}

static void expect_service(void)
{
    disk_submit();
    CHECK(!needs_reset(DISK) && disk_queue.used.index == 1);
}

/* --- Links --- */

SCENARIO(descriptor_that_is_its_own_next)
{
    prepare(SMALL_QUEUE);
    descriptors[HEADER].next = HEADER;
    expect_refusal();
}

SCENARIO(loop_of_two_descriptors)
{
    prepare(SMALL_QUEUE);
    descriptors[STATUS].flags |= NEXT;
    descriptors[STATUS].next = DATA;
    expect_refusal();
}

SCENARIO(loop_of_empty_descriptors)
{
    prepare(SMALL_QUEUE);
    descriptors[DATA].len = 0;
    descriptors[DATA].next = DATA;
    expect_refusal();
}

static void lengthen_chain(uint16_t length)
{
    for (uint16_t i = STATUS; i < length - 1; i++)
        describe(&disk_queue, i, request.data, 0, NEXT | WRITE);
    describe(&disk_queue, length - 1, &request.status, 1, WRITE);
}

SCENARIO(chain_that_is_one_too_long)
{
    prepare(LARGEST_QUEUE);
    lengthen_chain(LONGEST_CHAIN);
    expect_service();
    prepare(LARGEST_QUEUE);
    lengthen_chain(LONGEST_CHAIN + 1);
    expect_refusal();
}

SCENARIO(next_beyond_the_table)
{
    prepare(SMALL_QUEUE);
    descriptors[SMALL_QUEUE] = descriptors[STATUS];
    descriptors[DATA].next = SMALL_QUEUE;
    expect_refusal();
}

SCENARIO(head_beyond_the_table)
{
    static const uint16_t heads[] = {SMALL_QUEUE, LARGEST_QUEUE, 0x8000, 0xffff};
    for (size_t i = 0; i < LENGTH(heads); i++) {
        prepare(SMALL_QUEUE);
        descriptors[SMALL_QUEUE] = descriptors[HEADER];
        offer(&disk_queue, heads[i]);
        kick(&disk_queue);
        disk_expect_stopped();
    }
}

SCENARIO(indirect_descriptor)
{
    prepare(SMALL_QUEUE);
    descriptors[DATA].flags |= VRING_DESC_F_INDIRECT;
    expect_refusal();
}

SCENARIO(readable_after_writable)
{
    prepare(SMALL_QUEUE);
    descriptors[STATUS].flags = 0;
    expect_refusal();
}

/* --- Addresses and lengths --- */

SCENARIO(buffer_that_runs_off_the_end_of_ram)
{
    const uint64_t last_sector = ram_end() - SECTOR_SIZE;
    prepare(SMALL_QUEUE);
    descriptors[DATA].addr = last_sector;
    expect_service();
    CHECK(is_filled(pointer_to(last_sector), BYTE_OF_SECTOR(0), SECTOR_SIZE));

    memset(pointer_to(last_sector), CANARY, SECTOR_SIZE);
    prepare(SMALL_QUEUE);
    descriptors[DATA].addr = last_sector + 1;
    expect_refusal();
    CHECK(is_filled(pointer_to(last_sector), CANARY, SECTOR_SIZE));
}

SCENARIO(buffer_outside_ram)
{
    const uint64_t addresses[] = {
        ram_end(),         DISK, 4096 * MIB - 1, UINT64_C(1) << 47,
        UINT64_C(1) << 63, -1,   -SECTOR_SIZE,   address_of(request.data) + (UINT64_C(1) << 40),
    };
    for (size_t i = 0; i < LENGTH(addresses); i++) {
        prepare(SMALL_QUEUE);
        descriptors[DATA].addr = addresses[i];
        expect_refusal();
    }
}

SCENARIO(huge_length)
{
    static const uint32_t lengths[] = {0x7fffffff, 0x80000000, -SECTOR_SIZE, -1};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        prepare(SMALL_QUEUE);
        descriptors[DATA].len = lengths[i];
        expect_refusal();
    }
}

static void ask_for(uint32_t first, uint32_t second)
{
    describe(&disk_queue, DATA, pointer_to(SPARE_RAM), first, NEXT | WRITE);
    describe(&disk_queue, DATA + 1, pointer_to(SPARE_RAM), second, NEXT | WRITE);
    describe(&disk_queue, DATA + 2, &request.status, 1, WRITE);
}

SCENARIO(chain_of_one_byte_too_many)
{
    const uint32_t rest = MOST_BYTES / 2 - sizeof(request.header) - 1;
    prepare(SMALL_QUEUE);
    ask_for(MOST_BYTES / 2, rest);
    expect_service();
    prepare(SMALL_QUEUE);
    ask_for(MOST_BYTES / 2, rest + 1);
    expect_refusal();
}

/* In a large guest, each piece is in RAM, and in 32 bits the two make one sector. */
SCENARIO(lengths_whose_sum_wraps)
{
    prepare(SMALL_QUEUE);
    ask_for(0x80000000, 0x80000000 + SECTOR_SIZE);
    expect_refusal();
}

/* --- Indices --- */

SCENARIO(more_requests_than_the_queue_holds)
{
    static const uint16_t indices[] = {SMALL_QUEUE + 1, 0x8000, 0xffff};
    for (size_t i = 0; i < LENGTH(indices); i++) {
        prepare(SMALL_QUEUE);
        disk_queue.available.index = indices[i];
        kick(&disk_queue);
        disk_expect_stopped();
    }
}

/* The ring's heads are all still 0. This also takes both indices round. */
SCENARIO(one_head_offered_many_times_at_once)
{
    prepare(LARGEST_QUEUE);
    descriptors[DATA].len = 0;
    for (int round = 0; round < 0x10000 / LARGEST_QUEUE + 1; round++) {
        disk_queue.available.index += LARGEST_QUEUE;
        kick(&disk_queue);
        CHECK(disk_queue.used.index == disk_queue.available.index);
    }
    disk_expect_working();
}

SCENARIO(used_index_rewritten)
{
    prepare(SMALL_QUEUE);
    disk_queue.used.index = 0x7777;
    disk_expect_working();
    CHECK(disk_queue.used.entries[SMALL_QUEUE].len == 0);
}

/* The status byte, 0, lands on the length of the descriptor that names it. */
SCENARIO(request_that_overwrites_its_own_descriptors)
{
    prepare(LARGEST_QUEUE);
    descriptors[DATA].addr = address_of(descriptors);
    descriptors[STATUS].addr = address_of(&descriptors[STATUS].len);
    expect_service();
    CHECK(disk_written() == SECTOR_SIZE + 1 && descriptors[STATUS].len == 0x01010100);
    disk_expect_working();
}

/* The last request's status, 2, lands on the index's high byte, and so offers another ringful. */
SCENARIO(requests_that_offer_more_requests)
{
    const uint16_t last = STATUS + 1;
    prepare(LARGEST_QUEUE);
    request.header.type = VIRTIO_BLK_T_FLUSH;
    describe(&disk_queue, last, &request.header, sizeof(request.header), NEXT);
    describe(&disk_queue, last + 1, (volatile uint8_t *)&disk_queue.available.index + 1, 1, WRITE);
    disk_queue.available.heads[LARGEST_QUEUE - 1] = last;
    disk_queue.available.index = LARGEST_QUEUE;
    kick(&disk_queue);
    CHECK(disk_queue.available.index == 2 * LARGEST_QUEUE);
    CHECK(disk_queue.used.index == LARGEST_QUEUE && !needs_reset(DISK));
}
