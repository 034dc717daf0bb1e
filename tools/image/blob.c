/* Verifies the files of a container image against their digests, and parses those that are JSON. */
#include "blob.h"

#include <archive_entry.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "reader.h"
#include "report.h"
#include "tree.h"
#include "util.h"

#define CHUNK_SIZE (64 * 1024)

struct hash {
    const struct nettle_hash *algorithm;
    union {
        struct sha256_ctx sha256;
        struct sha512_ctx sha512;
    } state;
};

static int hash_stored(struct hash *hash, int fd)
{
    uint8_t chunk[CHUNK_SIZE];
    ssize_t length;
    while ((length = read(fd, chunk, sizeof(chunk))) > 0)
        hash->algorithm->update(&hash->state, length, chunk);
    return length < 0 ? fail_errno("cannot read from the image store") : 0;
}

static int hash_uncompressed(struct hash *hash, int fd)
{
    CLEANUP(reader_free) struct archive *reader = NULL;
    int error = reader_open(fd, archive_read_support_format_raw, &reader);
    if (error)
        return error;
    struct archive_entry *whole;
    int status = archive_read_next_header(reader, &whole);
    if (status != ARCHIVE_OK)
        return status == ARCHIVE_EOF ? 0 : reader_failure(reader);

    uint8_t chunk[CHUNK_SIZE];
    uint64_t total = 0;
    ssize_t length;
    while ((length = archive_read_data(reader, chunk, sizeof(chunk))) > 0) {
        if ((total += length) > TREE_CONTENT_LIMIT)
            return fail(EFBIG, "it is over the limit of %d GiB", (int)(TREE_CONTENT_LIMIT >> 30));
        hash->algorithm->update(&hash->state, length, chunk);
    }
    return length < 0 ? reader_failure(reader) : 0;
}

static bool hash_matches(struct hash *hash, const char *expected)
{
    uint8_t sum[SHA512_DIGEST_SIZE];
    char hex[2 * SHA512_DIGEST_SIZE + 1] = "";
    hash->algorithm->digest(&hash->state, hash->algorithm->digest_size, sum);
    for (size_t i = 0; i < hash->algorithm->digest_size; i++)
        snprintf(hex + 2 * i, 3, "%02x", sum[i]);
    return strcasecmp(hex, expected) == 0;
}

int blob_verify(int fd, const char *digest, enum digest_of which)
{
    struct hash hash;
    if (after_prefix(digest, "sha256:"))
        hash.algorithm = &nettle_sha256;
    else if (after_prefix(digest, "sha512:"))
        hash.algorithm = &nettle_sha512;
    else
        return fail(EINVAL, "\"%.80s\" is not a SHA-256 or SHA-512 digest", digest);

    hash.algorithm->init(&hash.state);
    int error = which == STORED_BYTES ? hash_stored(&hash, fd) : hash_uncompressed(&hash, fd);
    if (error)
        return error;
    if (!hash_matches(&hash, strchr(digest, ':') + 1))
        return fail(EBADMSG, "the contents do not match the digest %.135s", digest);
    return lseek(fd, 0, SEEK_SET) < 0 ? fail_errno("cannot read from the image store") : 0;
}

int blob_parse(int fd, json_t **document)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno("cannot read from the image store");
    if (status.st_size > DOCUMENT_LIMIT)
        return fail(EFBIG, "it is over the limit of %d MiB for JSON", DOCUMENT_LIMIT >> 20);
    CLEANUP(free_text) char *text = calloc(1, status.st_size + 1);
    if (!text)
        return fail_memory();
    if (pread(fd, text, status.st_size, 0) != status.st_size)
        return fail_errno("cannot read from the image store");

    /* The parser refuses NUL, so a string from it is a C string, and fits in a config record. */
    size_t skipped = after_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    json_error_t error;
    *document = json_loadb(text + skipped, status.st_size - skipped, 0, &error);
    if (*document)
        return 0;
    if (json_error_code(&error) == json_error_null_character)
        return fail(EBADMSG, "a string in it holds a NUL");
    return fail(EBADMSG, "it is not JSON (%s)", error.text);
}

json_t *member(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    for (void *at = json_object_iter(object); at && !value; at = json_object_iter_next(object, at))
        if (strcasecmp(json_object_iter_key(at), key) == 0)
            value = json_object_iter_value(at);
    return value;
}

const char *member_text(json_t *object, const char *key)
{
    return json_string_value(member(object, key));
}
