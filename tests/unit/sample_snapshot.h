/* A sound snapshot header, for its test and its fuzz target to damage. */
#ifndef MAYFLY_TESTS_SAMPLE_SNAPSHOT_H
#define MAYFLY_TESTS_SAMPLE_SNAPSHOT_H

#include "driver.h"
#include "vmm/monitor/snapshot_file.h"

#define SAMPLE_SHAPE ((struct snapshot_shape){2 * REGION_SIZE, 2, 2})
#define SAMPLE_PAGES 3u

static inline struct snapshot_header sample_snapshot(void)
{
    return (struct snapshot_header){
        .magic = "mayflyVM",
        .version = 1,
        .processor = ARCH_ELF_MACHINE,
        .shape = SAMPLE_SHAPE,
        .whole = true,
        .extents = {.count = 2, .runs = {{0, 1}, {2 * REGION_SIZE / GUEST_PAGE_SIZE - 2, 2}}},
    };
}

static inline uint64_t sample_snapshot_size(void)
{
    return snapshot_pages_offset(SAMPLE_SHAPE.cpus) + SAMPLE_PAGES * GUEST_PAGE_SIZE;
}

#endif
