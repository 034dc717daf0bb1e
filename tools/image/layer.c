/* Checks each member of a tar archive or directory, and turns it into a change to the tree. */
#include "layer.h"

#include <archive_entry.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "reader.h"
#include "report.h"
#include "util.h"

/* OCI Image Format Specification, "Whiteouts". */
#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_MARKER   ".wh..wh..opq"

/* What fits the 32 bits in which EROFS keeps a device number. */
#define MAJOR_LIMIT 0xfff
#define MINOR_LIMIT 0xfffff

/* Every other extended attribute is dropped. Some of them would steer the guest's overlay. */
static int read_capability(struct archive_entry *member, struct attributes *attributes)
{
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(member);
    while (archive_entry_xattr_next(member, &name, &value, &size) == ARCHIVE_OK) {
        if (strcmp(name, CAPABILITY_XATTR) != 0 || size == 0)
            continue;
        if (size > CAPABILITY_LIMIT)
            return fail(EINVAL, "its file capabilities are malformed");
        memcpy(attributes->capability, value, size);
        attributes->capability_size = size;
    }
    return 0;
}

static int read_attributes(struct archive_entry *member, struct attributes *attributes)
{
    uint64_t uid = archive_entry_uid(member), gid = archive_entry_gid(member);
    if (uid >= UINT32_MAX || gid >= UINT32_MAX)
        return fail(EINVAL, "its owner is out of range");
    *attributes = (struct attributes){
        .mode = archive_entry_filetype(member) | (archive_entry_perm(member) & ALLPERMS),
        .uid = uid,
        .gid = gid,
    };
    if (archive_entry_mtime(member) > 0) {
        attributes->mtime.tv_sec = archive_entry_mtime(member);
        attributes->mtime.tv_nsec = archive_entry_mtime_nsec(member);
    }
    if (S_ISCHR(attributes->mode) || S_ISBLK(attributes->mode)) {
        dev_t major = archive_entry_rdevmajor(member), minor = archive_entry_rdevminor(member);
        if (major > MAJOR_LIMIT || minor > MINOR_LIMIT)
            return fail(EINVAL, "its device number is out of range");
        attributes->device = makedev(major, minor);
    }
    return S_ISREG(attributes->mode) ? read_capability(member, attributes) : 0;
}

static int write_at(int fd, const char *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, data + done, size - done, offset + done);
        if (written < 0)
            return fail_errno("cannot write to the image store");
        done += written;
    }
    return 0;
}

/* `size` has been charged to the tree's limit, so a sparse map may not reach beyond it. */
static int copy_contents(struct archive *reader, int fd, uint64_t size)
{
    uint64_t end = 0;
    for (;;) {
        const void *block;
        size_t length;
        la_int64_t offset;
        int status = archive_read_data_block(reader, &block, &length, &offset);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK)
            return reader_failure(reader);
        if (length == 0)
            continue;
        if ((uint64_t)offset > size || length > size - offset)
            return fail(EBADMSG, "it is longer than its header says");
        int error = write_at(fd, block, length, offset);
        if (error)
            return error;
        end = offset + length;
    }
    if (end < size && ftruncate(fd, size) < 0)
        return fail_errno("cannot write to the image store");
    return 0;
}

static int add_file(struct tree *tree, struct archive *reader, struct archive_entry *member,
                    const char *path, const struct attributes *attributes)
{
    uint64_t size = archive_entry_size(member);
    CLEANUP(close_fd) int fd = tree_add_file(tree, path, attributes, size);
    return fd < 0 ? fd : copy_contents(reader, fd, size);
}

static int add_by_type(struct tree *tree, struct archive *reader, struct archive_entry *member,
                       const char *path)
{
    if (archive_entry_hardlink(member))
        return tree_add_hard_link(tree, path, archive_entry_hardlink(member));

    struct attributes attributes;
    int error = read_attributes(member, &attributes);
    if (error)
        return error;
    const char *target = archive_entry_symlink(member);
    switch (attributes.mode & S_IFMT) {
    case S_IFREG:
        return add_file(tree, reader, member, path, &attributes);
    case S_IFLNK:
        if (!target || !*target || strlen(target) >= PATH_MAX)
            return fail(EINVAL, "it is a symbolic link with an empty or overlong target");
        attributes.mode |= ACCESSPERMS;
        return tree_add(tree, path, &attributes, target);
    case S_IFCHR:
        /* Device 0:0 is how overlayfs spells a whiteout. */
        if (attributes.device == 0)
            return tree_whiteout(tree, path);
        return tree_add(tree, path, &attributes, NULL);
    case S_IFBLK:
    case S_IFDIR:
    case S_IFIFO:
        return tree_add(tree, path, &attributes, NULL);
    default:
        return 0; /* a socket, which is nothing without its server */
    }
}

/* `name` is the last part of `path`. */
static int add_whiteout(struct tree *tree, const char *path, const char *name)
{
    const char *hidden = name + strlen(WHITEOUT_PREFIX);
    if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
        return fail(EINVAL, "it is a whiteout that names no file");
    bool opaque = strcmp(name, OPAQUE_MARKER) == 0;
    char target[PATH_MAX];
    snprintf(target, sizeof(target), "%.*s%s", (int)(name - path), path, opaque ? "" : hidden);
    return opaque ? tree_make_opaque(tree, target) : tree_whiteout(tree, target);
}

/* The tree would confine such a path, but no honest archive has one. */
static bool climbs(const char *path)
{
    return strcmp(path, "..") == 0 || after_prefix(path, "../") || strstr(path, "/../") ||
           has_suffix(path, "/..");
}

static int add_member(struct tree *tree, struct archive *reader, struct archive_entry *member,
                      enum layer_kind kind)
{
    const char *given = archive_entry_pathname(member);
    if (!given)
        return fail(EBADMSG, "a member has no name");
    int error = tree_count_member(tree);
    if (error)
        return error;

    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s", given);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    const char *name = last_part(path);
    if (strlen(given) >= sizeof(path))
        error = fail(ENAMETOOLONG, "its path is over the limit of %d bytes", TREE_PATH_LIMIT);
    else if (climbs(path))
        error = fail(EINVAL, "a path may not contain \"..\"");
    else if (kind == CONTAINER_LAYER && after_prefix(name, WHITEOUT_PREFIX))
        error = add_whiteout(tree, path, name);
    else
        error = add_by_type(tree, reader, member, path);
    return error ? fail(-error, "\"%.200s\": %s", path, failure()) : 0;
}

/* Returns 1 for a member, and 0 at the end. */
static int next_member(struct archive *reader, struct archive_entry **member)
{
    /* This program stays in the C locale, where a name is not recoded but only warned of. */
    int status = archive_read_next_header(reader, member);
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
        return 1;
    return status == ARCHIVE_EOF ? 0 : reader_failure(reader);
}

/* libarchive takes input that stops between two members for a whole archive. */
static bool lacks_end_marker(struct archive *reader)
{
    la_int64_t end_of_members = archive_read_header_position(reader);
    return end_of_members > 0 && archive_filter_bytes(reader, 0) == end_of_members;
}

int layer_add_archive(struct tree *tree, int fd, enum layer_kind kind)
{
    CLEANUP(reader_free) struct archive *reader = NULL;
    int status = reader_open(fd, archive_read_support_format_tar, &reader);
    if (status)
        return status;

    tree_begin_layer(tree);
    struct archive_entry *member;
    while ((status = next_member(reader, &member)) > 0) {
        int error = add_member(tree, reader, member, kind);
        if (error)
            return error;
    }
    if (status)
        return status;
    /* Some builders leave the marker out of layers, whose digests show that they are whole. */
    if (kind == PLAIN_FILES && lacks_end_marker(reader))
        return fail(EBADMSG, "the archive is truncated");
    return reader_finish(reader);
}

static void free_resolver(struct archive_entry_linkresolver **resolver)
{
    archive_entry_linkresolver_free(*resolver);
}

/* Makes a file of the host's look as it would in an archive of the directory. */
static void make_member(struct archive_entry *member, size_t prefix_length,
                        struct archive_entry_linkresolver *links)
{
    char path[PATH_MAX + 1]; /* if it is cut short, it is still long enough to be refused */
    snprintf(path, sizeof(path), ".%s", archive_entry_pathname(member) + prefix_length);
    archive_entry_copy_pathname(member, path);

    /* Without root, a user cannot make the files of a root file system anyone else's. */
    if (archive_entry_uid(member) == geteuid())
        archive_entry_set_uid(member, 0);
    if (archive_entry_gid(member) == getegid())
        archive_entry_set_gid(member, 0);

    struct archive_entry *unused;
    archive_entry_linkify(links, &member, &unused);
}

int layer_add_directory(struct tree *tree, const char *directory, int excluded)
{
    CLEANUP(reader_free) struct archive *reader = archive_read_disk_new();
    CLEANUP(free_resolver)
    struct archive_entry_linkresolver *links = archive_entry_linkresolver_new();
    if (!reader || !links)
        return fail_memory();
    archive_entry_linkresolver_set_strategy(links, ARCHIVE_FORMAT_TAR_PAX_RESTRICTED);
    archive_read_disk_set_symlink_physical(reader);
    archive_read_disk_set_behavior(reader, ARCHIVE_READDISK_NO_TRAVERSE_MOUNTS |
                                               ARCHIVE_READDISK_NO_ACL |
                                               ARCHIVE_READDISK_NO_FFLAGS);

    /* With the dot, `directory` may itself be a symbolic link. */
    char top[PATH_MAX + 2];
    snprintf(top, sizeof(top), "%s/.", directory);
    struct stat skip;
    if (fstat(excluded, &skip) < 0)
        return fail_errno("cannot read from the image store");
    if (archive_read_disk_open(reader, top) != ARCHIVE_OK)
        return reader_failure(reader);

    tree_begin_layer(tree);
    struct archive_entry *member;
    int status;
    while ((status = next_member(reader, &member)) > 0) {
        if (archive_entry_dev(member) == skip.st_dev &&
            (ino_t)archive_entry_ino64(member) == skip.st_ino)
            continue;
        archive_read_disk_descend(reader);
        make_member(member, strlen(top), links);
        int error = add_member(tree, reader, member, PLAIN_FILES);
        if (error)
            return error;
    }
    return status;
}
