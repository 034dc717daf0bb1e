/*
 * Reads a container image whose JSON is arbitrary. The input is Docker's manifest, the config that
 * it may name as "c", and OCI's index, with NULs between them. An empty part is a sound one, so
 * that the fuzzer gets past the others. The one layer is "l".
 */
#include "../../tools/image/layer.h"
#include "../image/scratch_image.h"

#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
    const char *path, *sound;
} parts[] = {
    {"manifest.json", "[{\"Config\":\"c\",\"Layers\":[\"l\"]}]"},
    {"c", "{\"rootfs\":{\"diff_ids\":[\"sha256:" EMPTY_SHA256 "\"]},"
          "\"config\":{\"Env\":[\"A=1\"],\"WorkingDir\":\"/w\",\"User\":\"1\"}}"},
    {"index.json", "{\"manifests\":[{\"digest\":\"sha256:" EMPTY_SHA256 "\"}]}"},
};

static int make_layout(const char *data, size_t size)
{
    struct tar tar = tar_begin();
    size_t offset = 0;
    for (size_t i = 0; i < COUNT(parts); i++) {
        char *part = strndup(data + offset, size - offset);
        tar_add(&tar, S_IFREG, parts[i].path, *part ? part : parts[i].sound);
        offset += strlen(part);
        offset += offset < size;
        free(part);
    }
    tar_add(&tar, S_IFREG, "l", "");
    tar_add(&tar, S_IFREG, "blobs/sha256/" EMPTY_SHA256, "");
    return tar_end(&tar);
}

/* No setting may smuggle in a record of another kind. */
static void check_config(const struct config *config)
{
    for (size_t at = 0; at < config->size; at += strlen(config->records + at) + 1) {
        const char *record = config->records + at;
        assert(after_prefix(record, "env=") || after_prefix(record, "workdir=/") ||
               after_prefix(record, "user="));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct scratch scratch;
    scratch_open(&scratch);
    CLEANUP(tree_free) struct tree *files = NULL;
    CLEANUP(close_fd) int layout = make_layout((const char *)data, size);
    assert(tree_create(scratch.image.workspace, "layout", &files) == 0);
    assert(layer_add_archive(files, layout, PLAIN_FILES) == 0);

    int error = container_fill(&scratch.image, files);
    assert(size > 0 || !error);
    check_tree(scratch.image.root);
    check_config(&scratch.image.config);
    scratch_close(&scratch);
    return 0;
}
