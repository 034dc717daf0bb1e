/* The two disks that a guest can have. Each function returns a descriptor or a negative errno. */
#ifndef MAYFLY_LIB_DISKS_H
#define MAYFLY_LIB_DISKS_H

#include <stdint.h>

int disk_open_image(const char *name);

/* An empty ext4 file system in a sparse, nameless file. */
int disk_make_scratch(uint64_t size);

#endif
