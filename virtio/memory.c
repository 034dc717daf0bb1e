/* Translates guest addresses, and records which pages the monitor writes. */
#include "memory.h"

void *guest_translate(const struct guest_memory *memory, uint64_t address, uint64_t size)
{
    for (int i = 0; i < GUEST_REGIONS; i++) {
        const struct guest_region *region = &memory->regions[i];
        if (address < region->address)
            continue;
        /* Only subtractions that cannot wrap: address + size is never computed. */
        uint64_t start = address - region->address;
        if (start < region->size && size <= region->size - start)
            return memory->host + region->offset + start;
    }
    return NULL;
}

void guest_mark_written(const struct guest_memory *memory, const void *host, size_t size)
{
    if (size == 0)
        return;
    size_t start = (size_t)((const uint8_t *)host - memory->host);
    size_t last = (start + size - 1) / GUEST_PAGE_SIZE;

    /* Translation has checked the range. With the second test, this is safe even on its own. */
    size_t pages = memory->size / GUEST_PAGE_SIZE;
    for (size_t page = start / GUEST_PAGE_SIZE; page <= last && page < pages; page++)
        __atomic_fetch_or(&memory->written[page / 64], UINT64_C(1) << page % 64, __ATOMIC_RELAXED);
}

void *guest_translate_to_write(const struct guest_memory *memory, uint64_t address, uint64_t size)
{
    void *host = guest_translate(memory, address, size);
    if (host)
        guest_mark_written(memory, host, size);
    return host;
}
