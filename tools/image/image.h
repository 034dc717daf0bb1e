/* An image in the making, the sources that fill one, and the step that writes it out. */
#ifndef MAYFLY_IMAGE_IMAGE_H
#define MAYFLY_IMAGE_IMAGE_H

#include <stdbool.h>

#include "config.h"
#include "tree.h"

struct image {
    int workspace; /* a private directory in the store, which is removed whatever happens */
    struct tree *root;
    struct config config;
};

/* Fills an image with Debian, the default packages and `packages`, which is comma-separated. */
int debian_fill(struct image *image, const char *packages);

/* Checks a list of packages as a user typed it, and appends it to `*packages` (NULL at first). */
int debian_add_packages(char **packages, char *typed);

/* Fills an image from an archive or a directory of any supported kind. "-" is stdin. */
int import_fill(struct image *image, const char *source);

/* Fills an image from a registry. */
int registry_fill(struct image *image, const char *reference, bool insecure);

/* Checks a reference as a user typed it, and returns it in normal form, or NULL after fail(). */
const char *registry_reference(char *typed);

/* The name that an image gets by default: "python:3.12" for "docker.io/library/python:3.12". */
char *registry_image_name(const char *reference);

/* Tells a `docker save` or OCI archive or layout from a root file system. */
bool container_recognize(struct tree *files);

/* Fills an image with the layers and settings that `files` holds for this machine. */
int container_fill(struct image *image, struct tree *files);

/* Writes the image to the new file `name` in its workspace. */
int pack(struct image *image, const char *name);

#endif
