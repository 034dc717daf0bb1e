/* Walks a tree and sends it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tree.h"

/* O_NONBLOCK, in case what was a file when we looked has since become a FIFO. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static void put_status(struct channel *channel, const struct stat *status, const char *name,
                       const char *link_target)
{
    uint64_t modified = (uint64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec;
    put_entry(channel, &(struct entry){status->st_mode, status->st_uid, status->st_gid,
                                       status->st_size, (int64_t)modified, name, link_target});
}

int put_entry_at(struct channel *channel, int directory, const char *path, const char *name,
                 struct stat *status)
{
    char target[PATH_MAX];
    ssize_t length = 0;
    if (fstatat(directory, path, status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISLNK(status->st_mode) &&
        (length = readlinkat(directory, path, target, sizeof(target) - 1)) < 0)
        return -1;
    target[length] = '\0';
    put_status(channel, status, name, target);
    return 0;
}

/* Small files are gathered, so that a tree of them is not a packet each. */
static int flush_if_full(struct channel *channel)
{
    return channel->out.size >= FRAME_MAX ? channel_flush(channel) : 0;
}

int tree_send_data(struct channel *channel, int file, struct trail *trail)
{
    for (;;) {
        ssize_t size = channel_put_from(channel, FRAME_DATA, file, FRAME_MAX);
        if (size <= 0)
            return size < 0 ? trail_fail(trail, errno, NULL) : 0;
        int error = flush_if_full(channel);
        if (error)
            return error;
    }
}

static int send_open(struct channel *channel, int fd, const char *name, struct trail *trail);

static int send_child(struct channel *channel, int directory, const char *name, struct trail *trail)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : trail_fail(trail, errno, NULL);
    if (S_ISLNK(status.st_mode) && put_entry_at(channel, directory, name, name, &status) < 0)
        return trail_fail(trail, errno, NULL);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return flush_if_full(channel);
    return send_open(channel, openat(directory, name, OPEN_FLAGS | O_NOFOLLOW), name, trail);
}

/* Takes ownership of `fd`. */
static int send_children(struct channel *channel, int fd, struct trail *trail)
{
    DIR *directory = fdopendir(fd);
    if (!directory) {
        int error = trail_fail(trail, errno, NULL);
        close(fd);
        return error;
    }
    int error = 0;
    while (!error) {
        errno = 0;
        const struct dirent *child = readdir(directory);
        if (!child) {
            error = errno ? trail_fail(trail, errno, NULL) : 0;
            break;
        }
        if (strcmp(child->d_name, ".") == 0 || strcmp(child->d_name, "..") == 0)
            continue;
        size_t mark = trail_enter(trail, child->d_name);
        error = send_child(channel, fd, child->d_name, trail);
        trail_leave(trail, mark);
    }
    closedir(directory);
    return error;
}

/* Takes ownership of `fd`, which is -1 if the open has just failed. */
static int send_open(struct channel *channel, int fd, const char *name, struct trail *trail)
{
    struct stat status;
    int error;
    if (fd < 0)
        return trail_fail(trail, errno, NULL);
    if (fstat(fd, &status) < 0) {
        error = trail_fail(trail, errno, NULL);
    } else if (trail->depth > TREE_MAX_DEPTH) {
        error = trail_fail(trail, ELOOP, "the tree is more than 200 directories deep");
    } else if (S_ISREG(status.st_mode)) {
        put_status(channel, &status, name, NULL);
        error = tree_send_data(channel, fd, trail);
    } else if (S_ISDIR(status.st_mode)) {
        put_status(channel, &status, name, NULL);
        error = send_children(channel, fd, trail);
        fd = -1;
    } else {
        error = trail_fail(trail, EINVAL, "only files and directories can be copied");
    }
    if (fd >= 0)
        close(fd);
    if (error)
        return error;
    channel_put(channel, FRAME_END, NULL, 0);
    return flush_if_full(channel);
}

int tree_send(struct channel *channel, const char *path, struct outcome *outcome)
{
    struct trail trail;
    trail_start(&trail, path, outcome);
    int error = send_open(channel, open(path, OPEN_FLAGS), "top", &trail);
    return error ? error : channel_flush(channel);
}
