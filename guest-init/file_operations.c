/* Reads, writes, lists, removes and copies files. A failure sets the trail's outcome. */
#include "file_operations.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tree.h"

static bool is_dot_or_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* Opening a FIFO must not wait, and a device would never end. */
static int open_regular(struct channel *channel, const char *path, int flags, mode_t permissions,
                        struct trail *trail)
{
    struct stat status;
    int file = open(path, flags | O_NONBLOCK | O_NOCTTY, permissions);
    if (file < 0 || fstat(file, &status) < 0)
        return trail_fail(trail, errno, NULL);
    if (S_ISDIR(status.st_mode))
        return trail_fail(trail, EISDIR, NULL);
    if (!S_ISREG(status.st_mode))
        return trail_fail(trail, EINVAL, "it is not a regular file");
    put_done(channel, trail->outcome);
    return channel_flush(channel) ? -EPIPE : file;
}

static void read_file(struct channel *channel, const char *path, struct trail *trail)
{
    int file = open_regular(channel, path, O_RDONLY, 0, trail);
    if (file >= 0)
        tree_send_data(channel, file, trail);
}

static void write_file(struct channel *channel, const struct file_request *request,
                       struct trail *trail)
{
    make_parents(request->path, 0755);
    int flags = O_WRONLY | O_CREAT | (request->operation == FILE_APPEND ? O_APPEND : O_TRUNC);
    int file = open_regular(channel, request->path, flags, request->permissions, trail);
    struct frame frame;
    while (file >= 0 && channel_receive(channel, &frame) == 0 && frame.type == FRAME_DATA) {
        if (write_fully(file, frame.body.data, frame.body.size) < 0) {
            trail_fail(trail, errno, NULL);
            return;
        }
    }
}

static void list(struct channel *channel, const char *path, struct trail *trail)
{
    DIR *directory = opendir(path);
    if (!directory) {
        trail_fail(trail, errno, NULL);
        return;
    }
    /* An entry that cannot be described has just been removed. */
    struct stat status;
    for (const struct dirent *child; (child = readdir(directory));) {
        if (!is_dot_or_dots(child->d_name))
            put_entry_at(channel, dirfd(directory), child->d_name, child->d_name, &status);
        if (channel->out.size >= FRAME_MAX && channel_flush(channel))
            break;
    }
    closedir(directory);
}

static int remove_at(int parent, const char *name, bool recursive, struct trail *trail)
{
    if (unlinkat(parent, name, 0) == 0)
        return 0;
    if (errno != EISDIR)
        return trail_fail(trail, errno, NULL);

    int error = 0;
    DIR *directory = recursive ? fdopendir(openat(parent, name, O_RDONLY | O_NOFOLLOW)) : NULL;
    for (const struct dirent *child; directory && !error && (child = readdir(directory));) {
        size_t mark = trail_enter(trail, child->d_name);
        if (!is_dot_or_dots(child->d_name))
            error = remove_at(dirfd(directory), child->d_name, true, trail);
        trail_leave(trail, mark);
    }
    if (directory)
        closedir(directory);
    return error || unlinkat(parent, name, AT_REMOVEDIR) == 0 ? error
                                                              : trail_fail(trail, errno, NULL);
}

void file_operate(struct channel *channel, const struct file_request *request,
                  struct outcome *outcome)
{
    const struct tree_rules trusted = {false, UINT64_MAX, UINT64_MAX, 0};
    struct stat status;
    struct trail trail;
    trail_start(&trail, request->path, outcome);
    switch (request->operation) {
    case FILE_READ:
        read_file(channel, request->path, &trail);
        break;
    case FILE_WRITE:
    case FILE_APPEND:
        write_file(channel, request, &trail);
        break;
    case FILE_STAT:
        if (put_entry_at(channel, AT_FDCWD, request->path, "top", &status) < 0)
            trail_fail(&trail, errno, NULL);
        break;
    case FILE_LIST:
        list(channel, request->path, &trail);
        break;
    case FILE_TREE_IN:
        tree_receive(channel, request->path, request->name, trusted, outcome);
        break;
    case FILE_TREE_OUT:
        tree_send(channel, request->path, outcome);
        break;
    default:
        remove_at(AT_FDCWD, request->path, request->operation == FILE_REMOVE_TREE, &trail);
    }
}
