/* What an image says about running things in it. */
#ifndef MAYFLY_INIT_IMAGE_H
#define MAYFLY_INIT_IMAGE_H

#include "messages.h"

struct image {
    const char **env; /* ends with NULL */
    const char *directory;
    const char *user;
};

extern struct image image;

/* Takes records of the form KEY=VALUE, each ended by a NUL. `records` must last. */
int image_parse(const char *records, size_t size, struct image *parsed, struct outcome *outcome);

/* Sets `image`. */
int image_load(const char *path, struct outcome *outcome);

#endif
