/* Starts virtio devices and feeds their queues. */
#include "virtio.h"

void negotiate(uint64_t device)
{
    const uint32_t found = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER;
    MMIO(device, STATUS) = 0;
    MMIO(device, STATUS) = found;
    MMIO(device, DRIVER_FEATURES_SEL) = 1;
    MMIO(device, DRIVER_FEATURES) = 1u << (VIRTIO_F_VERSION_1 - 32);
    MMIO(device, STATUS) = found | VIRTIO_CONFIG_S_FEATURES_OK;
}

struct placement empty_queue(struct queue *queue, uint64_t device, uint16_t size)
{
    queue->device = device;
    queue->size = size;
    queue->available.index = 0;
    queue->used.index = 0;
    return (struct placement){size, address_of(queue->descriptors), address_of(&queue->available),
                              address_of(&queue->used)};
}

void place_queue(uint64_t device, uint32_t index, struct placement placement)
{
    MMIO(device, QUEUE_SEL) = index;
    MMIO(device, QUEUE_NUM) = placement.size;
    MMIO(device, QUEUE_DESC_LOW) = placement.descriptors;
    MMIO(device, QUEUE_DESC_HIGH) = placement.descriptors >> 32;
    MMIO(device, QUEUE_AVAIL_LOW) = placement.available;
    MMIO(device, QUEUE_AVAIL_HIGH) = placement.available >> 32;
    MMIO(device, QUEUE_USED_LOW) = placement.used;
    MMIO(device, QUEUE_USED_HIGH) = placement.used >> 32;
    MMIO(device, QUEUE_READY) = 1;
}

void set_driver_ok(uint64_t device)
{
    barrier();
    MMIO(device, STATUS) |= VIRTIO_CONFIG_S_DRIVER_OK;
    barrier();
}

bool needs_reset(uint64_t device)
{
    return MMIO(device, STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}

void describe(struct queue *queue, uint16_t index, const volatile void *data, uint32_t size,
              uint16_t flags)
{
    queue->descriptors[index] = (struct vring_desc){address_of(data), size, flags, index + 1};
}

void offer(struct queue *queue, uint16_t head)
{
    queue->available.heads[queue->available.index % queue->size] = head;
    barrier();
    queue->available.index++;
}

void kick(const struct queue *queue)
{
    barrier();
    MMIO(queue->device, QUEUE_NOTIFY) = 0;
    barrier();
}
