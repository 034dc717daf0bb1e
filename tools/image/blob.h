/* The files that a container image is made of: digests and JSON documents. */
#ifndef MAYFLY_IMAGE_BLOB_H
#define MAYFLY_IMAGE_BLOB_H

#include <jansson.h>

#define DOCUMENT_LIMIT (4 << 20) /* what registries allow a manifest */

enum digest_of {
    STORED_BYTES,
    UNCOMPRESSED_BYTES
};

/* Checks a file against a digest such as "sha256:9f86...", and rewinds it. */
int blob_verify(int fd, const char *digest, enum digest_of which);

/* Parses a file as JSON. */
int blob_parse(int fd, json_t **document);

/* As in Docker, a key's case does not matter. These give NULL for anything that is not there. */
json_t *member(json_t *object, const char *key);
const char *member_text(json_t *object, const char *key);

#endif
