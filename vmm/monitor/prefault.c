/* Both calls are newer than the oldest host. Where one fails, the guest's own faults do the work.
 */
#include "prefault.h"

#include <sys/mman.h>

#include "failure.h"

#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */

struct pre_fault {
    uint64_t address, size, flags, padding[5];
};

#define PRE_FAULT_MEMORY _IOWR(KVMIO, 0xd5, struct pre_fault) /* Linux 6.11, on x86 */

void prefault_copies(const struct machine *machine, const struct extents *pages)
{
    for (const struct extent *run = pages->runs; run < pages->runs + pages->count; run++)
        madvise(machine->ram.guest.host + in_bytes(run->first), in_bytes(run->pages),
                MADV_POPULATE_WRITE);
}

void prefault_mappings(const struct machine *machine, const struct extents *pages)
{
    const struct guest_region *regions = machine->ram.guest.regions;
    for (const struct extent *run = pages->runs; run < pages->runs + pages->count; run++) {
        uint64_t offset = in_bytes(run->first);
        const struct guest_region *region = &regions[offset >= regions[1].offset];
        struct pre_fault range = {.address = region->address + (offset - region->offset),
                                  .size = in_bytes(run->pages)};
        if (kvm(machine->vcpus.each[0].fd, PRE_FAULT_MEMORY, &range) < 0)
            return;
    }
}
