/* Snapshots, disks and images: large, often sparse, and nameless until they are whole. */
#ifndef MAYFLY_LIB_BIG_FILES_H
#define MAYFLY_LIB_BIG_FILES_H

#include <stdint.h>

/* Each returns a descriptor or a negative errno. A nameless file vanishes however we die. */
int file_nameless(const char *directory);
int file_nameless_copy(int source, const char *directory);
int file_reopen_read_only(int file);

/* Makes `name` another name of the file, or failing that a copy. */
int file_give_name(int file, int directory, const char *name);

/* The same for a hole as for zeros, so that copying a file does not change it. */
int file_checksum(int file, uint64_t *checksum);

uint64_t checksum_of(const void *data, uint64_t size);

#endif
