/* A small and sound arm64 kernel Image, for its test and its fuzz target to damage. */
#ifndef MAYFLY_TESTS_SAMPLE_IMAGE_H
#define MAYFLY_TESTS_SAMPLE_IMAGE_H

#include "../unit/driver.h"
#include "../unit/fixtures.h"

#define IMAGE_BASE  (2u << 20)
#define TEXT_OFFSET 0x1000u
#define IMAGE_SIZE  0x3000u

struct image {
    uint64_t code, text_offset, image_size, flags, reserved[2], file_size;
    char magic[4];
    uint32_t pe_offset;
    uint8_t contents[128];
};

static inline struct image sample_image(void)
{
    struct image image = {
        .text_offset = TEXT_OFFSET,
        .image_size = IMAGE_SIZE,
        .flags = 0xa,
        .file_size = sizeof(image),
        .magic = {'A', 'R', 'M', 0x64},
    };
    pattern_fill(image.contents, sizeof(image.contents), 0);
    return image;
}

/* The tests' RAM, moved up to where a kernel goes: ram_at(0) is then the guest's IMAGE_BASE. */
static inline struct guest_memory ram_at_image_base(void)
{
    ram_reset();
    struct guest_memory moved = ram;
    moved.regions[0].address = IMAGE_BASE;
    return moved;
}

#endif
