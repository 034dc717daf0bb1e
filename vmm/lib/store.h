/*
 * A guest on disk, whether a template or a saved snapshot: a directory with a manifest and the
 * files that it vouches for. It appears, is replaced and disappears in one step.
 */
#ifndef MAYFLY_LIB_STORE_H
#define MAYFLY_LIB_STORE_H

#include "manifest.h"

struct stored {
    struct manifest manifest;
    int parts[PART_COUNT]; /* -1 where there is none */
};

#define STORED_NOTHING ((struct stored){.parts = {-1, -1, -1}})

/* Opens the parts for reading. Its messages speak of the stored guest as "it". */
int store_open(const char *path, struct stored *stored);
void store_close(struct stored *stored);

/* Seals the parts, which must not change again, and makes them `path`. */
int store_publish(const char *path, struct stored *stored);

int store_remove(const char *path);

/* Of the stored guests in `directory`, removes all but the `kept` newest. */
void store_prune(const char *directory, size_t kept);

#endif
