/* virtio-block on a file in memory. */
#include <linux/virtio_blk.h>

#include "driver.h"
#include "unit.h"
#include "virtio/block.h"

#define SECTORS        64u
#define DISK_SIZE      (SECTORS * BLOCK_SECTOR_SIZE)
#define FILE_SIZE      (DISK_SIZE + 100) /* the guest must not reach the odd bytes */
#define HEADER_ADDRESS DATA_ADDRESS
#define STATUS_ADDRESS (DATA_ADDRESS + GUEST_PAGE_SIZE)
#define HEADER         READABLE(HEADER_ADDRESS, sizeof(struct virtio_blk_outhdr))
#define STATUS         WRITABLE(STATUS_ADDRESS, 1)

static struct block block = {.file = -1};
static struct ring ring;
static uint8_t model[FILE_SIZE];
static struct vring_used_elem used;

static void start(bool writable)
{
    close(block.file);
    ram_reset();
    pattern_fill(model, FILE_SIZE, 0);
    block_init(&block, &ram, file_holding(model, FILE_SIZE), FILE_SIZE, writable);
    driver_start(&block.device, &ring, VIRTQ_MAX_SIZE);
}

/* Returns the status, or -1 if the request was not completed. */
static int submit(uint32_t type, uint64_t sector, const struct vring_desc *chain, unsigned count)
{
    ram_put(HEADER_ADDRESS, &(struct virtio_blk_outhdr){type, 0, sector}, HEADER.len);
    ram_put(STATUS_ADDRESS, "?", 1);
    ring_offer(&ring, chain, count);
    driver_kick(&block.device);
    return ring_collect(&ring, &used) ? *ram_at(STATUS_ADDRESS) : -1;
}

static int request(uint32_t type, uint64_t sector, struct vring_desc data)
{
    return submit(type, sector, (struct vring_desc[]){HEADER, data, STATUS}, 3);
}

static void assert_file_is_as_modelled(void)
{
    static uint8_t contents[FILE_SIZE + 1];
    assert_int_equal(pread(block.file, contents, sizeof(contents), 0), FILE_SIZE);
    assert_memory_equal(contents, model, FILE_SIZE);
}

TEST(the_largest_request_that_it_advertises_is_one_that_the_queue_takes)
{
    start(true);
    assert_int_equal(register_read(&block.device, VIRTIO_MMIO_DEVICE_ID), VIRTIO_ID_BLOCK);
    struct virtio_blk_config config;
    virtio_read(&block.device, VIRTIO_MMIO_CONFIG, &config, VIRTIO_CONFIG_SIZE);
    assert_int_equal(config.capacity, SECTORS);

    struct vring_desc chain[VIRTQ_MAX_SIZE] = {HEADER};
    for (unsigned i = 1; i <= config.seg_max; i++)
        chain[i] = WRITABLE(HIGH_ADDRESS, config.size_max);
    chain[config.seg_max + 1] = STATUS;
    assert_int_equal(submit(VIRTIO_BLK_T_IN, 0, chain, config.seg_max + 2), VIRTIO_BLK_S_IOERR);
    assert_false(device_is_broken(&block.device));
}

TEST(reads_and_writes_agree_with_a_model_however_they_are_cut)
{
    start(true);
    for (int round = 0; round < 500; round++) {
        uint32_t sector = random_below(SECTORS + 1);
        uint32_t size = random_below(SECTORS - sector + 1) * BLOCK_SECTOR_SIZE;
        uint8_t *on_disk = model + sector * BLOCK_SECTOR_SIZE;
        bool writing = random_below(2);
        if (writing) {
            pattern_fill(on_disk, size, random_u64());
            ram_put(HIGH_ADDRESS, on_disk, size);
        }

        uint32_t cut = random_below(HEADER.len + 1), count = 2;
        struct vring_desc chain[12] = {READABLE(HEADER_ADDRESS, cut),
                                       READABLE(HEADER_ADDRESS + cut, HEADER.len - cut)};
        for (uint32_t done = 0, piece; done < size; done += piece) {
            piece = count < 10 ? random_below(size - done + 1) : size - done;
            chain[count++] = writing ? READABLE(HIGH_ADDRESS + done, piece)
                                     : WRITABLE(HIGH_ADDRESS + done, piece);
        }
        chain[count++] = STATUS;
        uint32_t type = writing ? VIRTIO_BLK_T_OUT : VIRTIO_BLK_T_IN;
        assert_int_equal(submit(type, sector, chain, count), VIRTIO_BLK_S_OK);
        assert_int_equal(used.len, writing ? 1 : size + 1);
        assert_memory_equal(ram_at(HIGH_ADDRESS), on_disk, size);
    }
    assert_file_is_as_modelled();
    assert_true(ram_changes_are_marked());
}

TEST(the_status_may_share_a_descriptor_with_the_data)
{
    start(false);
    struct vring_desc chain[] = {HEADER, WRITABLE(STATUS_ADDRESS - 512, 513)};
    assert_int_equal(submit(VIRTIO_BLK_T_IN, 1, chain, 2), VIRTIO_BLK_S_OK);
    assert_true(pattern_matches(ram_at(STATUS_ADDRESS - 512), 512, 512));
}

TEST(nothing_but_whole_sectors_of_the_disk_is_reached)
{
    static const struct {
        uint64_t sector;
        uint32_t size;
    } outside[] = {
        {SECTORS, 512},    {SECTORS - 1, 1024},      {SECTORS + 1, 0}, {SECTORS, 100},
        {UINT64_MAX, 512}, {UINT64_C(1) << 55, 512}, {0, 511},         {0, DISK_SIZE + 512},
    };
    start(true);
    for (size_t i = 0; i < COUNT(outside); i++) {
        uint64_t sector = outside[i].sector;
        uint32_t size = outside[i].size;
        assert_int_equal(request(VIRTIO_BLK_T_OUT, sector, READABLE(HIGH_ADDRESS, size)),
                         VIRTIO_BLK_S_IOERR);
        assert_int_equal(request(VIRTIO_BLK_T_IN, sector, WRITABLE(HIGH_ADDRESS, size)),
                         VIRTIO_BLK_S_IOERR);
        assert_int_equal(used.len, 1);
    }
    assert_file_is_as_modelled();
}

TEST(data_must_go_the_way_that_the_request_says)
{
    start(true);
    assert_int_equal(request(VIRTIO_BLK_T_IN, 0, READABLE(HIGH_ADDRESS, 512)), VIRTIO_BLK_S_IOERR);
    assert_int_equal(request(VIRTIO_BLK_T_OUT, 0, WRITABLE(HIGH_ADDRESS, 512)), VIRTIO_BLK_S_IOERR);
    assert_memory_equal(ram_at(HIGH_ADDRESS), (uint8_t[512]){0}, 512);
    assert_file_is_as_modelled();
}

TEST(a_read_only_disk_says_so_and_is_not_written)
{
    start(false);
    assert_true(register_read(&block.device, VIRTIO_MMIO_DEVICE_FEATURES) & 1u << VIRTIO_BLK_F_RO);
    assert_int_equal(request(VIRTIO_BLK_T_OUT, 0, READABLE(HIGH_ADDRESS, 512)), VIRTIO_BLK_S_IOERR);
    assert_file_is_as_modelled();
}

TEST(other_requests_are_unsupported)
{
    static const uint32_t types[] = {VIRTIO_BLK_T_FLUSH, VIRTIO_BLK_T_GET_ID, VIRTIO_BLK_T_DISCARD,
                                     VIRTIO_BLK_T_OUT | 1u << 31};
    start(true);
    for (size_t i = 0; i < COUNT(types); i++)
        assert_int_equal(request(types[i], 0, WRITABLE(HIGH_ADDRESS, 20)), VIRTIO_BLK_S_UNSUPP);
}

TEST(a_file_that_has_shrunk_gives_an_error)
{
    start(false);
    assert_int_equal(ftruncate(block.file, 700), 0);
    assert_int_equal(request(VIRTIO_BLK_T_IN, 0, WRITABLE(HIGH_ADDRESS, 1024)), VIRTIO_BLK_S_IOERR);
    assert_true(ram_changes_are_marked());
}

TEST(a_request_without_a_header_or_a_status_breaks_the_device)
{
    const struct vring_desc chains[][2] = {
        {READABLE(HEADER_ADDRESS, HEADER.len - 1), STATUS},
        {HEADER, READABLE(STATUS_ADDRESS, 1)},
        {HEADER, WRITABLE(STATUS_ADDRESS, 0)},
    };
    for (size_t i = 0; i < COUNT(chains); i++) {
        start(true);
        assert_int_equal(submit(VIRTIO_BLK_T_IN, 0, chains[i], 2), -1);
        assert_true(device_is_broken(&block.device));
    }
}

TEST(one_kick_serves_a_full_ring)
{
    start(false);
    assert_int_equal(request(VIRTIO_BLK_T_IN, 0, WRITABLE(HIGH_ADDRESS, 512)), VIRTIO_BLK_S_OK);
    for (unsigned i = 0; i < VIRTQ_MAX_SIZE; i++)
        ring_offer_head(&ring, 0);
    driver_kick(&block.device);
    for (unsigned i = 0; i < VIRTQ_MAX_SIZE; i++)
        assert_true(ring_collect(&ring, &used) && used.len == 513);
}
