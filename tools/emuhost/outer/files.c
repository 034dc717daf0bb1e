/* Serves clients' files to the emulated host, whose requests are all checked here. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Grants of one read-only file share an id. Each keeps its own descriptor, and so its locks. */
struct grant {
    struct list in_files;
    uint64_t owner;
    uint64_t id;
    int fd;
};

int files_open(struct files *files, int epoll, int fd, struct link *relay_link)
{
    *files = (struct files){.relay_link = relay_link};
    list_init(&files->grants);
    return link_open(&files->link, epoll, fd);
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static int identify(int fd, struct identity *identity)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return -errno;
    if (!S_ISREG(status.stx_mode))
        return -EBADF;

    /* It stays 0 on a file system that has none. */
    long generation = 0;
    ioctl(fd, FS_IOC_GETVERSION, &generation);
    *identity = (struct identity){
        .device = makedev(status.stx_dev_major, status.stx_dev_minor),
        .inode = status.stx_ino,
        .generation = generation,
        .size = status.stx_size,
        .modified_ns = nanoseconds(status.stx_mtime),
        .born_ns = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
    };
    return 0;
}

/* Returns the id that this content had before, or a new one in place of the least recently used. */
static uint64_t remember(struct files *files, const struct identity *identity)
{
    struct remembered_file *oldest = files->remembered;
    for (size_t i = 0; i < FILES_REMEMBERED; i++) {
        struct remembered_file *file = &files->remembered[i];
        if (file->id && memcmp(&file->identity, identity, sizeof *identity) == 0) {
            file->last_use = files->grant_count;
            return file->id;
        }
        if (file->last_use < oldest->last_use)
            oldest = file;
    }
    if (oldest->id)
        link_send(files->relay_link, FRAME_FORGET, oldest->id, NULL, 0);
    *oldest = (struct remembered_file){
        .identity = *identity,
        .id = file_id(files->grant_count, false),
        .last_use = files->grant_count,
    };
    return oldest->id;
}

int files_grant(struct files *files, uint64_t owner, int fd, struct attachment *attachment)
{
    struct identity identity;
    int flags = fcntl(fd, F_GETFL);
    int error = flags & O_PATH ? -EBADF : identify(fd, &identity);
    struct grant *grant = error ? NULL : malloc(sizeof *grant);
    if (!grant) {
        close(fd);
        return error ? error : -ENOMEM;
    }

    files->grant_count++;
    int access = flags & O_ACCMODE;
    uint64_t id =
        access == O_RDONLY ? remember(files, &identity) : file_id(files->grant_count, true);
    *grant = (struct grant){.owner = owner, .id = id, .fd = fd};
    list_append(&files->grants, &grant->in_files);
    *attachment = (struct attachment){.id = id, .access = access};
    return 0;
}

static void free_grant(struct grant *grant)
{
    list_remove(&grant->in_files);
    close(grant->fd);
    free(grant);
}

void files_revoke(struct files *files, uint64_t owner)
{
    LIST_EACH (node, &files->grants) {
        struct grant *grant = CONTAINER_OF(node, struct grant, in_files);
        if (grant->owner == owner)
            free_grant(grant);
    }
}

static struct grant *find_grant(struct files *files, uint64_t id)
{
    LIST_EACH (node, &files->grants) {
        struct grant *grant = CONTAINER_OF(node, struct grant, in_files);
        if (grant->id == id)
            return grant;
    }
    return NULL;
}

/* Checks the request's form, and copies its extent if it has one. */
static int parse_request(const struct frame *frame, struct extent *extent)
{
    if (frame->type == FRAME_SIZE || frame->type == FRAME_RELEASE)
        return frame->length == 0 ? 0 : -EPROTO;
    bool has_extent =
        frame->type == FRAME_READ || frame->type == FRAME_WRITE || frame->type == FRAME_RESIZE;
    if (!has_extent || frame->length < sizeof *extent)
        return -EPROTO;

    memcpy(extent, frame->payload, sizeof *extent);
    if (extent->length > EXTENT_MAX || extent->offset > INT64_MAX - extent->length)
        return -EPROTO;
    uint64_t carried = frame->type == FRAME_WRITE ? extent->length : 0;
    return frame->length == sizeof *extent + carried ? 0 : -EPROTO;
}

static int64_t size_of(const struct grant *grant)
{
    struct stat status;
    return fstat(grant->fd, &status) < 0 ? -errno : status.st_size;
}

/* The inner kernel takes a short read for the end of the file, so nothing else may cause one. */
static int64_t read_extent(const struct grant *grant, struct extent extent, uint8_t *bytes)
{
    uint64_t done = 0;
    while (done < extent.length) {
        ssize_t count = pread(grant->fd, bytes + done, extent.length - done, extent.offset + done);
        if (count < 0)
            return -errno;
        if (count == 0)
            break;
        done += count;
    }
    return done;
}

static int64_t write_extent(const struct grant *grant, struct extent extent, const uint8_t *bytes)
{
    if (!file_is_writable(grant->id))
        return -EBADF;
    ssize_t count = pwrite(grant->fd, bytes, extent.length, extent.offset);
    return count < 0 ? -errno : count;
}

static int64_t resize(const struct grant *grant, uint64_t size)
{
    if (!file_is_writable(grant->id))
        return -EBADF;
    return ftruncate(grant->fd, size) < 0 ? -errno : 0;
}

static int64_t release(struct grant *grant)
{
    if (!file_is_writable(grant->id))
        return -EBADF;
    free_grant(grant);
    return 0;
}

static int64_t perform(struct grant *grant, const struct frame *frame, struct extent extent,
                       uint8_t *read_into)
{
    switch (frame->type) {
    case FRAME_READ:
        return read_extent(grant, extent, read_into);
    case FRAME_WRITE:
        return write_extent(grant, extent, frame->payload + sizeof extent);
    case FRAME_RESIZE:
        return resize(grant, extent.offset);
    case FRAME_RELEASE:
        return release(grant);
    default:
        return size_of(grant);
    }
}

static int answer(struct files *files, const struct frame *frame)
{
    struct extent extent = {0};
    if (parse_request(frame, &extent) < 0)
        return -EPROTO;
    int64_t result;
    uint8_t *payload = link_reserve(&files->link, sizeof result + extent.length);
    if (!payload)
        return files->link.error;

    uint8_t *bytes = payload + sizeof result;
    struct grant *grant = find_grant(files, frame->id);
    result = grant ? perform(grant, frame, extent, bytes) : -ESTALE;
    memcpy(payload, &result, sizeof result);

    /* Snapshots and scratch disks are mostly holes, which need not cross the link. */
    size_t length = frame->type == FRAME_READ && result > 0 ? result : 0;
    while (length > 0 && bytes[length - 1] == 0)
        length--;
    link_commit(&files->link, FRAME_RESULT, frame->id, sizeof result + length);
    return 0;
}

int files_step(struct files *files)
{
    struct link *link = &files->link;
    link_fill(link);
    for (struct frame frame; link_next(link, &frame);) {
        /* The file server asks one thing at a time. Insisting on it bounds a step's work. */
        link_fail(link, link_backlog(link) > 0 ? -EPROTO : answer(files, &frame));
    }
    link_flush(link);
    return link->error;
}
