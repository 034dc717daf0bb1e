/* Reads tar archives and directories into a tree. */
#ifndef MAYFLY_IMAGE_LAYER_H
#define MAYFLY_IMAGE_LAYER_H

#include "tree.h"

enum layer_kind {
    PLAIN_FILES,     /* every name is a file's name */
    CONTAINER_LAYER, /* names that begin with ".wh." are whiteouts */
};

/* Adds a tar archive, compressed or not, as a new layer. `fd` may be a pipe. */
int layer_add_archive(struct tree *tree, int fd, enum layer_kind kind);

/* Adds a directory of the host's, without what is mounted below it and without `excluded`. */
int layer_add_directory(struct tree *tree, const char *directory, int excluded);

#endif
