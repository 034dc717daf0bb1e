/*
 * For the fuzz targets: a throwaway image, tar archives in memory to fill it from, and a check of
 * the promises on which its packing relies.
 */
#ifndef MAYFLY_TESTS_SCRATCH_IMAGE_H
#define MAYFLY_TESTS_SCRATCH_IMAGE_H

#include <archive.h>
#include <archive_entry.h>
#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../../tools/image/image.h"
#include "../../tools/image/util.h"

struct scratch {
    char directory[64];
    struct image image;
};

static inline void scratch_open(struct scratch *scratch)
{
    *scratch = (struct scratch){.directory = "/dev/shm/mayfly-fuzz-XXXXXX"};
    assert(mkdtemp(scratch->directory));
    scratch->image.workspace = open(scratch->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert(tree_create(scratch->image.workspace, "files", &scratch->image.root) == 0);
}

/* Each visible name is a plain one, in a directory, and its path leads back to a file. */
static inline void check_tree(struct tree *tree)
{
    for (struct dentry *entry = tree_next(tree, NULL); (entry = tree_next(tree, entry));) {
        const char *name = entry->name;
        assert(*name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
        assert(S_ISDIR(entry->parent->inode->attributes.mode));
        assert(entry->parent->layer >= entry->parent->floor);

        char path[TREE_PATH_LIMIT + 1];
        tree_path(entry, path);
        assert(strlen(path) == entry->path_length);
        if (!S_ISREG(entry->inode->attributes.mode))
            continue;
        CLEANUP(close_fd) int fd = tree_open(tree, path);
        struct stat by_path, by_entry;
        assert(fd >= 0 && fstat(fd, &by_path) == 0);
        assert(fstatat(tree_spool(tree), entry->inode->spool_name, &by_entry, 0) == 0);
        assert(by_path.st_ino == by_entry.st_ino);
    }
}

static inline int remove_one(const char *path, const struct stat *status, int type, struct FTW *at)
{
    (void)status, (void)type, (void)at;
    return remove(path);
}

static inline void scratch_close(struct scratch *scratch)
{
    tree_free(&scratch->image.root);
    close(scratch->image.workspace);
    assert(nftw(scratch->directory, remove_one, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

/* A tar archive in memory. */
struct tar {
    int fd;
    struct archive *writer;
};

static inline struct tar tar_begin(void)
{
    struct tar tar = {memfd_create("tar", MFD_CLOEXEC), archive_write_new()};
    archive_write_set_format_gnutar(tar.writer);
    assert(archive_write_open_fd(tar.writer, tar.fd) == ARCHIVE_OK);
    return tar;
}

/* `text` is a file's contents or a link's target. Type 0 is a hard link. */
static inline void tar_add(struct tar *tar, mode_t type, const char *path, const char *text)
{
    struct archive_entry *member = archive_entry_new();
    archive_entry_copy_pathname(member, path);
    archive_entry_set_mode(member, type | 0755);
    archive_entry_set_size(member, type == S_IFREG ? strlen(text) : 0);
    if (type == S_IFLNK)
        archive_entry_copy_symlink(member, text);
    else if (type == 0)
        archive_entry_copy_hardlink(member, text);
    if (archive_write_header(tar->writer, member) == ARCHIVE_OK && type == S_IFREG)
        archive_write_data(tar->writer, text, strlen(text));
    archive_entry_free(member);
}

/* Returns the archive's descriptor, rewound. */
static inline int tar_end(struct tar *tar)
{
    archive_write_free(tar->writer);
    assert(lseek(tar->fd, 0, SEEK_SET) == 0);
    return tar->fd;
}

#endif
