/*
 * The snapshot format, version 1:
 *
 *   snapshot_header | arch_vcpu_state, for each vCPU | padding | the extents' pages
 *
 * The padding is to the largest page that a host may have. Whatever follows the last page is the
 * library's. Saved snapshots are in this format, so any change to it needs a new version, and the
 * old one must still load.
 */
#ifndef MAYFLY_MONITOR_SNAPSHOT_FILE_H
#define MAYFLY_MONITOR_SNAPSHOT_FILE_H

#include "arch_types.h"
#include "bus.h"
#include "extents.h"

#define SNAPSHOT_MAGIC   "mayflyVM"
#define SNAPSHOT_VERSION 1

/* A snapshot fits only a machine of the same shape. */
struct snapshot_shape {
    uint64_t memory_bytes;
    uint32_t cpus;
    uint32_t devices;
};

struct snapshot_header {
    char magic[8];
    uint32_t version;
    uint32_t processor; /* as ELF numbers them */
    struct working_set working_set;
    struct snapshot_shape shape;
    uint32_t whole; /* otherwise it has only the pages changed since a whole one */
    uint32_t vsock_calls;
    uint32_t serial_line_control;
    uint32_t reserved;
    struct virtio_state devices[BUS_MAX_SLOTS];
    struct arch_vm_state vm;
    struct extents extents;
};

_Static_assert(offsetof(struct snapshot_header, working_set) == WORKING_SET_OFFSET,
               "for the library");

uint64_t snapshot_vcpu_offset(unsigned index);
uint64_t snapshot_pages_offset(unsigned cpus);

/* Reads a header, and checks that it has this shape and that the file has all of its pages. */
int snapshot_read_header(int file, struct snapshot_shape shape, bool whole,
                         struct snapshot_header *header);

#endif
