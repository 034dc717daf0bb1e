/* A virtio-mmio driver that hides nothing, so that a guest can get any one step of it wrong. */
#ifndef MAYFLY_GUESTS_VIRTIO_H
#define MAYFLY_GUESTS_VIRTIO_H

#include <linux/virtio_config.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>

#include "machine.h"

/* A device is known by its address. */
#define VSOCK          (SERIAL_ADDRESS + 0x1000)
#define READ_ONLY_DISK (SERIAL_ADDRESS + 0x2000)
#define DISK           (SERIAL_ADDRESS + 0x3000)

#define MMIO(device, name) REGISTER(uint32_t, (device) + VIRTIO_MMIO_##name)

#define LARGEST_QUEUE 256
#define NEXT          VRING_DESC_F_NEXT
#define WRITE         VRING_DESC_F_WRITE

/* It has room for the largest queue, whatever size the device is told. */
struct queue {
    _Alignas(16) volatile struct vring_desc descriptors[LARGEST_QUEUE];
    volatile struct {
        uint16_t flags, index, heads[LARGEST_QUEUE];
    } available;
    volatile struct {
        uint16_t flags, index;
        struct vring_used_elem entries[LARGEST_QUEUE];
    } used;
    uint64_t device;
    uint16_t size;
};

/* What a device is told of a queue. */
struct placement {
    uint32_t size;
    uint64_t descriptors, available, used;
};

/* The steps of starting a device, in order. The first begins with a reset. */
void negotiate(uint64_t device);
struct placement empty_queue(struct queue *queue, uint64_t device, uint16_t size);
void place_queue(uint64_t device, uint32_t index, struct placement placement);
void set_driver_ok(uint64_t device);

bool needs_reset(uint64_t device);

/* The descriptor's `next` is the one after it. */
void describe(struct queue *queue, uint16_t index, const volatile void *data, uint32_t size,
              uint16_t flags);
void offer(struct queue *queue, uint16_t head);

/* The monitor serves a kick before the guest's next instruction. */
void kick(const struct queue *queue);

#endif
