/* Guests that misuse the transport's registers, and the addresses and ports round them. */
#include "disk.h"

#define QUEUE_SIZE  8
#define CONFIG_SIZE 16

static struct placement begin(void)
{
    negotiate(DISK);
    disk_prepare(VIRTIO_BLK_T_IN, 0);
    return empty_queue(&disk_queue, DISK, QUEUE_SIZE);
}

static void expect_refusal(struct placement placement)
{
    place_queue(DISK, 0, placement);
    CHECK(MMIO(DISK, QUEUE_READY) == 0);
    set_driver_ok(DISK);
    disk_submit();
    disk_expect_stopped();
}

static void expect_idle(void)
{
    disk_submit();
    CHECK(disk_queue.used.index == 0 && disk_data_untouched());
}

/* --- Placing a queue --- */

SCENARIO(impossible_queue_size)
{
    static const uint32_t sizes[] = {0, 3, 2 * LARGEST_QUEUE, 0x10000 + QUEUE_SIZE, 1u << 31, -1};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        struct placement placement = begin();
        placement.size = sizes[i];
        expect_refusal(placement);
    }
}

static uint64_t *ring_of(struct placement *placement, int ring)
{
    uint64_t *rings[] = {&placement->descriptors, &placement->available, &placement->used};
    return rings[ring];
}

static const uint64_t ring_alignments[] = {16, 2, 4};

SCENARIO(misaligned_ring)
{
    for (int ring = 0; ring < 3; ring++) {
        struct placement placement = begin();
        *ring_of(&placement, ring) += ring_alignments[ring] / 2;
        expect_refusal(placement);
    }
}

SCENARIO(ring_outside_ram)
{
    static const uint64_t sizes[] = {16 * QUEUE_SIZE, 4 + 2 * QUEUE_SIZE, 4 + 8 * QUEUE_SIZE};
    for (int ring = 0; ring < 3; ring++) {
        const uint64_t just_over = ram_end() - sizes[ring] + ring_alignments[ring];
        const uint64_t addresses[] = {just_over, DISK, UINT64_C(1) << 63, -16};
        for (size_t i = 0; i < LENGTH(addresses); i++) {
            struct placement placement = begin();
            *ring_of(&placement, ring) = addresses[i];
            expect_refusal(placement);
        }
    }
}

SCENARIO(queue_changed_while_live)
{
    static const uint32_t sizes[] = {0, 1, LARGEST_QUEUE, -1};
    disk_start(DISK, QUEUE_SIZE);
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        MMIO(DISK, QUEUE_READY) = 0;
        place_queue(DISK, 0, (struct placement){sizes[i], SPARE_RAM, SPARE_RAM, ram_end() - 4});
        for (int round = 0; round < QUEUE_SIZE / 2; round++)
            disk_expect_working();
    }
    CHECK(disk_queue.used.entries[QUEUE_SIZE].len == 0 && REGISTER(uint32_t, ram_end() - 4) == 0);
}

/* --- Numbers that might index something --- */

static const uint32_t wild_indices[] = {1, 2, 3, 4, 0x100, 0x10000, 0x7fffffff, 0x80000000, -1};

SCENARIO(queue_that_does_not_exist)
{
    disk_start(DISK, QUEUE_SIZE);
    for (size_t i = 0; i < LENGTH(wild_indices); i++) {
        place_queue(DISK, wild_indices[i], (struct placement){1, SPARE_RAM, SPARE_RAM, SPARE_RAM});
        CHECK(MMIO(DISK, QUEUE_NUM_MAX) == 0 && MMIO(DISK, QUEUE_READY) == 0);
        MMIO(DISK, QUEUE_NOTIFY) = wild_indices[i];
        disk_expect_working();
    }
}

SCENARIO(features_that_do_not_exist)
{
    MMIO(DISK, STATUS) = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER;
    MMIO(DISK, DRIVER_FEATURES_SEL) = 1;
    MMIO(DISK, DRIVER_FEATURES) = 1u << (VIRTIO_F_VERSION_1 - 32);
    for (size_t i = 1; i < LENGTH(wild_indices); i++) {
        MMIO(DISK, DEVICE_FEATURES_SEL) = MMIO(DISK, DRIVER_FEATURES_SEL) = wild_indices[i];
        MMIO(DISK, DRIVER_FEATURES) = -1;
        CHECK(MMIO(DISK, DEVICE_FEATURES) == 0);
    }
    MMIO(DISK, STATUS) |= VIRTIO_CONFIG_S_FEATURES_OK;
    CHECK(MMIO(DISK, STATUS) & VIRTIO_CONFIG_S_FEATURES_OK);
}

SCENARIO(configuration_beyond_its_end)
{
    const uint64_t config = DISK + VIRTIO_MMIO_CONFIG;
    const uint64_t capacity = REGISTER(uint64_t, config);
    disk_start(DISK, QUEUE_SIZE);
    for (uint64_t offset = 0; offset < 0x1000 - VIRTIO_MMIO_CONFIG; offset += 8) {
        REGISTER(uint64_t, config + offset) = -1;
        REGISTER(uint32_t, config + offset) = -1;
        CHECK(offset < CONFIG_SIZE || REGISTER(uint64_t, config + offset) == 0);
    }
    for (uint64_t offset = CONFIG_SIZE - 7; offset < CONFIG_SIZE; offset++)
        CHECK(REGISTER(uint64_t, config + offset) == 0);
    CHECK(capacity > 0 && REGISTER(uint64_t, config) == capacity);
    disk_expect_working();
}

/* Any of these writes would be a reset, if it were taken. */
SCENARIO(accesses_of_the_wrong_size)
{
    const uint64_t status = DISK + VIRTIO_MMIO_STATUS;
    disk_start(DISK, QUEUE_SIZE);
    REGISTER(uint8_t, status) = 0;
    REGISTER(uint16_t, status) = 0;
    REGISTER(uint64_t, status) = 0;
    REGISTER(uint32_t, status + 1) = 0;
    CHECK(REGISTER(uint8_t, status) == 0 && REGISTER(uint64_t, status) == 0);
    CHECK(REGISTER(uint64_t, DISK - 4) == (uint64_t)MMIO(DISK, MAGIC_VALUE) << 32);
    disk_expect_working();
}

/* --- The order of things --- */

SCENARIO(features_that_were_not_offered)
{
    static const unsigned bits[] = {VIRTIO_RING_F_INDIRECT_DESC, VIRTIO_RING_F_EVENT_IDX,
                                    VIRTIO_F_RING_PACKED, 63};
    for (size_t i = 0; i < LENGTH(bits); i++) {
        struct placement placement = begin();
        uint64_t features = UINT64_C(1) << VIRTIO_F_VERSION_1 | UINT64_C(1) << bits[i];
        MMIO(DISK, STATUS) = 0;
        for (uint32_t half = 0; half < 2; half++) {
            MMIO(DISK, DRIVER_FEATURES_SEL) = half;
            MMIO(DISK, DRIVER_FEATURES) = features >> 32 * half;
        }
        MMIO(DISK, STATUS) = 0xf;
        CHECK(MMIO(DISK, STATUS) == (VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER));
        place_queue(DISK, 0, placement);
        expect_idle();
    }
}

SCENARIO(kick_before_the_queue_is_placed)
{
    begin();
    set_driver_ok(DISK);
    expect_idle();
}

SCENARIO(kick_before_the_driver_is_ready)
{
    place_queue(DISK, 0, begin());
    expect_idle();
    set_driver_ok(DISK);
    CHECK(disk_queue.used.index == 1);
}

SCENARIO(kick_after_a_reset)
{
    place_queue(DISK, 0, begin());
    set_driver_ok(DISK);
    offer(&disk_queue, HEADER);
    negotiate(DISK);
    set_driver_ok(DISK);
    expect_idle();
}

/* --- Everything else --- */

SCENARIO(addresses_and_ports_with_no_device)
{
    const uint64_t addresses[] = {ram_end(), SERIAL_ADDRESS - 8, DISK + 0x1000, 0xffff0000};
    for (size_t i = 0; i < LENGTH(addresses); i++) {
        REGISTER(uint64_t, addresses[i]) = -1;
        CHECK(REGISTER(uint64_t, addresses[i]) == 0);
    }

    static const uint16_t ports[] = {0x40, 0x64, 0x70, 0x3f8, 0xcf8, 0xcf9, 0xfffc};
    static uint32_t words[3000];
    for (size_t i = 0; i < LENGTH(ports); i++) {
        void *next = words;
        size_t count = LENGTH(words) - 1;
        __asm__ volatile("outb %b0, %w1" : : "a"(0xfe), "d"(ports[i]));
        __asm__ volatile("rep insl" : "+D"(next), "+c"(count) : "d"(ports[i]) : "memory");
    }
    CHECK(is_filled(words, 0xff, sizeof(words) - 4) && words[LENGTH(words) - 1] == 0);
}

/* The read-only disk and vsock only: by chance, this might make a good write to the other. */
SCENARIO(random_writes)
{
    uint64_t random = 1;
    for (int i = 0; i < 4000; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        const uint32_t values[] = {0, 1, 8, 0xf, SPARE_RAM, ram_end() - 16, random >> 8, -1};
        uint64_t device = random >> 63 ? VSOCK : READ_ONLY_DISK;
        if (i % 200 < 2)
            negotiate(device);
        REGISTER(uint32_t, device + (random >> 48) % 0x30 * 4) = values[(random >> 40) % 8];
    }
    disk_start(READ_ONLY_DISK, QUEUE_SIZE);
    disk_expect_working();
}
