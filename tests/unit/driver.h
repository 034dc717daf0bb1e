/*
 * A guest's RAM and its virtio driver, for unit tests and fuzz targets. The layouts here come from
 * Linux's headers, and not from the code under test.
 */
#ifndef MAYFLY_TESTS_DRIVER_H
#define MAYFLY_TESTS_DRIVER_H

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>

#include "virtio/transport.h"

/* Two regions with a hole between them. The rings lie below DATA_ADDRESS. */
#define REGION_SIZE  (512u << 10)
#define HIGH_ADDRESS (UINT64_C(4) << 30)
#define DATA_ADDRESS (64u << 10)

extern const struct guest_memory ram;

/* Zeroes it, and its record of written pages. */
void ram_reset(void);

/* Whether a range lies in one region, by 128-bit arithmetic. */
bool ram_holds(uint64_t address, uint64_t size);

const uint8_t *ram_at(uint64_t address);

/* Writes as the guest. */
void ram_put(uint64_t address, const void *data, size_t size);

bool ram_is_marked(uint64_t address);

/* Whether every page that anyone but the guest has changed is marked as written. */
bool ram_changes_are_marked(void);

struct ring {
    struct virtq_state place;
    uint16_t next_descriptor;
    uint16_t offered;
    uint16_t collected;
};

#define READABLE(address, size) ((struct vring_desc){address, size, 0, 0})
#define WRITABLE(address, size) ((struct vring_desc){address, size, VRING_DESC_F_WRITE, 0})

/* Empty rings for a device's queue number `index`. */
struct ring ring_make(unsigned index, uint16_t size);

void ring_set_descriptor(const struct ring *ring, uint16_t index, struct vring_desc descriptor);
void ring_offer_head(struct ring *ring, uint16_t head);

/* Links descriptors into a chain, offers it, and returns its head. */
uint16_t ring_offer(struct ring *ring, const struct vring_desc *chain, unsigned count);

/* Takes the next chain that the device has finished with, if there is one. */
bool ring_collect(struct ring *ring, struct vring_used_elem *used);

uint32_t register_read(struct virtio_device *device, uint64_t offset);
void register_write(struct virtio_device *device, uint64_t offset, uint32_t value);

/* A driver's start, in its stages: reset and features, each queue, and DRIVER_OK. */
void driver_negotiate(struct virtio_device *device, uint64_t features);
void driver_add_queue(struct virtio_device *device, unsigned index, const struct ring *ring);
void driver_finish(struct virtio_device *device);

/* All three, with a new ring of `size` for each of the device's queues. */
void driver_start(struct virtio_device *device, struct ring *rings, uint16_t size);

void driver_kick(struct virtio_device *device);
bool device_is_broken(struct virtio_device *device);

#define FEATURE_VERSION_1 (UINT64_C(1) << VIRTIO_F_VERSION_1)

#endif
