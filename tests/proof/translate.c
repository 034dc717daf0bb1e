/*
 * For every address and size, guest_translate() gives NULL or a range that lies in one region.
 *
 * Eva tracks each variable's range, and not how two are related. So it takes the sizes that could
 * fit one at a time, and for that the regions must be small.
 */
#define LOW_SIZE  UINT64_C(1024)
#define HIGH_SIZE UINT64_C(512)

#include "machine.h"

static void check_size(uint64_t size)
{
    uint8_t *host = guest_translate(&ram, anything, size);
    if (!host)
        return;
    size_t start = host - mapping;
    uint64_t region_end = start < LOW_SIZE ? LOW_SIZE : RAM_SIZE;
    check(start < region_end);
    check(size <= region_end - start);
}

int main(void)
{
    uint64_t too_large = anything;
    if (too_large > LOW_SIZE)
        check_size(too_large);

    //@ loop unroll LOW_SIZE + 1;
    for (uint64_t size = 0; size <= LOW_SIZE; size++)
        check_size(size);
    return 0;
}
