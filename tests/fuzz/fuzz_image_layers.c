/*
 * Stacks layers of arbitrary names, links and whiteouts. Each line of the input is a member:
 * a letter for its type, its path, a space, and its target. An empty line ends a layer.
 */
#include "../../tools/image/layer.h"
#include "../image/scratch_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_line(struct tar *tar, char *line)
{
    static const mode_t types[] = {S_IFREG, S_IFDIR, S_IFLNK, 0, S_IFCHR, S_IFIFO};
    mode_t type = types[(unsigned char)*line++ % COUNT(types)];
    const char *path = strsep(&line, " ");
    if (*path)
        tar_add(tar, type, path, line ? line : "a");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct scratch scratch;
    scratch_open(&scratch);
    char *text = strndup((const char *)data, size);
    for (char *rest = text; rest;) {
        struct tar tar = tar_begin();
        for (char *line; (line = strsep(&rest, "\n")) && *line;)
            add_line(&tar, line);
        CLEANUP(close_fd) int fd = tar_end(&tar);
        /* Even a layer that is refused halfway leaves a sound tree. */
        layer_add_archive(scratch.image.root, fd, CONTAINER_LAYER);
    }
    check_tree(scratch.image.root);
    scratch_close(&scratch);
    free(text);
    return 0;
}
