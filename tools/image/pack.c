/*
 * Turns a tree into an EROFS image, with mkfs.erofs and without root.
 *
 * mkfs.erofs reads a directory, so the tree is laid out in the workspace. That is safe, because
 * each name is created once, in a directory that was created just before: no path leads through a
 * symbolic link. On the host, every file is a private and ordinary one. Owners, modes, device
 * numbers and capabilities exist only in the database from which fakeroot answers mkfs.erofs.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "image.h"
#include "process.h"
#include "report.h"
#include "util.h"

#define BLOCK_SIZE 4096

/* Names in the workspace. */
#define STAGE        "stage"
#define STAGED_ROOT  STAGE "/root"
#define DATABASE     "fakeroot.db"
#define CAPABILITIES "capabilities"

#define STAGED_PATH_MAX (sizeof(STAGED_ROOT) + TREE_PATH_LIMIT)

/* fakeroot's database has no room for extended attributes, so they are set while it runs. */
static const char pack_script[] = "[ ! -s " CAPABILITIES " ] || setfattr -h --restore=" CAPABILITIES
                                  " || exit; exec mkfs.erofs \"$@\"";

static void staged_path(const struct dentry *entry, char *path)
{
    tree_path(entry, mempcpy(path, STAGED_ROOT, strlen(STAGED_ROOT)));
}

/* A file's contents are in the spool already. Other inodes go there when first named. */
static int stage_entry(struct image *image, const struct inode *inode, const char *path)
{
    mode_t mode = inode->attributes.mode;
    if (S_ISDIR(mode))
        return mkdirat(image->workspace, path, 0700);

    int spool = tree_spool(image->root), result = 0;
    if (S_ISLNK(mode))
        result = symlinkat(inode->link_target, spool, inode->spool_name);
    else if (!S_ISREG(mode))
        result = mknodat(spool, inode->spool_name, S_IFREG | 0600, 0);
    if (result < 0 && errno != EEXIST)
        return result;
    return linkat(spool, inode->spool_name, image->workspace, path, 0);
}

/* mkfs.erofs 1.5 skips these names in silence. Here the user is told, whatever the version. */
static void leave_out_lost_and_found(struct tree *tree)
{
    for (struct dentry *entry = NULL; (entry = tree_next(tree, entry));) {
        if (!after_prefix(entry->name, "lost+found"))
            continue;
        char path[TREE_PATH_LIMIT + 1];
        tree_path(entry, path);
        progress("leaving out %s, a name that mkfs.erofs reserves", path);
        tree_hide(entry);
    }
}

static int stage_tree(struct image *image)
{
    if (mkdirat(image->workspace, STAGE, 0700) < 0)
        return fail_errno("cannot write to the image store");
    for (struct dentry *entry = NULL; (entry = tree_next(image->root, entry));) {
        char path[STAGED_PATH_MAX];
        staged_path(entry, path);
        if (stage_entry(image, entry->inode, path) < 0)
            return fail_errno("cannot write \"%.200s\" to the image store",
                              path + strlen(STAGED_ROOT));
    }
    return config_write(&image->config, image->workspace, STAGE "/config");
}

/* Sets the real time of a staged file, and writes the line that fakes the rest. */
static int describe(int workspace, const char *path, const struct attributes *attributes,
                    FILE *database)
{
    const struct timespec times[] = {attributes->mtime, attributes->mtime};
    struct stat real;
    if (utimensat(workspace, path, times, AT_SYMLINK_NOFOLLOW) < 0 ||
        fstatat(workspace, path, &real, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno("cannot set the time of \"%.200s\" in the image store", path);
    fprintf(database, "dev=%jx,ino=%ju,mode=%o,uid=%u,gid=%u,nlink=%ju,rdev=%ju\n",
            (uintmax_t)real.st_dev, (uintmax_t)real.st_ino, attributes->mode, attributes->uid,
            attributes->gid, (uintmax_t)real.st_nlink, (uintmax_t)attributes->device);
    return 0;
}

/* In getfattr's format. The file goes by its number, so no name from a layer is ever parsed. */
static int describe_capability(struct image *image, const struct inode *inode, FILE *capabilities)
{
    const char *name = inode->spool_name;
    if (linkat(tree_spool(image->root), name, image->workspace, name, 0) < 0)
        return errno == EEXIST ? 0 : fail_errno("cannot write to the image store");
    fprintf(capabilities, "# file: %s\n" CAPABILITY_XATTR "=0x", name);
    for (size_t i = 0; i < inode->attributes.capability_size; i++)
        fprintf(capabilities, "%02x", inode->attributes.capability[i]);
    fputs("\n\n", capabilities);
    return 0;
}

/* This comes after all staging, which changes the times of directories. */
static int describe_tree(struct image *image)
{
    static const struct attributes top = {.mode = S_IFDIR | 0755};
    static const struct attributes config = {.mode = S_IFREG | 0644};
    CLEANUP(close_stream) FILE *database = NULL;
    CLEANUP(close_stream) FILE *capabilities = NULL;
    int error;
    if ((error = stream_create(image->workspace, DATABASE, &database)) ||
        (error = stream_create(image->workspace, CAPABILITIES, &capabilities)) ||
        (error = describe(image->workspace, STAGE, &top, database)) ||
        (error = describe(image->workspace, STAGE "/config", &config, database)))
        return error;

    for (struct dentry *entry = NULL; (entry = tree_next(image->root, entry));) {
        char path[STAGED_PATH_MAX];
        staged_path(entry, path);
        error = describe(image->workspace, path, &entry->inode->attributes, database);
        if (!error && entry->inode->attributes.capability_size)
            error = describe_capability(image, entry->inode, capabilities);
        if (error)
            return error;
    }
    error = stream_finish(&database);
    return error ? error : stream_finish(&capabilities);
}

static void read_mkfs_line(char *line, struct tool_log *log)
{
    if (has_suffix(line, "mkfs.erofs: not found"))
        tool_log_cause(log, "mkfs.erofs is not installed; install the package erofs-utils");
    else if (has_suffix(line, "setfattr: not found"))
        tool_log_cause(log, "setfattr is not installed; install the package attr");
    else if (after_prefix(line, "<E> erofs: "))
        tool_log_cause(log, trim(line + strlen("<E> erofs: ")));
}

int pack(struct image *image, const char *name)
{
    progress("writing the file system");
    leave_out_lost_and_found(image->root);
    int error = stage_tree(image);
    if (error || (error = describe_tree(image)))
        return error;

    /* Only versions that default to a larger page's size know -b, and only they need it. */
    const char *block_size = sysconf(_SC_PAGESIZE) == BLOCK_SIZE ? "--" : "-b4096";
    const char *argv[] = {"fakeroot", "-i",        DATABASE, "--",      "sh",
                          "-c",       pack_script, "sh",     "--quiet", "--preserve-mtime",
                          block_size, name,        STAGE,    NULL};
    struct tool mkfs = {.argv = argv, .directory = image->workspace, .read = read_mkfs_line};
    error = tool_run(&mkfs);
    return error ? fail(-error, "cannot write the file system: %s", failure()) : 0;
}
