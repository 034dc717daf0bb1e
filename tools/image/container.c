/*
 * Finds this machine's image in an OCI layout or in what `docker save` writes, and stacks its
 * layers. The layout has been read into a tree, so the paths in its manifests cannot leave it.
 */
#include <limits.h>
#include <string.h>

#include "blob.h"
#include "image.h"
#include "layer.h"
#include "report.h"
#include "util.h"

#define LAYER_LIMIT   1000
#define NESTING_LIMIT 8 /* of indexes in indexes */

#define DOCKER_MANIFEST "manifest.json"
#define OCI_MARKER      "oci-layout"
#define OCI_INDEX       "index.json"

#if defined(__x86_64__)
#define ARCHITECTURE       "amd64"
#define ARCHITECTURE_ALIAS "x86_64"
#define BASELINE_VARIANT   "v1"
#elif defined(__aarch64__)
#define ARCHITECTURE       "arm64"
#define ARCHITECTURE_ALIAS "aarch64"
#define BASELINE_VARIANT   "v8"
#endif

/* A file of the layout, and how to tell that it is intact. */
struct blob {
    char path[PATH_MAX];
    char digest[160]; /* empty if there is none */
    enum digest_of digest_of;
};

/* How well a platform suits this machine. */
enum fit {
    FOREIGN,
    NEWER_CPU,
    NATIVE
};

/* The best of the images that a manifest or an index offers. */
struct choice {
    json_t *best;
    enum fit fit;
    const char *identity;
    bool ambiguous; /* a different image fits as well */
    char refused[80];
};

static int open_blob(struct tree *files, const struct blob *blob)
{
    int fd = tree_open(files, blob->path);
    int error = fd >= 0 && blob->digest[0] ? blob_verify(fd, blob->digest, blob->digest_of) : 0;
    if (!error)
        return fd;
    close(fd);
    return error;
}

static int load_blob(struct tree *files, const struct blob *blob, json_t **document)
{
    CLEANUP(close_fd) int fd = open_blob(files, blob);
    if (fd < 0)
        return fd;
    int error = blob_parse(fd, document);
    return error ? fail(-error, "%.200s: %s", blob->path, failure()) : 0;
}

/* OCI names a blob by a descriptor, whose digest gives its path. */
static int blob_of_descriptor(json_t *descriptor, struct blob *blob)
{
    const char *digest = member_text(descriptor, "digest");
    const char *colon = digest ? strchr(digest, ':') : NULL;
    if (!colon || strlen(digest) >= sizeof(blob->digest))
        return fail(EINVAL, "a descriptor has no valid digest");
    snprintf(blob->digest, sizeof(blob->digest), "%s", digest);
    snprintf(blob->path, sizeof(blob->path), "blobs/%.*s/%s", (int)(colon - digest), digest,
             colon + 1);
    blob->digest_of = STORED_BYTES;
    return 0;
}

/* Docker names a blob by its path: "blobs/sha256/HEX", "HEX.json", "sha256:HEX" or anything. */
static int blob_of_path(json_t *name, struct blob *blob)
{
    const char *path = json_string_value(name);
    if (!path || strlen(path) >= sizeof(blob->path))
        return fail(EINVAL, DOCKER_MANIFEST " lacks the name of a file");
    *blob = (struct blob){.digest_of = STORED_BYTES};
    snprintf(blob->path, sizeof(blob->path), "%s", path);

    const char *hex = last_part(path);
    hex = after_prefix(hex, "sha256:") ? after_prefix(hex, "sha256:") : hex;
    if (strspn(hex, "0123456789abcdef") == 64 && (!hex[64] || strcmp(hex + 64, ".json") == 0))
        snprintf(blob->digest, sizeof(blob->digest), "sha256:%.64s", hex);
    return 0;
}

/* A Docker layer whose path has no digest is covered by the one that the config lists for it. */
static int blob_of_layer(json_t *layers, size_t index, json_t *config, struct blob *blob)
{
    json_t *layer = json_array_get(layers, index);
    if (!json_is_string(layer))
        return blob_of_descriptor(layer, blob);
    int error = blob_of_path(layer, blob);
    if (error || blob->digest[0])
        return error;

    json_t *digests = member(member(config, "rootfs"), "diff_ids");
    const char *digest = json_string_value(json_array_get(digests, index));
    if (!digest || !*digest)
        return fail(EINVAL, "the image's config has no digest for it");
    snprintf(blob->digest, sizeof(blob->digest), "%s", digest);
    blob->digest_of = UNCOMPRESSED_BYTES;
    return 0;
}

static bool absent_or(const char *value, const char *wanted)
{
    return !value || !*value || strcasecmp(value, wanted) == 0;
}

/* `platform` is an image's config, or the part of a descriptor that has the same fields. */
static void consider(struct choice *choice, json_t *candidate, const char *identity,
                     json_t *platform)
{
    const char *os = member_text(platform, "os"), *cpu = member_text(platform, "architecture");
    if (!absent_or(os, "linux") ||
        !(absent_or(cpu, ARCHITECTURE) || absent_or(cpu, ARCHITECTURE_ALIAS))) {
        if (!choice->refused[0])
            snprintf(choice->refused, sizeof(choice->refused), "%.30s/%.30s", os ? os : "linux",
                     cpu ? cpu : "any");
        return;
    }
    bool baseline = absent_or(member_text(platform, "variant"), BASELINE_VARIANT);
    enum fit fit = baseline ? NATIVE : NEWER_CPU;
    if (!choice->best || fit > choice->fit)
        *choice = (struct choice){.best = candidate, .fit = fit, .identity = identity};
    else if (fit == choice->fit && strcmp(identity, choice->identity) != 0)
        choice->ambiguous = true;
}

static int check_choice(const struct choice *choice)
{
    if (!choice->best && choice->refused[0])
        return fail(ENOEXEC, "the image is for %s, and this machine needs linux/" ARCHITECTURE,
                    choice->refused);
    if (!choice->best)
        return fail(ENOENT, "it lists no image");
    if (choice->ambiguous)
        return fail(EINVAL, "it holds several images; save the one that you want by itself");
    return 0;
}

static int add_layer(struct image *image, struct tree *files, json_t *layers, size_t index,
                     json_t *config)
{
    struct blob blob;
    int error = blob_of_layer(layers, index, config, &blob);
    if (error)
        return error;
    CLEANUP(close_fd) int fd = open_blob(files, &blob);
    return fd < 0 ? fd : layer_add_archive(image->root, fd, CONTAINER_LAYER);
}

static int assemble(struct image *image, struct tree *files, const struct blob *config_blob,
                    json_t *layers)
{
    json_auto_t *config = NULL;
    int error = load_blob(files, config_blob, &config);
    if (error)
        return error;
    struct choice only = {0};
    consider(&only, config, "", config);
    if ((error = check_choice(&only)))
        return error;

    size_t count = json_array_size(layers);
    if (count == 0)
        return fail(EINVAL, "the image has no layers");
    if (count > LAYER_LIMIT)
        return fail(E2BIG, "the image is over the limit of %d layers", LAYER_LIMIT);
    for (size_t i = 0; i < count; i++) {
        progress("unpacking layer %zu of %zu", i + 1, count);
        if ((error = add_layer(image, files, layers, i, config)))
            return fail(-error, "layer %zu: %s", i + 1, failure());
    }
    return config_from_container(&image->config, member(config, "config"), image->root);
}

/* Only an image's config says which platform it is for, so each one is read. */
static int fill_from_docker(struct image *image, struct tree *files)
{
    struct blob blob = {.path = DOCKER_MANIFEST};
    json_auto_t *manifests = NULL;
    int error = load_blob(files, &blob, &manifests);
    if (error)
        return error;

    struct choice choice = {0};
    for (size_t i = 0; i < json_array_size(manifests) && !choice.ambiguous; i++) {
        json_t *manifest = json_array_get(manifests, i);
        json_auto_t *config = NULL;
        if ((error = blob_of_path(member(manifest, "Config"), &blob)) ||
            (error = load_blob(files, &blob, &config)))
            return error;
        consider(&choice, manifest, member_text(manifest, "Config"), config);
    }
    if ((error = check_choice(&choice)) ||
        (error = blob_of_path(member(choice.best, "Config"), &blob)))
        return error;
    return assemble(image, files, &blob, member(choice.best, "Layers"));
}

/* The outermost index lists unrelated images. One inside it lists builds of the same image. */
static int choose_from_index(json_t *descriptors, bool outermost, struct blob *blob)
{
    struct choice choice = {0};
    for (size_t i = 0; i < json_array_size(descriptors); i++) {
        json_t *descriptor = json_array_get(descriptors, i);
        const char *digest = member_text(descriptor, "digest");
        consider(&choice, descriptor, digest ? digest : "", member(descriptor, "platform"));
    }
    choice.ambiguous &= outermost;
    int error = check_choice(&choice);
    return error ? error : blob_of_descriptor(choice.best, blob);
}

static int fill_from_oci(struct image *image, struct tree *files)
{
    struct blob blob = {.path = OCI_INDEX};
    for (int depth = 0; depth <= NESTING_LIMIT; depth++) {
        json_auto_t *document = NULL;
        int error = load_blob(files, &blob, &document);
        if (error)
            return error;
        if (member(document, "config")) {
            error = blob_of_descriptor(member(document, "config"), &blob);
            return error ? error : assemble(image, files, &blob, member(document, "layers"));
        }
        if ((error = choose_from_index(member(document, "manifests"), depth == 0, &blob)))
            return error;
    }
    return fail(ELOOP, "its indexes are nested over the limit of %d deep", NESTING_LIMIT);
}

/* Docker's manifest is a list. A root file system may have a web page's, which is an object. */
static bool has_docker_manifest(struct tree *files)
{
    CLEANUP(close_fd) int fd = tree_open(files, DOCKER_MANIFEST);
    char start[256] = "";
    return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && trim(start)[0] == '[';
}

bool container_recognize(struct tree *files)
{
    CLEANUP(close_fd) int marker = tree_open(files, OCI_MARKER);
    return marker >= 0 || has_docker_manifest(files);
}

/* Docker 25 and later write both kinds, and then its index may list images that it left out. */
int container_fill(struct image *image, struct tree *files)
{
    if (has_docker_manifest(files))
        return fill_from_docker(image, files);
    return fill_from_oci(image, files);
}
