/*
 * Any access to the MMIO registers, in any order. What was checked must stay frozen until a reset,
 * and every state that a guest can reach must survive a snapshot.
 */
#include "input.h"

#define QUEUES 2

static struct virtio_device device;

static void complete_all(struct virtio_device *notified)
{
    uint32_t status = notified->registers.status;
    assert((status & VIRTIO_CONFIG_S_FEATURES_OK) && (status & VIRTIO_CONFIG_S_DRIVER_OK));
    assert(!(status & (VIRTIO_CONFIG_S_NEEDS_RESET | VIRTIO_CONFIG_S_FAILED)));
    struct virtq_chain chain;
    for (unsigned queue = 0; queue < QUEUES; queue++) {
        for (unsigned i = 0; i < VIRTQ_MAX_SIZE && virtio_pop(notified, queue, &chain); i++)
            virtq_push(&notified->queues[queue], &chain, 0);
    }
}

static struct virtio_device new_device(void)
{
    static const struct virtio_kind kind = {1, QUEUES, complete_all, NULL};
    return (struct virtio_device){.kind = &kind, .memory = &ram, .features = 1};
}

static void check_frozen(const struct virtio_state *before)
{
    if (device.registers.status == 0)
        return;
    assert(!(before->registers.status & ~device.registers.status));
    if (before->registers.status & VIRTIO_CONFIG_S_FEATURES_OK)
        assert(device.registers.driver_features == before->registers.driver_features);
    for (unsigned i = 0; i < QUEUES; i++) {
        assert(!before->queues[i].ready ||
               memcmp(&before->queues[i], &device.queues[i].state,
                      offsetof(struct virtq_state, next_available)) == 0);
    }
}

/* The buffer is of the access's exact size, so that ASan sees a step outside it. */
static void access_register(bool is_write)
{
    uint64_t offset = take_usually(take_below((VIRTIO_MMIO_CONFIG + 32) / 4) * 4);
    size_t size = take_rarely() ? 1 + take_below(8) : sizeof(uint32_t);
    uint64_t value = take_usually(take_below(16));
    void *data = memcpy(malloc(size), &value, size);
    struct virtio_state before, after;
    virtio_save(&device, &before);
    if (is_write) {
        virtio_write(&device, offset, data, size);
        check_frozen(&before);
    } else {
        virtio_read(&device, offset, data, size);
        virtio_save(&device, &after);
        assert(memcmp(&before, &after, sizeof(before)) == 0);
    }
    free(data);
}

static void save_and_restore(void)
{
    struct virtio_state saved, again;
    virtio_save(&device, &saved);
    device = new_device();
    assert(virtio_restore(&device, &saved));
    virtio_save(&device, &again);
    assert(memcmp(&saved, &again, sizeof(saved)) == 0);
}

static void add_queue(struct ring *rings)
{
    unsigned index = take_below(QUEUES);
    struct ring elsewhere = rings[index] = ring_make(index, VIRTQ_MAX_SIZE);
    take_place(&elsewhere.place);
    driver_add_queue(&device, take_usually(index), &elsewhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    ram_reset();
    device = new_device();
    struct ring rings[QUEUES] = {ring_make(0, VIRTQ_MAX_SIZE), ring_make(1, VIRTQ_MAX_SIZE)};
    while (input_left()) {
        switch (take_below(10)) {
        case 0:
            driver_negotiate(&device, take_usually(FEATURE_VERSION_1));
            break;
        case 1:
            add_queue(rings);
            break;
        case 2:
            driver_finish(&device);
            break;
        case 3:
            take_ring_mischief(&TAKE_ONE_OF(rings));
            driver_kick(&device);
            break;
        case 4:
            save_and_restore();
            break;
        default:
            access_register(take_below(3));
        }
        assert(!virtio_take_interrupt(&device) || device.registers.interrupt_status);
    }
    assert(ram_changes_are_marked());
    return 0;
}
