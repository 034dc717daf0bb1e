/* One block request, which a guest prepares correctly, may then spoil, and submits. */
#ifndef MAYFLY_GUESTS_DISK_H
#define MAYFLY_GUESTS_DISK_H

#include <linux/virtio_blk.h>

#include "virtio.h"

#define SECTOR_SIZE 512
#define CANARY      0xcc

/* The tests fill each of a disk's first sectors with one byte. */
#define BYTE_OF_SECTOR(sector) ((uint8_t)((sector) + 1))

/* The request's descriptors. */
enum {
    HEADER,
    DATA,
    STATUS
};

struct disk_request {
    struct virtio_blk_outhdr header;
    uint8_t before[32], data[SECTOR_SIZE], after[32];
    uint8_t status;
};

extern struct queue disk_queue;
extern struct disk_request request;

void disk_start(uint64_t device, uint16_t queue_size);

/* For one sector. All of the request but its header is filled with CANARY. */
void disk_prepare(uint32_t type, uint64_t sector);
void disk_submit(void);

/* How many bytes the device says that it wrote for the latest request. */
uint32_t disk_written(void);

/* Whether the device has left the data, and what surrounds it, alone. */
bool disk_data_untouched(void);

/* Checks that the running device serves a correct read. */
void disk_expect_working(void);

/* Checks that the device has stopped, served nothing, stays stopped, and recovers at a reset. */
void disk_expect_stopped(void);

#endif
