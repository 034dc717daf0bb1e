/* Reads tar archives and directories into a tree. */
#ifndef MAYFLY_IMAGE_LAYER_H
#define MAYFLY_IMAGE_LAYER_H

#include <archive.h>

#include "tree.h"

enum layer_kind {
    PLAIN_FILES,     /* every name is a file's name */
    CONTAINER_LAYER, /* names that begin with ".wh." are whiteouts */
};

/* Adds a tar archive, compressed or not, as a new layer. `fd` may be a pipe. */
int layer_add_archive(struct tree *tree, int fd, enum layer_kind kind);

/* Adds a directory of the host's, without what is mounted below it and without `excluded`. */
int layer_add_directory(struct tree *tree, const char *directory, int excluded);

/* Starts to read `fd` through any decompressor that it needs, in a format that `support` adds. */
int reader_open(int fd, int (*support)(struct archive *), struct archive **reader);
void reader_free(struct archive **reader);

/* Fails with the reader's own message. */
int reader_failure(struct archive *reader);

#endif
