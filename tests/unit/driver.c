/* Plays the guest's side of virtio. */
#include "driver.h"

#include <assert.h>
#include <string.h>

#define RAM_SIZE (2 * REGION_SIZE)

static _Alignas(16) uint8_t mapping[RAM_SIZE];
static uint8_t as_the_guest_wrote[RAM_SIZE];
static uint64_t written[RAM_SIZE / GUEST_PAGE_SIZE / 64];

const struct guest_memory ram = {
    .host = mapping,
    .size = RAM_SIZE,
    .regions = {{0, REGION_SIZE, 0}, {HIGH_ADDRESS, REGION_SIZE, REGION_SIZE}},
    .written = written,
};

void ram_reset(void)
{
    memset(mapping, 0, sizeof(mapping));
    memset(as_the_guest_wrote, 0, sizeof(as_the_guest_wrote));
    memset(written, 0, sizeof(written));
}

bool ram_holds(uint64_t address, uint64_t size)
{
    uint64_t limit = (address < HIGH_ADDRESS ? 0 : HIGH_ADDRESS) + REGION_SIZE;
    return address < limit && (unsigned __int128)address + size <= limit;
}

static size_t offset_of(uint64_t address)
{
    assert(ram_holds(address, 0));
    return address < HIGH_ADDRESS ? address : address - HIGH_ADDRESS + REGION_SIZE;
}

const uint8_t *ram_at(uint64_t address)
{
    return mapping + offset_of(address);
}

void ram_put(uint64_t address, const void *data, size_t size)
{
    assert(ram_holds(address, size));
    memcpy(mapping + offset_of(address), data, size);
    memcpy(as_the_guest_wrote + offset_of(address), data, size);
}

static bool is_marked(size_t offset)
{
    size_t page = offset / GUEST_PAGE_SIZE;
    return written[page / 64] >> page % 64 & 1;
}

bool ram_is_marked(uint64_t address)
{
    return is_marked(offset_of(address));
}

bool ram_changes_are_marked(void)
{
    for (size_t at = 0; at < RAM_SIZE; at += GUEST_PAGE_SIZE) {
        if (!is_marked(at) && memcmp(mapping + at, as_the_guest_wrote + at, GUEST_PAGE_SIZE) != 0)
            return false;
    }
    return true;
}

struct ring ring_make(unsigned index, uint16_t size)
{
    static const uint8_t zeros[3 * GUEST_PAGE_SIZE];
    uint64_t base = index * sizeof(zeros);
    ram_put(base, zeros, sizeof(zeros));
    return (struct ring){.place = {base, base + GUEST_PAGE_SIZE, base + 2 * GUEST_PAGE_SIZE, size}};
}

void ring_set_descriptor(const struct ring *ring, uint16_t index, struct vring_desc descriptor)
{
    ram_put(ring->place.descriptors_address + index * sizeof(descriptor), &descriptor,
            sizeof(descriptor));
}

void ring_offer_head(struct ring *ring, uint16_t head)
{
    uint64_t available = ring->place.available_address;
    size_t slot = ring->offered++ % ring->place.size;
    ram_put(available + offsetof(struct vring_avail, ring) + slot * sizeof(head), &head,
            sizeof(head));
    ram_put(available + offsetof(struct vring_avail, idx), &ring->offered, sizeof(ring->offered));
}

uint16_t ring_offer(struct ring *ring, const struct vring_desc *chain, unsigned count)
{
    uint16_t head = ring->next_descriptor;
    for (unsigned i = 0; i < count; i++) {
        struct vring_desc descriptor = chain[i];
        uint16_t index = ring->next_descriptor;
        descriptor.next = ring->next_descriptor = (index + 1) % ring->place.size;
        descriptor.flags |= i + 1 < count ? VRING_DESC_F_NEXT : 0;
        ring_set_descriptor(ring, index, descriptor);
    }
    ring_offer_head(ring, head);
    return head;
}

bool ring_collect(struct ring *ring, struct vring_used_elem *used)
{
    const struct vring_used *shared = (const void *)ram_at(ring->place.used_address);
    if (shared->idx == ring->collected)
        return false;
    *used = shared->ring[ring->collected++ % ring->place.size];
    return true;
}

uint32_t register_read(struct virtio_device *device, uint64_t offset)
{
    uint32_t value;
    virtio_read(device, offset, &value, sizeof(value));
    return value;
}

void register_write(struct virtio_device *device, uint64_t offset, uint32_t value)
{
    virtio_write(device, offset, &value, sizeof(value));
}

static void add_status(struct virtio_device *device, uint32_t bits)
{
    register_write(device, VIRTIO_MMIO_STATUS, register_read(device, VIRTIO_MMIO_STATUS) | bits);
}

void driver_negotiate(struct virtio_device *device, uint64_t features)
{
    register_write(device, VIRTIO_MMIO_STATUS, 0);
    add_status(device, VIRTIO_CONFIG_S_ACKNOWLEDGE);
    add_status(device, VIRTIO_CONFIG_S_DRIVER);
    for (uint32_t half = 0; half < 2; half++) {
        register_write(device, VIRTIO_MMIO_DRIVER_FEATURES_SEL, half);
        register_write(device, VIRTIO_MMIO_DRIVER_FEATURES, features >> 32 * half);
    }
    add_status(device, VIRTIO_CONFIG_S_FEATURES_OK);
}

static void write_address(struct virtio_device *device, uint64_t low_register, uint64_t address)
{
    register_write(device, low_register, address);
    register_write(device, low_register + 4, address >> 32);
}

void driver_add_queue(struct virtio_device *device, unsigned index, const struct ring *ring)
{
    register_write(device, VIRTIO_MMIO_QUEUE_SEL, index);
    register_write(device, VIRTIO_MMIO_QUEUE_NUM, ring->place.size);
    write_address(device, VIRTIO_MMIO_QUEUE_DESC_LOW, ring->place.descriptors_address);
    write_address(device, VIRTIO_MMIO_QUEUE_AVAIL_LOW, ring->place.available_address);
    write_address(device, VIRTIO_MMIO_QUEUE_USED_LOW, ring->place.used_address);
    register_write(device, VIRTIO_MMIO_QUEUE_READY, 1);
}

void driver_finish(struct virtio_device *device)
{
    add_status(device, VIRTIO_CONFIG_S_DRIVER_OK);
}

void driver_start(struct virtio_device *device, struct ring *rings, uint16_t size)
{
    driver_negotiate(device, FEATURE_VERSION_1);
    for (unsigned i = 0; i < device->kind->queue_count; i++) {
        rings[i] = ring_make(i, size);
        driver_add_queue(device, i, &rings[i]);
    }
    driver_finish(device);
}

void driver_kick(struct virtio_device *device)
{
    register_write(device, VIRTIO_MMIO_QUEUE_NOTIFY, 0);
}

bool device_is_broken(struct virtio_device *device)
{
    return register_read(device, VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}
