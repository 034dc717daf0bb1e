/* Maps the guest's RAM and gives it to KVM. */
#include "ram.h"

#include <sys/mman.h>
#include <unistd.h>

#include "arch_types.h"
#include "extents.h"
#include "failure.h"

/* Wider than any request is long, so that one which ran off either end would find nothing. */
#define GUARD_SIZE (UINT64_C(32) << 20)

static void *map_anonymous(void *address, uint64_t size, int protection)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void *mapping = mmap(address, size, protection, flags, -1, 0);
    return mapping == MAP_FAILED ? NULL : mapping;
}

int ram_create(struct ram *ram, int vm, uint64_t size)
{
    ram->pages = size / GUEST_PAGE_SIZE;
    ram->page_ratio = getpagesize() / GUEST_PAGE_SIZE;
    uint64_t *bitmaps = map_anonymous(NULL, 2 * ram->pages / 8, PROT_READ | PROT_WRITE);
    uint8_t *guarded = map_anonymous(NULL, size + 2 * GUARD_SIZE, PROT_NONE);
    if (!bitmaps || !guarded || !map_anonymous(guarded + GUARD_SIZE, size, PROT_READ | PROT_WRITE))
        return fail_errno("cannot map the guest's memory");

    uint64_t low = size < LOW_RAM_LIMIT ? size : LOW_RAM_LIMIT;
    ram->scratch = bitmaps + ram->pages / 64;
    ram->guest = (struct guest_memory){
        .host = guarded + GUARD_SIZE,
        .size = size,
        .regions = {{LOW_RAM_ADDRESS, low, 0}, {HIGH_RAM_ADDRESS, size - low, low}},
        .written = bitmaps,
    };

    for (uint32_t slot = 0; slot < GUEST_REGIONS && ram->guest.regions[slot].size; slot++) {
        const struct guest_region *region = &ram->guest.regions[slot];
        struct kvm_userspace_memory_region description = {
            .slot = slot,
            .flags = KVM_MEM_LOG_DIRTY_PAGES,
            .guest_phys_addr = region->address,
            .memory_size = region->size,
            .userspace_addr = (uintptr_t)(ram->guest.host + region->offset),
        };
        int error = kvm(vm, KVM_SET_USER_MEMORY_REGION, &description);
        if (error)
            return error;
    }
    return 0;
}

/* KVM forgets what it has told us, so `written` is the only whole record. */
int ram_collect_writes(struct ram *ram, int vm)
{
    for (uint32_t slot = 0; slot < GUEST_REGIONS && ram->guest.regions[slot].size; slot++) {
        const struct guest_region *region = &ram->guest.regions[slot];
        uint64_t *bitmap = ram->scratch + region->offset / GUEST_PAGE_SIZE / 64;
        struct kvm_dirty_log log = {.slot = slot, .dirty_bitmap = bitmap};
        int error = kvm(vm, KVM_GET_DIRTY_LOG, &log);
        if (error)
            return error;
        bitmap_spread(bitmap, region->size / GUEST_PAGE_SIZE, ram->page_ratio);
    }
    for (uint64_t word = 0; word < ram->pages / 64; word++) {
        if (ram->scratch[word])
            ram->guest.written[word] |= ram->scratch[word];
    }
    bitmap_widen(ram->guest.written, ram->pages, ram->page_ratio);
    return 0;
}
