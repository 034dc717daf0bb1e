/* Makes block requests, and checks what became of them. */
#include "disk.h"

struct queue disk_queue;
struct disk_request request;

void disk_start(uint64_t device, uint16_t queue_size)
{
    negotiate(device);
    place_queue(device, 0, empty_queue(&disk_queue, device, queue_size));
    set_driver_ok(device);
}

void disk_prepare(uint32_t type, uint64_t sector)
{
    memset(&request, CANARY, sizeof(request));
    request.header = (struct virtio_blk_outhdr){.type = type, .sector = sector};
    describe(&disk_queue, HEADER, &request.header, sizeof(request.header), NEXT);
    describe(&disk_queue, DATA, request.data, SECTOR_SIZE,
             type == VIRTIO_BLK_T_OUT ? NEXT : NEXT | WRITE);
    describe(&disk_queue, STATUS, &request.status, 1, WRITE);
}

void disk_submit(void)
{
    offer(&disk_queue, HEADER);
    kick(&disk_queue);
}

uint32_t disk_written(void)
{
    return disk_queue.used.entries[(uint16_t)(disk_queue.used.index - 1) % disk_queue.size].len;
}

static bool canaries_alive(void)
{
    return is_filled(request.before, CANARY, sizeof(request.before)) &&
           is_filled(request.after, CANARY, sizeof(request.after));
}

bool disk_data_untouched(void)
{
    return canaries_alive() && is_filled(request.data, CANARY, SECTOR_SIZE);
}

void disk_expect_working(void)
{
    disk_prepare(VIRTIO_BLK_T_IN, 5);
    disk_submit();
    CHECK(!needs_reset(disk_queue.device));
    CHECK(disk_queue.used.index == disk_queue.available.index);
    CHECK(request.status == VIRTIO_BLK_S_OK && disk_written() == SECTOR_SIZE + 1);
    CHECK(is_filled(request.data, BYTE_OF_SECTOR(5), SECTOR_SIZE) && canaries_alive());
}

static void expect_nothing_served(void)
{
    CHECK(needs_reset(disk_queue.device));
    CHECK(disk_queue.used.index == 0);
    CHECK(disk_data_untouched() && request.status == CANARY);
}

void disk_expect_stopped(void)
{
    expect_nothing_served();
    CHECK(MMIO(disk_queue.device, INTERRUPT_STATUS) == VIRTIO_MMIO_INT_CONFIG);

    disk_prepare(VIRTIO_BLK_T_IN, 0);
    disk_queue.available.index = 0;
    MMIO(disk_queue.device, STATUS) &= ~VIRTIO_CONFIG_S_NEEDS_RESET;
    disk_submit();
    expect_nothing_served();

    disk_start(disk_queue.device, disk_queue.size);
    disk_expect_working();
}
