/* Guest RAM, and the only way from a guest's address to a host's pointer. */
#ifndef MAYFLY_VIRTIO_MEMORY_H
#define MAYFLY_VIRTIO_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#define GUEST_PAGE_SIZE 4096u
#define GUEST_REGIONS   2

/* RAM that is contiguous for the guest. An unused region has size 0. */
struct guest_region {
    uint64_t address; /* as the guest sees it */
    uint64_t size;
    uint64_t offset; /* into the host's mapping */
};

struct guest_memory {
    uint8_t *host; /* one mapping that holds the regions back to back */
    uint64_t size;
    struct guest_region regions[GUEST_REGIONS];

    /*
     * A bit for each page of the mapping that a snapshot must save. KVM logs the guest's writes
     * but not ours, so whoever writes through a translated pointer marks it here.
     */
    uint64_t *written;
};

/* Returns NULL unless all `size` bytes from `address` lie in one region. */
void *guest_translate(const struct guest_memory *memory, uint64_t address, uint64_t size);

/* Takes a range that guest_translate() has passed. Safe from any thread. */
void guest_mark_written(const struct guest_memory *memory, const void *host, size_t size);

/* Translates and marks in one step. */
void *guest_translate_to_write(const struct guest_memory *memory, uint64_t address, uint64_t size);

#endif
