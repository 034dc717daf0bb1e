/* Structures that begin with their own size, from callers older or newer than this library. */
#ifndef MAYFLY_LIB_SIZED_H
#define MAYFLY_LIB_SIZED_H

#include <stddef.h>

/* Copies `theirs`, which may be NULL, and zeroes the fields that it lacks. */
int read_sized(void *ours, size_t our_size, const void *theirs, const char *type);

#endif
