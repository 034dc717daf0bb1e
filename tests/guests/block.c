/* Guests whose chains are sound, but hold block requests that are not. */
#include "disk.h"

static volatile struct vring_desc *const descriptors = disk_queue.descriptors;

static void prepare(uint64_t device, uint32_t type, uint64_t sector)
{
    disk_start(device, LARGEST_QUEUE);
    disk_prepare(type, sector);
}

/* Only the status is written, and no more is claimed. */
static void expect_status(uint8_t status)
{
    disk_submit();
    CHECK(request.status == status && disk_written() == 1 && disk_data_untouched());
    disk_expect_working();
}

static uint64_t capacity(void)
{
    return REGISTER(uint64_t, DISK + VIRTIO_MMIO_CONFIG);
}

SCENARIO(short_header)
{
    prepare(DISK, VIRTIO_BLK_T_IN, 0);
    descriptors[HEADER].len--;
    disk_submit();
    disk_expect_stopped();
}

SCENARIO(no_room_for_the_status)
{
    prepare(DISK, VIRTIO_BLK_T_OUT, 0);
    descriptors[STATUS].len = 0;
    disk_submit();
    disk_expect_stopped();

    prepare(DISK, VIRTIO_BLK_T_OUT, 0);
    descriptors[STATUS].flags = 0;
    disk_submit();
    disk_expect_stopped();
}

/* The offset in bytes of 1 << 55 wraps round to 0. */
SCENARIO(sector_beyond_the_disk)
{
    const uint64_t sectors[] = {capacity(), UINT64_C(1) << 54, UINT64_C(1) << 55, -1};
    for (size_t i = 0; i < LENGTH(sectors); i++) {
        for (uint32_t type = VIRTIO_BLK_T_IN; type <= VIRTIO_BLK_T_OUT; type++) {
            prepare(DISK, type, sectors[i]);
            expect_status(VIRTIO_BLK_S_IOERR);
        }
    }
}

SCENARIO(write_that_runs_off_the_disk)
{
    prepare(DISK, VIRTIO_BLK_T_OUT, capacity() - 1);
    descriptors[DATA].len = 2 * SECTOR_SIZE;
    expect_status(VIRTIO_BLK_S_IOERR);
}

SCENARIO(part_of_a_sector)
{
    for (uint32_t type = VIRTIO_BLK_T_IN; type <= VIRTIO_BLK_T_OUT; type++) {
        prepare(DISK, type, 0);
        descriptors[DATA].len--;
        expect_status(VIRTIO_BLK_S_IOERR);
    }
}

SCENARIO(data_in_the_wrong_direction)
{
    for (uint32_t type = VIRTIO_BLK_T_IN; type <= VIRTIO_BLK_T_OUT; type++) {
        prepare(DISK, type, 0);
        descriptors[DATA].flags ^= WRITE;
        expect_status(VIRTIO_BLK_S_IOERR);
    }
}

SCENARIO(write_to_the_read_only_disk)
{
    prepare(READ_ONLY_DISK, VIRTIO_BLK_T_OUT, 0);
    expect_status(VIRTIO_BLK_S_IOERR);
}

SCENARIO(request_of_a_kind_that_was_not_offered)
{
    static const uint32_t types[] = {
        VIRTIO_BLK_T_SCSI_CMD, VIRTIO_BLK_T_FLUSH,        VIRTIO_BLK_T_GET_ID,
        VIRTIO_BLK_T_DISCARD,  VIRTIO_BLK_T_WRITE_ZEROES, VIRTIO_BLK_T_BARRIER | VIRTIO_BLK_T_OUT,
    };
    for (size_t i = 0; i < LENGTH(types); i++) {
        prepare(DISK, types[i], 0);
        expect_status(VIRTIO_BLK_S_UNSUPP);
    }
}

/* This is allowed: descriptors need not divide a request where its parts do (2.7.4). */
SCENARIO(request_cut_at_odd_places)
{
    const uint8_t *header = (const uint8_t *)&request.header;
    prepare(DISK, VIRTIO_BLK_T_IN, 3);
    describe(&disk_queue, 0, header, 9, NEXT);
    describe(&disk_queue, 1, header + 9, 7, NEXT);
    describe(&disk_queue, 2, request.data, 1, NEXT | WRITE);
    describe(&disk_queue, 3, request.data + 1, SECTOR_SIZE, NEXT | WRITE);
    describe(&disk_queue, 4, &request.status, 0, WRITE);
    disk_submit();
    CHECK(is_filled(request.data, BYTE_OF_SECTOR(3), SECTOR_SIZE) && request.status == CANARY);
    CHECK(request.after[0] == VIRTIO_BLK_S_OK && request.after[1] == CANARY);
}
