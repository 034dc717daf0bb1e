/*
 * Every name is made once, in a directory that was made just before, so no path leads through a
 * symbolic link.
 */
#include "unpack.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "descriptors.h"
#include "erofs.h"
#include "error.h"
#include "plan.h"

#define NOBODY 65534u

/* About two million files, which bounds our heap, the cache's inodes and the time. */
#define ENTRY_COST      200
#define MOST_PATH_BYTES (512u << 20)

struct unpacking {
    struct erofs image;
    char path[PATH_MAX];
    uint64_t bytes_left; /* honest files share no blocks, so they are no larger than the image */
    uint64_t path_bytes;
    void *seen; /* a tree of struct place */
};

struct place {
    uint64_t number;
    char path[];
};

static int damaged(void)
{
    return fail(EBADMSG, "the image is damaged, or was not made by mayfly; make it again");
}

static int compare_places(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Returns where the inode was first met, which may be here; or NULL without memory. */
static const char *first_place(struct unpacking *work, uint64_t number)
{
    size_t size = strlen(work->path) + 1;
    struct place *place = malloc(sizeof(*place) + size);
    if (!place)
        return NULL;
    place->number = number;
    memcpy(place->path, work->path, size);
    struct place **first = tsearch(place, &work->seen, compare_places);
    if (first && *first == place)
        return work->path;
    free(place);
    return first ? (*first)->path : NULL;
}

static int make_file(const char *path, const struct erofs_bytes contents[2])
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return -1;
    bool written = true;
    for (int part = 0; part < 2 && written; part++)
        written = !contents[part].size || fwrite(contents[part].data, contents[part].size, 1, file);
    return fclose(file) == 0 && written ? 0 : -1;
}

static int make_link(const char *path, const struct erofs_bytes contents[2])
{
    char target[PATH_MAX] = "";
    errno = ENAMETOOLONG;
    if (contents[0].size + contents[1].size >= sizeof(target))
        return -1;
    for (size_t part = 0, at = 0; part < 2; at += contents[part++].size) {
        if (contents[part].size)
            memcpy(target + at, contents[part].data, contents[part].size);
    }
    return symlink(target, path);
}

static uint32_t on_the_host(uint32_t id)
{
    return FIRST_ID + (id < ID_COUNT ? id : NOBODY);
}

/* In this order, as a change of owner clears set-ID bits and capabilities. */
static int describe(const char *path, const struct erofs_inode *inode)
{
    const struct erofs_bytes *granted = &inode->capabilities;
    if (lchown(path, on_the_host(inode->uid), on_the_host(inode->gid)) < 0 ||
        (!S_ISLNK(inode->mode) && chmod(path, inode->mode & ALLPERMS) < 0) ||
        (granted->size &&
         lsetxattr(path, "security.capability", granted->data, granted->size, 0) < 0))
        return -1;
    return utimensat(AT_FDCWD, path, (struct timespec[]){inode->modified, inode->modified},
                     AT_SYMLINK_NOFOLLOW);
}

static int unpack_inode(struct unpacking *work, uint64_t number);

static int unpack_child(void *context, const char *name, uint64_t number)
{
    struct unpacking *work = context;
    size_t length = strlen(work->path);
    if (length + 1 + strlen(name) >= sizeof(work->path))
        return fail(ENAMETOOLONG, "the image has a path that is too long for this tier");
    if ((work->path_bytes += ENTRY_COST + length) > MOST_PATH_BYTES)
        return fail(E2BIG, "the image has too many files for this tier");
    work->path[length] = '/';
    memcpy(work->path + length + 1, name, strlen(name) + 1);
    int error = unpack_inode(work, number);
    work->path[length] = '\0';
    return error;
}

static int unpack_inode(struct unpacking *work, uint64_t number)
{
    struct erofs_inode inode;
    if (erofs_read_inode(&work->image, number, &inode))
        return damaged();
    mode_t type = inode.mode & S_IFMT;
    if (type != S_IFDIR && number == work->image.root)
        return damaged();
    if (type != S_IFDIR && type != S_IFREG && type != S_IFLNK && type != S_IFIFO)
        return 0;

    const char *path = work->path, *first = first_place(work, number);
    if (first != path && first && type == S_IFDIR)
        return damaged();
    if (first != path)
        return first && link(first, path) == 0 ? 0 : fail_errno("cannot unpack %s", path);
    uint64_t size = inode.contents[0].size + inode.contents[1].size;
    if (size > work->bytes_left)
        return damaged();
    work->bytes_left -= size;

    int made = type == S_IFDIR   ? mkdir(path, 0700)
               : type == S_IFREG ? make_file(path, inode.contents)
               : type == S_IFLNK ? make_link(path, inode.contents)
                                 : mkfifo(path, 0600);
    int error =
        made == 0 && type == S_IFDIR ? erofs_list(&work->image, &inode, unpack_child, work) : 0;
    if (error)
        return error == -EBADMSG ? damaged() : error;
    return made < 0 || describe(path, &inode) < 0 ? fail_errno("cannot unpack %s", path) : 0;
}

int unpack(int image, const char *path)
{
    struct stat status;
    void *data = MAP_FAILED;
    if (fstat(image, &status) == 0)
        data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, image, 0);
    if (data == MAP_FAILED)
        return fail_errno("cannot read the image");
    struct unpacking work = {.bytes_left = status.st_size};
    memccpy(work.path, path, '\0', sizeof(work.path) - 1);
    int error = erofs_open(&work.image, data, status.st_size)
                    ? damaged()
                    : unpack_inode(&work, work.image.root);
    tdestroy(work.seen, free);
    munmap(data, status.st_size);
    return error;
}
