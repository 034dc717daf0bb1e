/* Finds the parts of a snapshot, and refuses one that would not fit the machine. */
#include "snapshot_file.h"

#include <string.h>

#include "failure.h"

uint64_t snapshot_vcpu_offset(unsigned index)
{
    return sizeof(struct snapshot_header) + index * sizeof(struct arch_vcpu_state);
}

uint64_t snapshot_pages_offset(unsigned cpus)
{
    const uint64_t page = ARCH_LARGEST_HOST_PAGE;
    return (snapshot_vcpu_offset(cpus) + page - 1) / page * page;
}

int snapshot_read_header(int file, struct snapshot_shape shape, bool whole,
                         struct snapshot_header *header)
{
    int error = read_at(file, header, sizeof(*header), 0, "the snapshot");
    if (error)
        return error;
    if (memcmp(header->magic, SNAPSHOT_MAGIC, sizeof(header->magic)) != 0 || header->version == 0)
        return fail(EBADMSG, "the snapshot is not one of mayfly's");
    if (header->version != SNAPSHOT_VERSION)
        return fail(EBADMSG, "the snapshot's format is %u, which is newer than this mayfly",
                    header->version);
    if (header->processor != ARCH_ELF_MACHINE || header->whole != whole ||
        memcmp(&header->shape, &shape, sizeof(shape)) != 0)
        return fail(EBADMSG, "the snapshot is of a different machine");
    uint64_t pages = shape.memory_bytes / GUEST_PAGE_SIZE;
    if (!extents_valid(&header->extents, pages) ||
        !extents_valid(&header->working_set.written, pages) ||
        !extents_valid(&header->working_set.touched, pages))
        return fail(EBADMSG, "the snapshot has pages outside the guest's memory");

    /* A page mapped past the end of the file would be a fault in the middle of a run. */
    char last;
    uint64_t end =
        snapshot_pages_offset(shape.cpus) + extents_total_pages(&header->extents) * GUEST_PAGE_SIZE;
    return read_at(file, &last, 1, end - 1, "the snapshot");
}
