/* Reads an EROFS image of the kind that `mayfly image` writes: flat files, and no compression. */
#ifndef MAYFLY_OCI_EROFS_H
#define MAYFLY_OCI_EROFS_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct erofs_bytes {
    const uint8_t *data;
    size_t size;
};

struct erofs {
    struct erofs_bytes all;
    uint64_t block_size, inodes_at, attributes_at;
    uint64_t root;
    struct timespec built;
};

struct erofs_inode {
    uint64_t number;
    uint32_t mode, uid, gid, links;
    struct timespec modified;
    struct erofs_bytes contents[2];  /* whole blocks, and then a tail */
    struct erofs_bytes capabilities; /* the attribute security.capability, if it has one */
};

/* These give only bytes that lie in the image, or return -EBADMSG. They set no message. */
int erofs_open(struct erofs *image, const void *data, size_t size);
int erofs_read_inode(const struct erofs *image, uint64_t number, struct erofs_inode *inode);

/* `name` is one component of a path, and is neither "." nor "..". A nonzero return ends the list.
 */
typedef int erofs_child_fn(void *context, const char *name, uint64_t number);

int erofs_list(const struct erofs *image, const struct erofs_inode *directory,
               erofs_child_fn *found, void *context);

#endif
