/* A libarchive reader of a file or a pipe, which may be compressed. */
#ifndef MAYFLY_IMAGE_READER_H
#define MAYFLY_IMAGE_READER_H

#include <archive.h>

/* Starts to read `fd` in a format that `support` adds. Free the reader even on failure. */
int reader_open(int fd, int (*support)(struct archive *), struct archive **reader);

/* Follows the last member, and fails if the input's checksum is wrong. */
int reader_finish(struct archive *reader);
void reader_free(struct archive **reader);

/* Fails with the reader's own message. */
int reader_failure(struct archive *reader);

#endif
