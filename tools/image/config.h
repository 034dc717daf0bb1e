/* An image's `config` file: NUL-terminated records that the guest's init reads. */
#ifndef MAYFLY_IMAGE_CONFIG_H
#define MAYFLY_IMAGE_CONFIG_H

#include <jansson.h>

#include "tree.h"

#define CONFIG_VERSION "version=1"
#define CONFIG_LIMIT   (64 * 1024) /* of the whole file */

/* The records that follow the version. All zeros is an empty one. */
struct config {
    char records[CONFIG_LIMIT - sizeof(CONFIG_VERSION)];
    size_t size;
};

/* Appends `prefix` and `value` as one record. */
int config_add(struct config *config, const char *prefix, const char *value);

/* Takes Env, WorkingDir and User from a container's settings, and makes WorkingDir in `root`. */
int config_from_container(struct config *config, json_t *settings, struct tree *root);

int config_write(const struct config *config, int directory, const char *name);

#endif
