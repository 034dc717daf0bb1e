/* What a stored guest is, and how to tell that its files are whole. docs/snapshots.md has the
 * layout. */
#ifndef MAYFLY_LIB_MANIFEST_H
#define MAYFLY_LIB_MANIFEST_H

#include "accel.h"
#include "monitor.h"
#include "wire.h"

#define MANIFEST_MAX 1024

enum part {
    PART_MEMORY,
    PART_DISK,
    PART_IMAGE,
    PART_COUNT
};

struct manifest {
    struct shape shape;
    uint64_t epoch;
    uint64_t inputs; /* a template's: the sum of all that went into it */
    char processor[PROCESSOR_NAME_MAX];
    struct part_seal {
        uint64_t size;  /* 0 if there is no such part */
        uint64_t stamp; /* of the very file that was summed */
        uint64_t checksum;
    } parts[PART_COUNT];
};

void manifest_encode(const struct manifest *manifest, struct byte_queue *out);
int manifest_decode(const uint8_t *data, size_t size, struct manifest *manifest);

#endif
