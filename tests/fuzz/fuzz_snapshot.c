/*
 * A damaged snapshot. If its header is accepted, its pages lie in RAM and in the file; and if its
 * devices are accepted, they are safe to run.
 */
#include "../unit/sample_snapshot.h"
#include "../unit/vsock_guest.h"
#include "input.h"
#include "vmm/monitor/failure.h"

#define PAGES (2 * REGION_SIZE / GUEST_PAGE_SIZE)

static struct block block;
static struct ring block_ring;

static void take_header(struct snapshot_header *header)
{
    *header = sample_snapshot();
    guest_boot();
    virtio_save(&vsock.device, &header->devices[0]);
    driver_start(&block.device, &block_ring, VIRTQ_MAX_SIZE);
    virtio_save(&block.device, &header->devices[1]);

    for (unsigned left = take_below(take_rarely() ? 64 : 4); left > 0; left--) {
        unsigned part = take_below(10);
        if (part == 0)
            take_damage(header, offsetof(struct snapshot_header, working_set.written.runs[8]));
        else if (part == 4)
            take_damage(&header->working_set.touched, offsetof(struct extents, runs[8]));
        else if (part == 5)
            take_damage(&header->shape, offsetof(struct snapshot_header, devices) -
                                            offsetof(struct snapshot_header, shape));
        else if (part == 1)
            take_damage(&header->extents, offsetof(struct extents, runs[8]));
        else if (part == 2)
            take_damage(header, sizeof(*header));
        else if (part == 3)
            take_place(&header->devices[take_below(2)].queues[take_below(2)]);
        else
            take_damage(header->devices, 2 * sizeof(header->devices[0]));
    }
}

static void check_pages(const struct extents *extents, uint64_t file_size)
{
    uint64_t bitmap[PAGES / 64] = {0}, total = 0;
    extents_add_to_bitmap(extents, bitmap);
    for (size_t i = 0; i < COUNT(bitmap); i++)
        total += __builtin_popcountll(bitmap[i]);
    assert(total == extents_total_pages(extents));
    assert(snapshot_pages_offset(SAMPLE_SHAPE.cpus) + total * GUEST_PAGE_SIZE <= file_size);

    static struct extents again;
    extents_from_bitmap(&again, bitmap, PAGES, 0);
    assert(extents_valid(&again, PAGES) && extents_total_pages(&again) == total);
}

static void run_device(struct virtio_device *device, const struct virtio_state *state,
                       struct ring *ring)
{
    if (!virtio_restore(device, state))
        return;
    for (unsigned left = take_below(4); left > 0; left--)
        take_ring_mischief(ring);
    register_read(device, VIRTIO_MMIO_QUEUE_READY);
    register_read(device, VIRTIO_MMIO_DEVICE_FEATURES);
    register_write(device, VIRTIO_MMIO_QUEUE_READY, 1);
    driver_kick(device);
    virtio_take_interrupt(device);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct snapshot_header header;
    input_begin(data, size);
    vsock_renew();
    block_init(&block, &ram, file_holding(NULL, 0), 1 << 20, false);
    take_header(&header);

    int file = file_holding(&header, sizeof(header));
    uint64_t file_size = take_usually(sample_snapshot_size()) % (4 * REGION_SIZE);
    assert(ftruncate(file, file_size) == 0);
    int error = snapshot_read_header(file, SAMPLE_SHAPE, true, &header);
    if (error) {
        assert(error == -EBADMSG && strstr(failure_message(), "snapshot"));
    } else {
        check_pages(&header.extents, file_size);
        check_pages(&header.working_set.written, UINT64_MAX);
        check_pages(&header.working_set.touched, UINT64_MAX);
        run_device(&vsock.device, &header.devices[0], &vsock_rings[TRANSMIT_RING]);
        run_device(&block.device, &header.devices[1], &block_ring);
    }
    assert(ram_changes_are_marked());
    close(file);
    close(block.file);
    return 0;
}
