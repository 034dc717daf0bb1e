/*
 * Builds the tree that a sender describes, trusting the sender with nothing.
 *
 * Every name is made relative to a directory that is already open, and with O_EXCL or its like.
 * What is in the way is replaced by a rename, and so is never written through.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tree.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct receiver {
    struct channel *channel;
    struct tree_rules rules; /* the limits count down */
    struct trail trail;
};

/* A DONE in the middle of a tree is the sender's own failure. */
static int next_frame(struct receiver *receiver, struct frame *frame)
{
    int error = channel_receive(receiver->channel, frame);
    if (receiver->rules.deadline_us && monotonic_us() > receiver->rules.deadline_us)
        return trail_fail(&receiver->trail, ETIMEDOUT, "the tree is over the limit on its time");
    if (error || frame->type != FRAME_DONE)
        return error;
    struct outcome *outcome = receiver->trail.outcome;
    return get_done(frame->body, outcome) && outcome->code ? -outcome->code : -EPROTO;
}

static int fail_here(struct receiver *receiver)
{
    return trail_fail(&receiver->trail, errno, NULL);
}

static struct timespec modified_time(const struct entry *entry)
{
    struct timespec time = {entry->modified_ns / 1000000000, entry->modified_ns % 1000000000};
    if (time.tv_nsec < 0)
        time = (struct timespec){time.tv_sec - 1, time.tv_nsec + 1000000000};
    return time;
}

static int set_mode_and_time(struct receiver *receiver, int fd, const struct entry *entry)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, modified_time(entry)};
    mode_t mode = entry->mode & (receiver->rules.hostile ? 0777 : 07777);
    return fchmod(fd, mode) < 0 || futimens(fd, times) < 0 ? fail_here(receiver) : 0;
}

static int receive_data(struct receiver *receiver, int file)
{
    for (;;) {
        struct frame frame;
        int error = next_frame(receiver, &frame);
        if (error || frame.type == FRAME_END)
            return error;
        if (frame.type != FRAME_DATA || frame.body.size == 0)
            return -EPROTO;
        if (frame.body.size > receiver->rules.max_bytes)
            return trail_fail(&receiver->trail, EFBIG, "the tree is over the limit on its size");
        receiver->rules.max_bytes -= frame.body.size;
        if (write_fully(file, frame.body.data, frame.body.size) < 0)
            return fail_here(receiver);
    }
}

/* Returns the new file's descriptor, 0 for a link, or -1. */
static int create(int directory, const char *name, const struct entry *entry)
{
    if (S_ISLNK(entry->mode))
        return symlinkat(entry->link_target, directory, name);
    return openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* An existing file keeps its contents until the new ones are whole. */
static int receive_leaf(struct receiver *receiver, int directory, const char *name,
                        const struct entry *entry)
{
    char temporary[64];
    const char *made = name;
    int file = create(directory, made, entry);
    for (int attempt = 0; file < 0 && errno == EEXIST && attempt < 100; attempt++) {
        snprintf(temporary, sizeof(temporary), ".mayfly-%llx-%d", (long long)monotonic_us(),
                 attempt);
        made = temporary;
        file = create(directory, made, entry);
    }
    if (file < 0)
        return fail_here(receiver);

    int error = 0;
    if (S_ISREG(entry->mode)) {
        error = receive_data(receiver, file);
        error = error ? error : set_mode_and_time(receiver, file, entry);
        if (close(file) < 0 && !error)
            error = fail_here(receiver);
    } else {
        struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, modified_time(entry)};
        if (utimensat(directory, made, times, AT_SYMLINK_NOFOLLOW) < 0)
            error = fail_here(receiver);
    }
    if (!error && made != name && renameat(directory, made, directory, name) < 0)
        error = fail_here(receiver);
    if (error)
        unlinkat(directory, made, 0);
    return error;
}

static int receive_child(struct receiver *receiver, int directory, struct wire_reader body);

/* A directory that was there already keeps its mode: the sender may not open it to others. */
static int receive_directory(struct receiver *receiver, int parent, const char *name,
                             const struct entry *entry)
{
    bool made = mkdirat(parent, name, 0700) == 0;
    if (!made && errno != EEXIST)
        return fail_here(receiver);
    int directory =
        openat(parent, name, DIRECTORY_FLAGS | (receiver->rules.hostile ? O_NOFOLLOW : 0));
    if (directory < 0)
        return fail_here(receiver);

    struct frame frame;
    int error;
    while (!(error = next_frame(receiver, &frame)) && frame.type != FRAME_END) {
        error =
            frame.type == FRAME_ENTRY ? receive_child(receiver, directory, frame.body) : -EPROTO;
        if (error)
            break;
    }
    if (!error && made)
        error = set_mode_and_time(receiver, directory, entry);
    close(directory);
    return error;
}

static int receive_child(struct receiver *receiver, int directory, struct wire_reader body)
{
    struct entry entry;
    if (!get_entry(body, &entry) || receiver->trail.depth > TREE_MAX_DEPTH)
        return -EPROTO;
    if (receiver->rules.max_entries-- == 0)
        return trail_fail(&receiver->trail, EFBIG, "the tree is over the limit on its entries");

    /* The entry's own strings last only until the next frame. */
    char name[NAME_MAX + 1];
    snprintf(name, sizeof(name), "%s", entry.name);
    size_t mark = trail_enter(&receiver->trail, name);
    int error = -EPROTO;
    if (S_ISDIR(entry.mode))
        error = receive_directory(receiver, directory, name, &entry);
    else if (S_ISREG(entry.mode) || S_ISLNK(entry.mode))
        error = receive_leaf(receiver, directory, name, &entry);
    trail_leave(&receiver->trail, mark);
    return error;
}

static int receive_file_in(struct receiver *receiver, const char *directory_path, const char *name,
                           const struct entry *entry)
{
    int directory = open(directory_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_here(receiver);
    int error = receive_leaf(receiver, directory, name, entry);
    close(directory);
    return error;
}

static int receive_top_file(struct receiver *receiver, const char *path, const char *name,
                            const struct entry *entry)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) {
        trail_enter(&receiver->trail, name);
        return receive_file_in(receiver, path, name, entry);
    }
    if (exists && !S_ISREG(status.st_mode))
        return trail_fail(&receiver->trail, EINVAL, "it is neither a file nor a directory");

    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    if (!slash)
        return receive_file_in(receiver, ".", path, entry);
    snprintf(parent, sizeof(parent), "%.*s/", (int)(slash - path), path);
    return receive_file_in(receiver, parent, slash + 1, entry);
}

/* An earlier tree may have planted any link that is ours, but none at the very top. */
static bool may_be_planted(const char *path, size_t length)
{
    char prefix[PATH_MAX];
    struct stat status;
    snprintf(prefix, sizeof(prefix), "%.*s", (int)length, path);
    return lstat(prefix, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid == geteuid() &&
           strrchr(prefix, '/') != prefix;
}

static bool leads_through_our_link(const char *path)
{
    for (size_t length = 1; length <= strlen(path); length++) {
        if ((!path[length] || path[length] == '/') && may_be_planted(path, length))
            return true;
    }
    return false;
}

int tree_receive(struct channel *channel, const char *path, const char *name,
                 struct tree_rules rules, struct outcome *outcome)
{
    struct receiver receiver = {.channel = channel, .rules = rules};
    trail_start(&receiver.trail, path, outcome);

    struct frame frame;
    struct entry entry;
    int error = next_frame(&receiver, &frame);
    if (error)
        return error;
    if (frame.type != FRAME_ENTRY || !get_entry(frame.body, &entry))
        return -EPROTO;

    if (rules.hostile && leads_through_our_link(path))
        return trail_fail(&receiver.trail, ELOOP,
                          "it leads through a symbolic link; name the link's target instead");
    if (make_parents(path, 0755) < 0)
        return fail_here(&receiver);

    if (S_ISDIR(entry.mode))
        return receive_directory(&receiver, AT_FDCWD, path, &entry);
    return S_ISREG(entry.mode) ? receive_top_file(&receiver, path, name, &entry) : -EPROTO;
}
