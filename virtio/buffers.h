/* A run of bytes that is scattered over checked pieces of memory. Framing means nothing to it. */
#ifndef MAYFLY_VIRTIO_BUFFERS_H
#define MAYFLY_VIRTIO_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

#define BUFFERS_MAX 64

struct buffers {
    const struct iovec *pieces;
    int count; /* at most BUFFERS_MAX */
    size_t size;
};

/*
 * Describes `size` bytes from `offset`, or as many of them as exist, in at most `buffers->count`
 * entries of `slice`. Returns how many it used.
 */
int buffers_slice(const struct buffers *buffers, size_t offset, size_t size, struct iovec *slice);

/* Both copy everything or, if the run is too short, nothing. */
bool buffers_read(const struct buffers *buffers, size_t offset, void *to, size_t size);
bool buffers_write(const struct buffers *buffers, size_t offset, const void *from, size_t size);

#endif
