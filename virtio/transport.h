/*
 * The virtio MMIO transport, version 2 (virtio 1.2, section 4.2).
 *
 * A device embeds a virtio_device as its first member. Nothing here locks: the caller lets one
 * thread into a device at a time. Requests finish before the call that started them returns, so
 * none is ever in flight across a reset or a snapshot.
 */
#ifndef MAYFLY_VIRTIO_TRANSPORT_H
#define MAYFLY_VIRTIO_TRANSPORT_H

#include "queue.h"

#define VIRTIO_MAX_QUEUES  3
#define VIRTIO_CONFIG_SIZE 16

struct virtio_device;

struct virtio_kind {
    uint32_t id;
    unsigned queue_count;
    void (*notify)(struct virtio_device *device); /* the guest has added to some queue */
    void (*stop)(struct virtio_device *device);   /* it was reset or broken; may be NULL */
};

/* The layout of this and of virtio_state is part of the snapshot format. */
struct virtio_registers {
    uint64_t driver_features;
    uint32_t device_features_select;
    uint32_t driver_features_select;
    uint32_t queue_select;
    uint32_t status;
    uint32_t interrupt_status;
    uint32_t reserved;
};

struct virtio_state {
    struct virtio_registers registers;
    struct virtq_state queues[VIRTIO_MAX_QUEUES];
};

struct virtio_device {
    const struct virtio_kind *kind;
    const struct guest_memory *memory;
    uint64_t features; /* the device's own; VERSION_1 is added for it */
    uint8_t config[VIRTIO_CONFIG_SIZE];

    struct virtio_registers registers;
    struct virtq queues[VIRTIO_MAX_QUEUES];
    bool interrupt_due;
};

/* --- For the monitor --- */

void virtio_read(struct virtio_device *device, uint64_t offset, void *data, size_t size);
void virtio_write(struct virtio_device *device, uint64_t offset, const void *data, size_t size);

/* Ask after every call into a device. True means: send the guest one interrupt. */
bool virtio_take_interrupt(struct virtio_device *device);

void virtio_save(const struct virtio_device *device, struct virtio_state *state);

/* Checks saved state as it would a guest's writes. Returns false if it cannot be used. */
bool virtio_restore(struct virtio_device *device, const struct virtio_state *state);

/* --- For devices --- */

/* Gets the next request, if the device is running. A malformed one breaks the device. */
bool virtio_pop(struct virtio_device *device, unsigned queue, struct virtq_chain *chain);

/* Stops serving a guest that broke the protocol, until it resets the device (2.1.2). */
void virtio_break(struct virtio_device *device);

#endif
