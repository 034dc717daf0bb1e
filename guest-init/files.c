/* Reads, writes, lists, removes and copies files, with a payload's privileges and no more. */
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "image.h"
#include "loop.h"
#include "privilege.h"
#include "process.h"
#include "tree.h"

/* --- The operations. A failure sets the trail's outcome. The worker's exit closes everything. ---
 */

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

static void operate(struct channel *channel, const struct file_request *request,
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

/* --- The workers --- */

struct worker {
    struct process process;
    struct worker *next;
};

static struct worker *workers;

/* It must hold none of init's descriptors, or a link to /proc/self/fd would lead it to them. */
static void work(struct channel *channel, const struct file_request *request)
{
    dup2(channel->socket, STDIN_FILENO);
    channel->socket = STDIN_FILENO;
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0u, 0);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);

    struct outcome outcome = {0};
    if (privilege_reduce(&outcome) == 0) {
        if (request->path[0] != '/' &&
            (make_path(image.directory, 0755) < 0 || chdir(image.directory) < 0))
            outcome_fail(&outcome, errno, image.directory, NULL);
        else
            operate(channel, request, &outcome);
    }
    put_done(channel, &outcome);
    channel_flush(channel);
}

static void on_worker_end(struct process *process, struct verdict *verdict)
{
    (void)verdict;
    struct worker *worker = CONTAINER(process, struct worker, process);
    struct worker **link = &workers;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    free(worker);
}

int files_start_worker(struct channel *channel, struct wire_reader body, struct outcome *outcome)
{
    struct file_request request;
    if (!get_file_request(body, &request))
        return outcome_fail(outcome, ENOTSUP, "this sandbox",
                            "it was saved by a mayfly without that");
    struct worker *worker = calloc(1, sizeof(*worker));
    if (!worker)
        return outcome_fail(outcome, errno, request.path, NULL);

    worker->process.ended = on_worker_end;
    pid_t pid = process_fork(&worker->process, 0, 0);
    if (pid == 0) {
        /* The request's strings lie in the channel's buffer, which the next frame will reuse. */
        request.path = strdup(request.path);
        request.name = strdup(request.name);
        if (request.path && request.name)
            work(channel, &request);
        _exit(0);
    }
    if (pid < 0) {
        free(worker);
        return outcome_fail(outcome, ENOMEM, request.path, NULL);
    }
    worker->next = workers;
    workers = worker;
    return 0;
}

void files_stop_workers(void)
{
    for (const struct worker *worker = workers; worker; worker = worker->next)
        kill(worker->process.pid, SIGKILL);
}
