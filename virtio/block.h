/* virtio-block (virtio 1.2, section 5.2) on a raw file. It reads and writes, and that is all. */
#ifndef MAYFLY_VIRTIO_BLOCK_H
#define MAYFLY_VIRTIO_BLOCK_H

#include "transport.h"

#define BLOCK_SECTOR_SIZE 512u

struct block {
    struct virtio_device device;
    int file;
    uint64_t sectors;
    bool writable;
};

/* Borrows `file`. The guest reaches its first `size` bytes, in whole sectors, and no others. */
void block_init(struct block *block, const struct guest_memory *memory, int file, uint64_t size,
                bool writable);

#endif
