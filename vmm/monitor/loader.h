/* Copies a kernel and an initramfs into guest RAM. Addresses are the guest's. */
#ifndef MAYFLY_MONITOR_LOADER_H
#define MAYFLY_MONITOR_LOADER_H

#include "memory.h"

/* Takes an uncompressed kernel: ELF on x86-64, an Image on arm64. `end` is the address above it. */
int load_kernel(const struct guest_memory *memory, int file, uint64_t *entry, uint64_t *end);

/* Puts the file at the top of low RAM, and no lower than `floor`. */
int load_initramfs(const struct guest_memory *memory, int file, uint64_t floor, uint64_t *address,
                   uint64_t *size);

#endif
