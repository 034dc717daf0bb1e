/* Files in the guest. Each call is one request, served there by a worker of its own. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "sandbox.h"
#include "sized.h"
#include "tree.h"

#define DEFAULT_PERMISSIONS 0644
#define MAX_LISTED          1000000
#define DEFAULT_MAX_BYTES   (UINT64_C(4) << 30)
#define DEFAULT_MAX_ENTRIES 1000000
#define DEFAULT_MAX_SECONDS 1800

static int check_path(const char *path)
{
    if (!path || !*path)
        return fail(ENOENT, "the path is empty");
    return strlen(path) < PATH_MAX ? 0 : fail(ENAMETOOLONG, "the path %.60s... is too long", path);
}

static int begin(struct request *request, mayfly_sandbox *sandbox, struct file_request what)
{
    *request = (struct request){0};
    int error;
    if ((error = check_path(what.path)) || (error = request_open(request, sandbox)))
        return error;
    put_file_request(&request->channel, &what);
    error = channel_flush(&request->channel);
    return error ? request_broke(request, error) : 0;
}

static int end(struct request *request, int result)
{
    request_close(request);
    return result;
}

/* --- Streams --- */

struct mayfly_file {
    struct request request;
    enum mayfly_file_mode mode;
    struct wire_reader unread;
    bool finished;
    int error;
    char *message;
};

/* A stream stays failed, with the same words, however often and from wherever it is asked. */
static int finish(mayfly_file *file, int error)
{
    if (!file->finished && error)
        file->message = strdup(mayfly_error());
    if (!file->finished)
        file->error = error;
    file->finished = true;
    return file->error && file->message ? fail(-file->error, "%s", file->message) : file->error;
}

int mayfly_file_open(mayfly_sandbox *sandbox, const char *path, enum mayfly_file_mode mode,
                     mode_t permissions, mayfly_file **out)
{
    static const uint32_t operations[] = {
        [MAYFLY_READ] = FILE_READ, [MAYFLY_WRITE] = FILE_WRITE, [MAYFLY_APPEND] = FILE_APPEND};
    *out = NULL;
    if ((unsigned)mode > MAYFLY_APPEND)
        return fail(EINVAL, "there is no file mode number %d", mode);
    mayfly_file *file = calloc(1, sizeof(*file));
    if (!file)
        return fail_errno("%s", path);
    file->mode = mode;

    struct file_request what = {
        operations[mode], permissions ? permissions & 07777 : DEFAULT_PERMISSIONS, path, NULL};
    int error = begin(&file->request, sandbox, what);
    if (!error && !(error = request_finish(&file->request))) {
        *out = file;
        return 0;
    }
    request_close(&file->request);
    free(file);
    return error;
}

ssize_t mayfly_file_read(mayfly_file *file, void *data, size_t size)
{
    if (file->mode != MAYFLY_READ)
        return fail(EBADF, "the file is not open for reading");
    if (file->finished)
        return finish(file, 0);
    if (file->unread.size == 0) {
        struct frame frame;
        int error = channel_receive(&file->request.channel, &frame);
        if (error)
            return finish(file, request_broke(&file->request, error));
        if (frame.type != FRAME_DATA || frame.body.size == 0)
            return finish(file, request_take_done(&file->request, &frame));
        file->unread = frame.body;
    }
    size = size < file->unread.size ? size : file->unread.size;
    memcpy(data, wire_get_bytes(&file->unread, size), size);
    return (ssize_t)size;
}

/* For a guest that has stopped reading: it either says why, or has no good reason. */
static int explain_refusal(struct request *request, int error)
{
    if (error != -EPIPE)
        return request_broke(request, error);
    error = request_finish(request);
    return error ? error : request_broke(request, -EPROTO);
}

int mayfly_file_write(mayfly_file *file, const void *data, size_t size)
{
    if (file->mode == MAYFLY_READ)
        return fail(EBADF, "the file is not open for writing");
    for (size_t done = 0; done < size && !file->finished; done += FRAME_MAX) {
        size_t piece = size - done < FRAME_MAX ? size - done : FRAME_MAX;
        channel_put(&file->request.channel, FRAME_DATA, (const char *)data + done, piece);
        int error = channel_flush(&file->request.channel);
        if (error)
            finish(file, explain_refusal(&file->request, error));
    }
    return file->finished ? finish(file, 0) : 0;
}

int mayfly_file_close(mayfly_file *file)
{
    if (!file)
        return 0;
    int error = 0;
    if (file->mode != MAYFLY_READ) {
        channel_put(&file->request.channel, FRAME_END, NULL, 0);
        error = finish(file, file->finished ? 0 : request_finish(&file->request));
    }
    request_close(&file->request);
    free(file->message);
    free(file);
    return error;
}

/* --- Entries --- */

/* Without its directory or any final slashes. "/" has no name but itself. */
static void last_component(const char *path, char name[NAME_MAX + 1])
{
    size_t stop = strlen(path);
    while (stop > 1 && path[stop - 1] == '/')
        stop--;
    size_t start = stop - 1;
    while (start > 0 && path[start - 1] != '/')
        start--;
    snprintf(name, NAME_MAX + 1, "%.*s", (int)(stop - start), path + start);
}

/* A `name` means that exactly one entry is due, and is what to call it. */
static int receive_entries(struct request *request, const char *name, mayfly_entry_fn *found,
                           void *context)
{
    for (size_t count = 0;; count++) {
        struct frame frame;
        struct entry entry;
        int error = channel_receive(&request->channel, &frame);
        if (error)
            return request_broke(request, error);
        if (frame.type != FRAME_ENTRY) {
            error = request_take_done(request, &frame);
            return error || !name || count == 1 ? error : request_broke(request, -EPROTO);
        }
        if (!get_entry(frame.body, &entry) || (name && count > 0))
            return request_broke(request, -EPROTO);
        if (count == MAX_LISTED)
            return fail(EFBIG, "the directory has over a million entries");

        struct mayfly_entry described = {name ? name : entry.name,
                                         S_ISLNK(entry.mode) ? entry.link_target : NULL,
                                         entry.mode,
                                         entry.uid,
                                         entry.gid,
                                         entry.size,
                                         entry.modified_ns};
        if ((error = found(context, &described)))
            return error;
    }
}

int mayfly_stat(mayfly_sandbox *sandbox, const char *path, mayfly_entry_fn *found, void *context)
{
    struct request request;
    char name[NAME_MAX + 1];
    int error =
        begin(&request, sandbox, (struct file_request){.operation = FILE_STAT, .path = path});
    if (!error)
        last_component(path, name);
    return end(&request, error ? error : receive_entries(&request, name, found, context));
}

int mayfly_list(mayfly_sandbox *sandbox, const char *path, mayfly_entry_fn *found, void *context)
{
    struct request request;
    int error =
        begin(&request, sandbox, (struct file_request){.operation = FILE_LIST, .path = path});
    return end(&request, error ? error : receive_entries(&request, NULL, found, context));
}

int mayfly_remove(mayfly_sandbox *sandbox, const char *path, bool recursive)
{
    struct request request;
    struct file_request what = {.operation = recursive ? FILE_REMOVE_TREE : FILE_REMOVE,
                                .path = path};
    int error = begin(&request, sandbox, what);
    return end(&request, error ? error : request_finish(&request));
}

/* --- Trees --- */

/* Sends a tree of one directory, holding `link` if there is one. */
static int send_directory(mayfly_sandbox *sandbox, const char *path, mode_t permissions,
                          const struct entry *link)
{
    struct request request;
    int error = begin(&request, sandbox, (struct file_request){FILE_TREE_IN, 0, path, "top"});
    if (error)
        return end(&request, error);
    struct entry entry = {.mode = S_IFDIR | (permissions ? permissions & 07777 : 0755),
                          .modified_ns = time(NULL) * INT64_C(1000000000),
                          .name = "top"};
    put_entry(&request.channel, &entry);
    if (link)
        put_entry(&request.channel, link);
    channel_put(&request.channel, FRAME_END, NULL, 0);
    return end(&request, request_finish(&request));
}

int mayfly_make_directory(mayfly_sandbox *sandbox, const char *path, mode_t permissions)
{
    return send_directory(sandbox, path, permissions, NULL);
}

int mayfly_make_link(mayfly_sandbox *sandbox, const char *path, const char *target)
{
    int error;
    if ((error = check_path(path)) || (error = check_path(target)))
        return error;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!*name || strlen(name) > NAME_MAX || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return fail(EINVAL, "%.200s cannot name a link", path);
    char parent[PATH_MAX];
    snprintf(parent, sizeof(parent), "%.*s", slash ? (int)(name - path) : 1, slash ? path : ".");
    return send_directory(sandbox, parent, 0,
                          &(struct entry){.mode = S_IFLNK | 0777,
                                          .modified_ns = time(NULL) * INT64_C(1000000000),
                                          .name = name,
                                          .link_target = target});
}

int mayfly_copy_in(mayfly_sandbox *sandbox, const char *host_path, const char *guest_path)
{
    char name[NAME_MAX + 1];
    int error = check_path(host_path);
    if (error)
        return error;
    last_component(host_path, name);

    struct request request;
    struct outcome outcome = {0};
    if ((error =
             begin(&request, sandbox, (struct file_request){FILE_TREE_IN, 0, guest_path, name})))
        return end(&request, error);
    error = tree_send(&request.channel, host_path, &outcome);
    if (outcome.code)
        return end(&request, fail(outcome.code, "%s", outcome.text));
    return end(&request, error ? explain_refusal(&request, error) : request_finish(&request));
}

int mayfly_copy_out(mayfly_sandbox *sandbox, const char *guest_path, const char *host_path,
                    const struct mayfly_copy_limits *given)
{
    struct mayfly_copy_limits limits;
    int error;
    if ((error = read_sized(&limits, sizeof(limits), given, "mayfly_copy_limits")) ||
        (error = check_path(host_path)))
        return error;
    struct request request;
    if ((error =
             begin(&request, sandbox, (struct file_request){FILE_TREE_OUT, 0, guest_path, NULL})))
        return end(&request, error);

    char name[NAME_MAX + 1];
    last_component(guest_path, name);
    struct tree_rules rules = {
        .hostile = true,
        .max_bytes = limits.bytes ? limits.bytes : DEFAULT_MAX_BYTES,
        .max_entries = limits.entries ? limits.entries : DEFAULT_MAX_ENTRIES,
        .deadline_us = monotonic_us() +
                       INT64_C(1000000) * (limits.seconds ? limits.seconds : DEFAULT_MAX_SECONDS),
    };
    struct outcome outcome = {0};
    error = tree_receive(&request.channel, host_path, name, rules, &outcome);
    if (outcome.code)
        return end(&request, fail(outcome.code, "%s", outcome.text));
    return end(&request, error ? request_broke(&request, error) : 0);
}
