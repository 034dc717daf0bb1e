/*
 * virtio-block. A request in good form must do exactly what it says or nothing. No request may
 * write a read-only disk, or reach past the last whole sector.
 */
#include <linux/virtio_blk.h>

#include "input.h"
#include "virtio/block.h"

#define SECTORS        16u
#define DISK_SIZE      (SECTORS * BLOCK_SECTOR_SIZE)
#define FILE_SIZE      (DISK_SIZE + 100)
#define STATUS_ADDRESS (DATA_ADDRESS + GUEST_PAGE_SIZE)

static struct block block;
static struct ring ring;

/* Has room to notice that the file has grown. */
static void read_disk(uint8_t contents[FILE_SIZE + 1])
{
    assert(pread(block.file, contents, FILE_SIZE + 1, 0) == FILE_SIZE);
}

static struct virtio_blk_outhdr take_header(void)
{
    struct virtio_blk_outhdr header = {.type = take_usually(take_below(2))};
    header.sector = take_usually(take_below(SECTORS + 2));
    ram_put(DATA_ADDRESS, &header, sizeof(header));
    return header;
}

static uint8_t expected_status(struct virtio_blk_outhdr header, uint32_t size)
{
    if (header.type > VIRTIO_BLK_T_OUT)
        return VIRTIO_BLK_S_UNSUPP;
    bool inside = (unsigned __int128)header.sector * BLOCK_SECTOR_SIZE + size <= DISK_SIZE;
    bool allowed = header.type == VIRTIO_BLK_T_IN || block.writable;
    return inside && allowed && size % BLOCK_SECTOR_SIZE == 0 ? VIRTIO_BLK_S_OK
                                                              : VIRTIO_BLK_S_IOERR;
}

static void request_in_good_form(void)
{
    static uint8_t disk[FILE_SIZE + 1], after[FILE_SIZE + 1], data[2 * DISK_SIZE];
    struct virtio_blk_outhdr header = take_header();
    uint32_t size = take_usually(take_below(SECTORS + 2) * BLOCK_SECTOR_SIZE) % sizeof(data);
    uint32_t cut = take_below(size + 1);
    uint16_t flags = header.type == VIRTIO_BLK_T_OUT ? 0 : VRING_DESC_F_WRITE;
    struct vring_desc chain[] = {READABLE(DATA_ADDRESS, sizeof(header)),
                                 {HIGH_ADDRESS, cut, flags},
                                 {HIGH_ADDRESS + cut, size - cut, flags},
                                 WRITABLE(STATUS_ADDRESS, 1)};
    pattern_fill(data, size, take_byte());
    ram_put(HIGH_ADDRESS, data, size);
    read_disk(disk);
    uint16_t head = ring_offer(&ring, chain, COUNT(chain));
    driver_kick(&block.device);

    struct vring_used_elem used;
    uint8_t status = expected_status(header, size);
    assert(ring_collect(&ring, &used) && used.id == head && *ram_at(STATUS_ADDRESS) == status);
    assert(used.len == (status == VIRTIO_BLK_S_OK && flags ? size + 1 : 1));
    if (status == VIRTIO_BLK_S_OK) {
        uint8_t *sectors = disk + header.sector * BLOCK_SECTOR_SIZE;
        memcpy(flags ? data : sectors, flags ? sectors : data, size);
    }
    read_disk(after);
    assert(memcmp(after, disk, FILE_SIZE) == 0 && memcmp(ram_at(HIGH_ADDRESS), data, size) == 0);
}

/* Only a reset gives rings that can be relied on again. */
static void requests_in_any_form(void)
{
    for (unsigned left = 1 + take_below(8); left > 0; left--) {
        take_header();
        take_ring_mischief(&ring);
        driver_kick(&block.device);
    }
    driver_start(&block.device, &ring, VIRTQ_MAX_SIZE >> take_below(7));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t disk[FILE_SIZE + 1];
    input_begin(data, size);
    ram_reset();
    pattern_fill(disk, FILE_SIZE, 0);
    block_init(&block, &ram, file_holding(disk, FILE_SIZE), FILE_SIZE, take_below(2));
    driver_start(&block.device, &ring, VIRTQ_MAX_SIZE);
    for (int moves = 0; moves < 32 && input_left(); moves++)
        take_below(2) ? requests_in_any_form() : request_in_good_form();

    size_t reachable = block.writable ? DISK_SIZE : 0;
    read_disk(disk);
    assert(pattern_matches(disk + reachable, FILE_SIZE - reachable, reachable));
    assert(ram_changes_are_marked());
    close(block.file);
    return 0;
}
