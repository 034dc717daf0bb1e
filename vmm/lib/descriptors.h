/* Descriptors that close themselves. */
#ifndef MAYFLY_LIB_DESCRIPTORS_H
#define MAYFLY_LIB_DESCRIPTORS_H

#include <errno.h>
#include <unistd.h>

/* Accepts any negative number as "none", so a failed open's errno may be stored in its place. */
static inline void close_fd(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

/* `SCOPED int file = ...` is closed at the end of its block, unless take_fd() has moved it out. */
#define SCOPED __attribute__((cleanup(close_fd)))

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#endif
