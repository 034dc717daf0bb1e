/* Serves block requests, each straight between the file and guest RAM. */
#include "block.h"

#include <errno.h>
#include <linux/virtio_blk.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A request's chain also holds a header and a status byte. */
#define MAX_SEGMENTS     (VIRTQ_MAX_CHAIN - 2)
#define MAX_SEGMENT_SIZE (VIRTQ_MAX_CHAIN_BYTES / VIRTQ_MAX_CHAIN)

typedef ssize_t transfer_fn(int file, const struct iovec *pieces, int count, off_t offset);

/* Not libc's pwritev(): a recent musl makes other system calls for that, which seccomp refuses. */
static ssize_t write_pieces(int file, const struct iovec *pieces, int count, off_t offset)
{
    return syscall(SYS_pwritev, file, pieces, count, offset, 0L);
}

/* Moves `size` bytes, which start at `start` in `data`, to or from the disk at `sector`. */
static uint8_t transfer(const struct block *block, transfer_fn *move, uint64_t sector,
                        const struct buffers *data, size_t start, size_t size)
{
    if (size % BLOCK_SECTOR_SIZE || sector > block->sectors ||
        size / BLOCK_SECTOR_SIZE > block->sectors - sector)
        return VIRTIO_BLK_S_IOERR;

    for (size_t done = 0; done < size;) {
        struct iovec slice[BUFFERS_MAX];
        int count = buffers_slice(data, start + done, size - done, slice);
        ssize_t moved = move(block->file, slice, count, (off_t)(sector * BLOCK_SECTOR_SIZE + done));
        if (moved > 0)
            done += moved;
        else if (moved == 0 || errno != EINTR)
            return VIRTIO_BLK_S_IOERR;
    }
    return VIRTIO_BLK_S_OK;
}

/* A request is a header, data in one direction, and a byte for the status (5.2.6). */
static bool serve(struct block *block, const struct virtq_chain *chain)
{
    struct virtio_blk_outhdr header;
    if (!buffers_read(&chain->readable, 0, &header, sizeof(header)) || chain->writable.size == 0)
        return false;
    size_t from_guest = chain->readable.size - sizeof(header);
    size_t to_guest = chain->writable.size - 1;

    uint8_t status = VIRTIO_BLK_S_IOERR;
    if (header.type == VIRTIO_BLK_T_IN) {
        if (from_guest == 0)
            status = transfer(block, preadv, header.sector, &chain->writable, 0, to_guest);
    } else if (header.type == VIRTIO_BLK_T_OUT) {
        if (to_guest == 0 && block->writable)
            status = transfer(block, write_pieces, header.sector, &chain->readable, sizeof(header),
                              from_guest);
    } else {
        status = VIRTIO_BLK_S_UNSUPP;
    }

    buffers_write(&chain->writable, to_guest, &status, 1);
    virtq_push(&block->device.queues[0], chain, status == VIRTIO_BLK_S_OK ? to_guest + 1 : 1);
    return true;
}

/* A ringful is enough: whatever is added beyond that comes with a kick of its own. */
static void notify(struct virtio_device *device)
{
    struct virtq_chain chain;
    for (unsigned i = 0; i < VIRTQ_MAX_SIZE && virtio_pop(device, 0, &chain); i++) {
        if (!serve((struct block *)device, &chain))
            virtio_break(device);
    }
}

void block_init(struct block *block, const struct guest_memory *memory, int file, uint64_t size,
                bool writable)
{
    static const struct virtio_kind kind = {VIRTIO_ID_BLOCK, 1, notify, NULL};
    *block = (struct block){
        .device = {.kind = &kind, .memory = memory},
        .file = file,
        .sectors = size / BLOCK_SECTOR_SIZE,
        .writable = writable,
    };

    /* FLUSH is not offered: whoever keeps a disk beyond its sandbox syncs it on the host. */
    block->device.features = 1u << VIRTIO_BLK_F_SIZE_MAX | 1u << VIRTIO_BLK_F_SEG_MAX |
                             (writable ? 0 : 1u << VIRTIO_BLK_F_RO);
    struct virtio_blk_config config = {
        .capacity = block->sectors,
        .size_max = MAX_SEGMENT_SIZE,
        .seg_max = MAX_SEGMENTS,
    };
    memcpy(block->device.config, &config, VIRTIO_CONFIG_SIZE);
}
